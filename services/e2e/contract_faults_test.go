package e2e_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func TestFaultsOfOtherSenders(t *testing.T) {
	t.Parallel()
	system := systest.Start(t, harness.Config{Registries: 2})
	subtest := func(name string, test func(*testing.T, *systest.System, systest.API, systest.Receiver)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := system.For(t)
			test(t, s, s.Tenant(uuid.NewString()), s.Receiver())
		})
	}

	subtest("a slow answer repeats nothing", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		const latency = 11 * time.Second // Longer than a lease, a tier's AckWait, and a lane's stay in memory.
		r.Answer(func(w http.ResponseWriter, _ harness.Request) {
			switch len(r.Requests()) {
			case 1:
				w.WriteHeader(http.StatusInternalServerError)
			case 2:
				time.Sleep(latency) // The first event's retry falls due behind this request.
			}
		})
		tenant.Webhook(r.URL, harness.JSON{"maxConcurrency": 1, "timeout": "30s", "retry": harness.JSON{"waits": []string{"1s"}}})

		want := eachOnce(append(publishMany(tenant, "a", 2, 1), drained(tenant))...)
		want[r.Requests()[0].ID()] = 2
		assert.Equal(t, want, arrivals(r))
	})

	subtest("a response that is not text is one success", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		tenant.Webhook(r.URL)
		for _, script := range []harness.Script{
			func(w http.ResponseWriter, _ harness.Request) { _, _ = io.WriteString(w, "\x00\xff\xfe") },
			func(w http.ResponseWriter, _ harness.Request) {
				w.Header().Set("Content-Encoding", "gzip")
				_ = gzip.NewWriter(w).Close()
			},
		} {
			r.Answer(script)
			delivery := onlyDelivery(tenant, tenant.Publish("a", "{}"))
			assert.Equal(t, api.DeliveryStatusSucceeded, delivery.Status)
			assert.Len(t, *delivery.Attempts, 1)
		}
		assert.Len(t, r.Requests(), 2)
	})

	subtest("a delete through another replica holds", func(t *testing.T, s *systest.System, tenant systest.API, r systest.Receiver) {
		path := "/v1/webhooks/" + tenant.Webhook(r.URL, harness.JSON{"maxPerSecond": 5}).ID
		tenant.Must(http.MethodGet, path, nil)
		backlog := publishMany(tenant, "a", 300, 1)
		r.Await(2)

		tenant.Via(s.Registries[1]).Must(http.MethodDelete, path, nil)
		deadline := time.Now().Add(time.Second)

		assert.Equal(t, http.StatusNotFound, tenant.Do(http.MethodGet, path, nil).Status)
		assert.Empty(t, api.Value(settled(tenant, drained(tenant)).Deliveries, nil))
		assert.Equal(t, api.DeliveryStatusCancelled, onlyDelivery(tenant, backlog[len(backlog)-1]).Status)
		// History cancels without the dispatcher, so the time for a late attempt is given by a witness's retry.
		witness := s.Receiver()
		witness.Answer(harness.Statuses(http.StatusInternalServerError, http.StatusOK))
		tenant.Webhook(witness.URL, harness.JSON{"retry": harness.JSON{"waits": []string{"2s"}}})
		drained(tenant)
		for _, request := range r.Requests() {
			assert.Less(t, request.At, deadline)
		}
	})

	subtest("a replay is no repeat of its key", func(t *testing.T, _ *systest.System, tenant systest.API, r systest.Receiver) {
		tenant.Webhook(r.URL)
		id := tenant.WithHeader("Idempotency-Key", "order-1").Publish("a", "{}")
		for range 2 {
			tenant.Must(http.MethodPost, "/v1/deliveries/"+onlyDelivery(tenant, id).ID+"/replay", nil)
		}
		settled(tenant, id)
		assert.Equal(t, map[string]int{id: 3}, arrivals(r))
	})

	subtest("no metric names a tenant or a webhook", func(t *testing.T, s *systest.System, tenant systest.API, r systest.Receiver) {
		r.Answer(harness.Statuses(http.StatusInternalServerError, http.StatusOK))
		webhook := tenant.Webhook(r.URL, harness.JSON{"retry": harness.JSON{"waits": []string{"1s"}}})
		id := tenant.Publish("unusual.kind", "{}")
		onlyDelivery(tenant, id)
		for _, service := range s.Services() {
			metrics, err := service.Ops(t.Context(), "/metrics")
			require.NoError(t, err)
			require.Contains(t, metrics, "hookline_ready")
			for _, value := range []string{tenant.Client.Tenant, webhook.ID, id, "unusual.kind", strings.TrimPrefix(r.URL, "https://")} {
				assert.NotContains(t, metrics, value, service.Name)
			}
		}
	})
}
