package e2e_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func TestTheGuardIsClosedUntilTheOperatorWidensIt(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Env: []string{"HOOKLINE_ALLOW_NETWORKS="}})
	tenant, r := s.Tenant("acme"), s.Receiver()
	assert.Contains(t, refusedWebhook(t, tenant, http.StatusUnprocessableEntity, r.URL, nil), "loopback")

	// Only the registry is widened, so the dispatcher meets what it would with a name that resolves to loopback.
	registry := s.Add(harness.Registry)
	registry.Command = append(registry.Command, "--allow-networks=127.0.0.0/8")
	s.Up(registry)
	tenant = tenant.Via(registry)
	for _, settings := range []harness.JSON{{"checkUrl": true}, enterprise(oauth2Auth(r.URL))} {
		assert.Contains(t, refusedWebhook(t, tenant, http.StatusUnprocessableEntity, r.URL, settings), "loopback")
	}
	test := systest.Call[api.Attempt](tenant, http.MethodPost, "/v1/webhooks/"+tenant.Webhook(r.URL).ID+"/test", nil)
	require.NotNil(t, test.Error)
	assert.Equal(t, "blocked", test.Error.Kind)
	assert.Equal(t, "blocked", awaitFirstAttempt(tenant, tenant.Publish("a", "{}")).LastError.Kind)
	assert.Empty(t, r.Requests())
}

func TestARepeatAfterTheWindowComesWithTheSameID(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Env: []string{"HOOKLINE_DUPLICATE_WINDOW=1s"}})
	tenant, r, nc, id := s.Tenant("acme"), s.Receiver(), s.NATS(), uuid.NewString()
	tenant.Webhook(r.URL)

	const ways = 3
	systest.Await(t, func() error {
		tenant.WithHeader("Idempotency-Key", "by-http").Publish("a", "{}")
		tenant.Must(http.MethodPost, "/v1/tenants/acme/events", harness.JSON{"id": id, "type": "a", "testMode": false, "data": harness.JSON{}})
		nc.Send("hookline.events.acme.live.a", `{"data":{}}`, "Nats-Msg-Id", "acme.live.by-nats")
		if len(r.Requests()) < 2*ways {
			return errors.New("the window has not ended")
		}
		return nil
	})
	assert.Len(t, arrivals(r), ways)
}
