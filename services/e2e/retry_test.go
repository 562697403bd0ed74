package e2e_test

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func TestRetries(t *testing.T) {
	t.Parallel()
	const speedup = 30_000
	system := systest.Start(t, harness.Config{RetrySpeedup: speedup})

	t.Run("nine attempts and one dead letter", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		tenant, r := s.Tenant("failing"), s.Receiver()
		r.Answer(harness.Statuses(http.StatusInternalServerError))
		webhook := tenant.Webhook(r.URL)
		id := tenant.Publish("a", awkwardData)

		delivery, requests := onlyDelivery(tenant, id), r.Requests()
		waits := []time.Duration{
			time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour, 24 * time.Hour,
		}
		require.Len(t, requests, len(waits)+1)
		assert.Len(t, *delivery.Attempts, len(requests))
		assert.Equal(t, api.DeliveryStatusDead, delivery.Status)
		for i, request := range requests {
			verify(t, webhook, request)
			assert.Equal(t, id, request.ID())
			assert.Equal(t, requests[0].Body, request.Body)
			if i > 0 {
				assert.GreaterOrEqual(t, request.At.Sub(requests[i-1].At), waits[i-1]/speedup, "wait %d", i)
			}
		}
		for _, header := range []string{"Webhook-Timestamp", "Webhook-Signature"} {
			assert.NotEqual(t, requests[7].Header.Get(header), requests[8].Header.Get(header))
		}

		const subject = "hookline.deadletters.delivery.failing"
		stream, err := s.NATS().Stream(t.Context(), "HOOKLINE_DEAD_LETTERS")
		require.NoError(t, err)
		var letter struct {
			ID, EventID string
			Body        []byte
			Attempts    int
		}
		systest.Await(t, func() error {
			msg, err := stream.GetLastMsgForSubject(t.Context(), subject)
			if err != nil {
				return err
			}
			return json.Unmarshal(msg.Data, &letter)
		})
		assert.Equal(t, []any{delivery.ID, id, awkwardData, 9}, []any{letter.ID, letter.EventID, string(letter.Body), letter.Attempts})
		info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter(subject))
		require.NoError(t, err)
		assert.EqualValues(t, 1, info.State.Subjects[subject])
	})

	answering := func(script harness.Script) string {
		r := system.NewReceiver()
		r.Answer(script)
		return r.URL
	}
	elsewhere := system.NewReceiver()
	untrusted := system.NewReceiver(func(server *httptest.Server) {
		server.TLS.Certificates = []tls.Certificate{catest.New().Issue(catest.Options{}).TLS}
	})
	for name, c := range map[string]struct{ url, kind string }{
		"redirect": {answering(func(w http.ResponseWriter, r harness.Request) {
			http.Redirect(w, r.Request, elsewhere.URL, http.StatusTemporaryRedirect)
		}), "status"},
		"client-error": {answering(harness.Statuses(http.StatusGone)), "status"},
		"server-error": {answering(harness.Statuses(http.StatusServiceUnavailable)), "status"},
		"timeout":      {answering(harness.Hang), "timeout"},
		"refused":      {"https://" + system.Ports.Reserve().String(), "connection"},
		"certificate":  {untrusted.URL, "certificate"},
	} {
		t.Run(name+" fails an attempt", func(t *testing.T) {
			t.Parallel()
			tenant := system.For(t).Tenant(name)
			settings := harness.JSON{"retry": harness.JSON{"waits": []string{"1s"}}}
			if c.kind == "timeout" {
				settings["timeout"] = "1s"
			}
			tenant.Webhook(c.url, settings)
			delivery := onlyDelivery(tenant, tenant.Publish("a", "{}"))
			assert.Equal(t, api.DeliveryStatusDead, delivery.Status)
			assert.Len(t, *delivery.Attempts, 2)
			assert.Contains(t, delivery.LastError.Kind, c.kind)
			assert.Empty(t, elsewhere.Requests())
		})
	}

	t.Run("no waits, no retry", func(t *testing.T) {
		t.Parallel()
		tenant := system.For(t).Tenant("once")
		tenant.Webhook(answering(harness.Statuses(http.StatusBadGateway, http.StatusOK)), harness.JSON{"retry": harness.JSON{"waits": []string{}}})
		delivery := onlyDelivery(tenant, tenant.Publish("a", "{}"))
		assert.Equal(t, api.DeliveryStatusDead, delivery.Status)
		assert.Len(t, *delivery.Attempts, 1)
	})

	t.Run("Retry-After is honoured when asked", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		tenant, r := s.Tenant("patient"), s.Receiver()
		r.Answer(func(w http.ResponseWriter, request harness.Request) {
			if request.Try == 1 {
				w.Header().Set("Retry-After", "60000")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		tenant.Webhook(r.URL, harness.JSON{"retry": harness.JSON{"honorRetryAfter": true}})
		tenant.Publish("a", "{}")
		requests := r.Await(2)
		assert.GreaterOrEqual(t, requests[1].At.Sub(requests[0].At), 60_000*time.Second/speedup)
	})
}
