package e2e_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/uuid"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// awkwardData does not survive a JSON encoder or a jsonb column.
const awkwardData = `{"zz":9007199254740993, "a":1.10,` + "\r\n" + `"s":"R&D <b> \u001B","nul":"a\u0000b","a":"é"}`

func verify(t *testing.T, webhook api.Webhook, request harness.Request) {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(*webhook.Secret)
	require.NoError(t, err)
	assert.NoError(t, verifier.Verify(request.Body, request.Header))
}

func TestTheMainJob(t *testing.T) {
	t.Parallel()
	system := systest.Start(t, harness.Config{})
	subtest := func(name string, test func(*testing.T, *systest.System, systest.API, systest.Receiver)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := system.For(t)
			test(t, s, s.Tenant(uuid.NewString()), s.Receiver())
		})
	}

	subtest("the request is exactly as documented", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		const target = "/hooks/a%2Fb/?q=a%20b+c&r"
		webhook := systest.Call[api.Webhook](tenant, http.MethodPost, "/v1/webhooks",
			harness.JSON{"url": r.URL + target, "eventTypes": []string{"membership.created", "membership.deleted"}})
		id := systest.Call[api.Accepted](tenant, http.MethodPost, "/v1/tenants/"+tenant.Client.Tenant+"/events",
			`{"type":"membership.created","testMode":false,"createdAt":"2026-11-03T12:15:42.123+02:00","data":`+awkwardData+`}`).ID

		got := r.Await(1)[0]
		verify(t, webhook, got)
		assert.Equal(t, "POST "+target, got.Method+" "+got.RequestURI)
		assert.Equal(t, `{"id":"`+id+`","type":"membership.created","createdAt":"2026-11-03T10:15:42.123Z","testMode":false,"data":`+awkwardData+`}`,
			string(got.Body))
		assert.Equal(t, id, got.ID())
		assert.Equal(t, "application/json", got.Header.Get("Content-Type"))
		assert.Equal(t, []string{"Content-Length", "Content-Type", "User-Agent", "Webhook-Id", "Webhook-Signature", "Webhook-Timestamp"},
			slices.Sorted(maps.Keys(got.Header)))

		assert.Equal(t, api.DeliveryStatusSucceeded, onlyDelivery(tenant, id).Status)
		assert.Contains(t, string(tenant.Do(http.MethodGet, "/v1/events/"+id, nil).Body), awkwardData)
	})

	subtest("a plain NATS client publishes", func(t *testing.T, s *systest.System, tenant systest.API, r systest.Receiver) {
		webhook, nc := tenant.Webhook(r.URL), s.NATS()
		subject, key := "hookline.events."+tenant.Client.Tenant+".live.a.b", tenant.Client.Tenant+".live.order-1"
		for range 2 {
			nc.Send(subject, "\uFEFF{\"data\": "+awkwardData+"}\r\n", "Nats-Msg-Id", key,
				"traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "baggage", "a=b")
		}
		got := r.Await(1)[0]
		verify(t, webhook, got)
		assert.EqualValues(t, 4, uuid.MustParse(got.ID()).Version())
		assert.Regexp(t, `^{"id":"`+got.ID()+`","type":"a.b","createdAt":"[-\d]+T[:\d]+\.\d{3}Z","testMode":false,"data":`+
			regexp.QuoteMeta(awkwardData)+`}$`, string(got.Body))
		assert.Empty(t, got.Header.Get("Traceparent")+got.Header.Get("Baggage"))
		assert.Equal(t, eachOnce(got.ID(), drained(tenant)), arrivals(r))
	})

	subtest("an unreadable message is a dead letter", func(t *testing.T, s *systest.System, tenant systest.API, r systest.Receiver) {
		tenant.Webhook(r.URL)
		s.NATS().Send("hookline.events."+tenant.Client.Tenant+".live.a", `{"data":`)
		r.AwaitIDs(tenant.Publish("a", "{}"))
		letter := systest.AwaitGet(s.API(), "/v1/dead-letters?tenant="+tenant.Client.Tenant,
			func(l api.DeadLetterList) bool { return len(l.Data) > 0 }).Data[0]
		assert.Contains(t, letter.Reason, "not valid JSON")
	})

	subtest("the largest event arrives whole", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		webhook := tenant.Webhook(r.URL)
		body := func(size int) string {
			const head, tail = `{"type":"a","testMode":false,"data":{"a":"`, `"}}`
			return head + string(slices.Repeat([]byte("x"), size-len(head)-len(tail))) + tail
		}
		path := "/v1/tenants/" + tenant.Client.Tenant + "/events"
		assert.Equal(t, http.StatusRequestEntityTooLarge, tenant.Do(http.MethodPost, path, body(512<<10+1)).Status)
		tenant.Must(http.MethodPost, path, body(512<<10))
		verify(t, webhook, r.Await(1)[0])
	})

	subtest("a batch stores what it can", func(t *testing.T, s *systest.System, tenant systest.API, r systest.Receiver) {
		tenant.Webhook(r.URL)
		good := harness.JSON{"tenant": tenant.Client.Tenant, "type": "a", "testMode": false, "data": harness.JSON{}}
		unknown := maps.Clone(good)
		unknown["tenant"] = "nobody"
		response := s.API().Do(http.MethodPost, "/v1/event-batches", harness.JSON{"events": []any{good, unknown, good}})
		require.Equal(t, http.StatusMultiStatus, response.Status)
		var answer api.BatchResults
		require.NoError(t, json.Unmarshal(response.Body, &answer))
		assert.Contains(t, answer.Results[1].Error.Detail, "nobody")
		assert.Equal(t, eachOnce(*answer.Results[0].ID, *answer.Results[2].ID, drained(tenant)), arrivals(r))
	})

	subtest("modes and tenants never cross", func(t *testing.T, s *systest.System, tenant systest.API, r systest.Receiver) {
		callers := []systest.API{tenant, tenant.InTestMode(), s.Tenant(uuid.NewString())}
		receivers := []systest.Receiver{r, s.Receiver(), s.Receiver()}
		var markers []string
		for i, caller := range callers {
			caller.Webhook(receivers[i].URL)
		}
		for _, caller := range callers {
			markers = append(markers, drained(caller))
		}
		for i, receiver := range receivers {
			assert.Equal(t, eachOnce(markers[i]), arrivals(receiver))
		}
		assert.Contains(t, string(receivers[1].Requests()[0].Body), `"testMode":true`)
	})

	subtest("off keeps nothing", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		path := "/v1/webhooks/" + tenant.Webhook(r.URL).ID
		tenant.Must(http.MethodPatch, path, harness.JSON{"enabled": false})
		tenant.Publish("a", "{}")
		tenant.Must(http.MethodPatch, path, harness.JSON{"enabled": true})
		assert.Equal(t, eachOnce(drained(tenant)), arrivals(r))
	})

	subtest("paused keeps everything", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		path := "/v1/webhooks/" + tenant.Webhook(r.URL).ID
		tenant.Must(http.MethodPatch, path, harness.JSON{"paused": true})
		id := tenant.Publish("a", "{}")
		systest.AwaitGet(tenant, "/v1/events/"+id, func(api.Event) bool { return true })
		assert.Empty(t, r.Requests())
		tenant.Must(http.MethodPatch, path, harness.JSON{"paused": false})
		assert.Equal(t, 1, onlyDelivery(tenant, id).AttemptCount)
	})

	subtest("a new URL holds at once", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		path := "/v1/webhooks/" + tenant.Webhook(r.URL).ID
		for i := range 20 {
			tenant.Must(http.MethodPatch, path, harness.JSON{"url": r.URL + "/" + strconv.Itoa(i)})
			tenant.Publish("a", "{}")
			assert.Equal(t, "/"+strconv.Itoa(i), r.Await(i + 1)[i].URL.Path)
		}
	})

	subtest("delete stops waiting retries", func(t *testing.T, s *systest.System, tenant systest.API, r systest.Receiver) {
		witness := s.Receiver()
		r.Answer(harness.Statuses(500))
		witness.Answer(harness.Statuses(500, 200))
		deleted := tenant.Webhook(r.URL, harness.JSON{"retry": harness.JSON{"waits": []string{"3s"}}})
		tenant.Webhook(witness.URL, harness.JSON{"retry": harness.JSON{"waits": []string{"4s"}}})
		id := tenant.Publish("a", "{}")
		r.Await(1)
		tenant.Must(http.MethodDelete, "/v1/webhooks/"+deleted.ID, nil)

		for _, d := range *settled(tenant, id).Deliveries {
			assert.Equal(t, d.WebhookID == deleted.ID, d.Status == api.DeliveryStatusCancelled)
		}
		assert.Len(t, r.Requests(), 1)
	})

	subtest("a revoked key leaves its webhook running", func(t *testing.T, s *systest.System, tenant systest.API, r systest.Receiver) {
		keys := "/v1/tenants/" + tenant.Client.Tenant + "/keys"
		key := systest.Call[api.Key](s.API(), http.MethodPost, keys, harness.JSON{"mode": "live"})
		tenant.WithKey(*key.Key).Webhook(r.URL)
		s.API().Must(http.MethodDelete, keys+"/"+key.ID, nil)
		assert.Equal(t, http.StatusUnauthorized, tenant.WithKey(*key.Key).Do(http.MethodGet, "/v1/webhooks", nil).Status)
		r.AwaitIDs(tenant.Publish("a", "{}"))
	})

	subtest("two webhooks on one URL get one id", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		tenant.Webhook(r.URL)
		tenant.Webhook(r.URL)
		assert.Equal(t, map[string]int{drained(tenant): 2}, arrivals(r))
	})

	subtest("types and scopes choose", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		tenant.Webhook(r.URL, harness.JSON{"eventTypes": []string{"order.*"}, "scopes": []string{"eu"}})
		publish := func(eventType string, scopes ...string) string {
			return systest.Call[api.Accepted](tenant, http.MethodPost, "/v1/tenants/"+tenant.Client.Tenant+"/events",
				harness.JSON{"type": eventType, "testMode": false, "scopes": scopes, "data": harness.JSON{}}).ID
		}
		wanted := publish("order.line.added", "us", "eu")
		publish("order.paid", "us")
		publish("order.paid")
		publish("orders.paid", "eu")
		drained(tenant)
		assert.Equal(t, eachOnce(wanted), arrivals(r))
	})

	subtest("a signature is made when it is sent", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		tenant.Webhook(r.URL, harness.JSON{"maxPerSecond": 0.3})
		tenant.Publish("a", "{}")
		tenant.Publish("a", "{}")
		late := r.Await(2)[1]
		signed, err := strconv.ParseInt(late.Header.Get("Webhook-Timestamp"), 10, 64)
		require.NoError(t, err)
		assert.WithinDuration(t, late.At, time.Unix(signed, 0), 2*time.Second)
	})
}
