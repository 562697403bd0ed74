package e2e_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/cloudevents/sdk-go/v2/binding"
	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func TestFormsFiltersAndSchemas(t *testing.T) {
	t.Parallel()
	system := systest.Start(t, harness.Config{})
	const data = `{"zz":9007199254740993, "a":1.10,"s":"R&D <b> \u001B"}`

	t.Run("CloudEvents as their own SDK writes them", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		tenant, receiver := s.Tenant("cloud"), s.Receiver()
		tenant.Webhook(receiver.URL, harness.JSON{"scopes": []string{"eu"}})
		e := cloudevents.New()
		e.SetSource("/shop")
		e.SetType("order.paid")
		e.SetExtension("testmode", false)
		e.SetExtension("scopes", "us,eu")
		require.NoError(t, e.SetData(cloudevents.ApplicationJSON, []byte(data)))
		publish := func(id string, structured bool) string {
			e.SetID(id)
			ctx := binding.WithForceBinary(t.Context())
			if structured {
				ctx = binding.WithForceStructured(t.Context())
			}
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Registries[0].URL+"/v1/tenants/cloud/events", nil)
			require.NoError(t, err)
			require.NoError(t, cehttp.WriteRequest(ctx, binding.ToMessage(&e), request))
			request.Header.Set("Authorization", "Bearer "+s.AdminKey)
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err)
			defer response.Body.Close()
			require.Equal(t, http.StatusAccepted, response.StatusCode)
			var accepted api.Accepted
			require.NoError(t, json.NewDecoder(response.Body).Decode(&accepted))
			return accepted.ID
		}
		first := publish("1", false)
		assert.Equal(t, first, publish("1", true))
		second := publish("2", true)
		assert.Equal(t, map[string]int{first: 1, second: 1}, receiver.AwaitIDs(first, second))

		body, err := json.Marshal(e)
		require.NoError(t, err)
		s.NATS().Send("hookline.events.cloud.live.order.paid", string(body))
		for i, request := range receiver.Await(3) {
			assert.Contains(t, string(request.Body), `"data":`+data+"}")
			assert.True(t, i < 2 || request.ID() == second, "a repeat over NATS has the same id")
		}
	})

	t.Run("dead letters are read the same way when they are replayed", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		body, err := proto.Marshal(&wire.NewEvent{Type: "a", TestMode: new(false), Data: []byte(data)})
		require.NoError(t, err)
		broker := s.NATS()
		broker.Send("hookline.events.later.live.a", string(body), "Content-Type", "application/protobuf")
		broker.Send("hookline.events.later.live.a", data, "ce-specversion", "1.0", "ce-id", "1", "ce-source", "/shop", "ce-type", "a")
		systest.AwaitGet(s.API(), "/v1/dead-letters?tenant=later", func(l api.DeadLetterList) bool { return len(l.Data) == 2 })

		receiver := s.Receiver()
		s.Tenant("later").Webhook(receiver.URL)
		s.API().Must(http.MethodPost, "/v1/dead-letters/replay", harness.JSON{"tenant": "later"})
		s.API().WithHeader("Content-Type", "application/protobuf").Must(http.MethodPost, "/v1/tenants/later/events", body)
		for _, request := range receiver.Await(3) {
			assert.Contains(t, string(request.Body), `"data":`+data+"}")
		}
	})

	t.Run("an event's story says why a filter skipped it", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		tenant, receiver := s.Tenant("filtered"), s.Receiver()
		hook := func(filter string) string { return tenant.Webhook(receiver.URL, harness.JSON{"filter": filter}).ID }
		passes, differs, fails := hook(`data.zz == 9007199254740993`), hook(`data.zz == 9007199254740992`), hook(`data.total > 1`)
		id := tenant.Publish("a", data)
		tenant.Must(http.MethodPatch, "/v1/webhooks/"+fails, `{"filter":null}`)

		story := systest.AwaitGet(tenant, "/v1/events/"+id, func(api.Event) bool { return true })
		require.Len(t, *story.Deliveries, 1)
		assert.Equal(t, passes, (*story.Deliveries)[0].WebhookID)
		assert.ElementsMatch(t, []api.Skipped{
			{WebhookID: differs, Reason: "filter", Detail: "the event does not pass the webhook's filter: data.zz == 9007199254740992"},
			{WebhookID: fails, Reason: "filter", Detail: "the webhook's filter failed on the event (no such key: total): data.total > 1"},
		}, *story.Skipped)
		receiver.AwaitIDs(id)
	})

	t.Run("an enforced schema dead-letters over NATS until it is lifted", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		tenant, receiver, cli := s.Tenant("typed").InTestMode(), s.Receiver(), s.CLI()
		hook := tenant.Webhook(receiver.URL)
		file := filepath.Join(t.TempDir(), "schema.json")
		require.NoError(t, os.WriteFile(file, []byte("\uFEFF{\r\n\"required\": [\"id\"]\r\n}\r\n"), 0o600))
		cli.Run("event-types", "put", "invoice.paid", "schema=@"+file, `example={"id":9007199254740993}`, "enforced=true")
		assert.Contains(t, cli.Run("event-types", "list"), "invoice.paid")
		assert.Contains(t, cli.Run("event-types", "asyncapi"), `"asyncapi": "3.0.0"`)
		cli.Run("webhooks", "test", hook.ID, "--event-type", "invoice.paid")
		assert.Contains(t, string(receiver.Await(1)[0].Body), `"data":{"id":9007199254740993}}`)

		s.NATS().Send("hookline.events.typed.test.invoice.paid", `{"data":{"no":"id"}}`)
		letters := systest.AwaitGet(s.API(), "/v1/dead-letters?tenant=typed", func(l api.DeadLetterList) bool { return len(l.Data) == 1 })
		assert.Contains(t, letters.Data[0].Reason, "missing property 'id'")
		replay := func() api.Replay {
			return awaitReplay(s.API(), systest.Call[api.Replay](s.API(), http.MethodPost, "/v1/dead-letters/replay", harness.JSON{"tenant": "typed"}))
		}
		assert.Equal(t, 1, replay().Skipped)
		cli.Run("event-types", "update", "invoice.paid", "enforced=false")
		assert.Equal(t, 1, replay().Replayed)
		assert.Contains(t, string(receiver.Await(2)[1].Body), `"data":{"no":"id"}}`)
		cli.Run("event-types", "delete", "invoice.paid")
	})
}
