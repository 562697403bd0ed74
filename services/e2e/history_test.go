package e2e_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func awaitDeliveries(tenant systest.API, query string, count int) []api.Delivery {
	return systest.AwaitGet(tenant, "/v1/deliveries?limit=1000&"+query, func(l api.DeliveryList) bool { return len(l.Data) == count }).Data
}

func awaitReplay(a systest.API, job api.Replay) api.Replay {
	return systest.AwaitGet(a, "/v1/replays/"+job.ID, func(r api.Replay) bool { return r.Status == api.ReplayStatusDone })
}

func TestHistory(t *testing.T) {
	t.Parallel()
	system := systest.Start(t, harness.Config{RetrySpeedup: 100, Flags: map[harness.Service][]string{"registry": {"--notice-tenant=ops"}}})
	oneRetry := harness.JSON{"retry": harness.JSON{"waits": []string{"1s"}}}

	t.Run("an outage is announced, explained and mended", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		acme, receiver, pager := s.Tenant("acme"), s.Receiver(), s.Receiver()
		s.Tenant("ops").Webhook(pager.URL, harness.JSON{"eventTypes": []string{"hookline.*"}})
		receiver.Answer(harness.Statuses(http.StatusBadGateway))
		hook := acme.Webhook(receiver.URL, oneRetry)
		picky := acme.Webhook(receiver.URL, harness.JSON{"eventTypes": []string{"other.*"}})
		awaitNotice := func(kind string) {
			systest.AwaitGet(s.Tenant("ops"), "/v1/events?type="+kind, func(l api.EventList) bool {
				i := slices.IndexFunc(l.Data, func(e api.Event) bool { return strings.Contains(string(e.Data), hook.ID) })
				return i >= 0 && pager.AwaitIDs(l.Data[i].ID) != nil
			})
		}

		const data = "{ \"zz\":9007199254740993,\n\"a\":1.10,\"s\":\"R&D <b> \\u001B a\\u0000b \u2028\" }"
		id := acme.Publish("order.paid", data)
		dead := awaitDeliveries(acme, "status=dead", 1)[0]
		assert.Equal(t, 2, dead.AttemptCount)
		awaitNotice("hookline.delivery.dead")
		awaitNotice("hookline.webhook.failing")
		assert.Len(t, systest.Call[api.WebhookList](acme, http.MethodGet, "/v1/webhooks?health=failing", nil).Data, 1)

		story := systest.Call[api.Event](s.API(), http.MethodGet, "/v1/events/"+id, nil)
		assert.Equal(t, json.RawMessage(data), story.Data)
		assert.Equal(t, json.RawMessage(data), systest.Call[api.EventList](acme, http.MethodGet, "/v1/events", nil).Data[0].Data)
		assert.Equal(t, []api.Delivery{dead}, *story.Deliveries)
		assert.Equal(t, []api.Skipped{{WebhookID: picky.ID, Reason: api.SkipReasonType, Detail: "the webhook wanted only other.*"}}, *story.Skipped)
		assert.Equal(t, data, string(*systest.Call[api.DeadLetter](s.API(), http.MethodGet, "/v1/dead-letters/"+dead.ID, nil).Body))

		receiver.Answer(harness.Statuses(http.StatusOK))
		job := systest.Call[api.Replay](acme, http.MethodPost, "/v1/webhooks/"+hook.ID+"/replay", harness.JSON{"since": hook.CreatedAt})
		assert.Equal(t, 1, awaitReplay(acme, job).Replayed)
		awaitDeliveries(acme, "status=succeeded", 1)
		awaitNotice("hookline.webhook.recovered")
		acme.Must(http.MethodPost, "/v1/deliveries/"+dead.ID+"/replay", nil)
		requests := receiver.Await(4)
		for _, request := range requests {
			assert.Equal(t, id, request.ID())
			assert.Equal(t, requests[0].Body, request.Body)
		}
		systest.AwaitGet(acme, "/v1/deliveries/"+dead.ID, func(d api.Delivery) bool { return len(*d.Attempts) == 4 })
	})

	t.Run("what is cancelled is not sent, unless it is replayed", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		tenant, receiver := s.Tenant("cancels"), s.Receiver()
		hook := tenant.Webhook(receiver.URL, harness.JSON{"paused": true})
		tenant.Publish("spam", "{}")
		tenant.Publish("spam", "{}")
		kept := tenant.Publish("ham", "{}")
		awaitDeliveries(tenant, "status=pending", 3)
		assert.Equal(t, 2, systest.Call[api.Cancelled](tenant, http.MethodPost, "/v1/deliveries/cancel?type=spam", nil).Cancelled)
		replayed := awaitDeliveries(tenant, "status=cancelled", 2)[0]
		tenant.Must(http.MethodPost, "/v1/deliveries/"+replayed.ID+"/replay", nil)
		tenant.Must(http.MethodPatch, "/v1/webhooks/"+hook.ID, harness.JSON{"paused": false})

		awaitDeliveries(tenant, "status=succeeded", 2)
		database := s.Database()
		require.Eventually(t, func() (forgotten bool) {
			err := database.QueryRow(t.Context(), `SELECT NOT EXISTS (SELECT FROM cancellations)`).Scan(&forgotten)
			return err == nil && forgotten
		}, harness.Patience, 50*time.Millisecond)
		assert.Equal(t, map[string]int{kept: 1, replayed.EventID: 1}, receiver.AwaitIDs(kept, replayed.EventID))
	})

	t.Run("a message for a tenant that came late is replayed", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		s.NATS().Send("hookline.events.late.live.a.b", `{"data": {"n": 1}}`)
		s.NATS().Send("hookline.events.late.live.a.b", "\x00\xff")
		systest.AwaitGet(s.API(), "/v1/dead-letters?tenant=late", func(l api.DeadLetterList) bool { return len(l.Data) == 2 })
		receiver := s.Receiver()
		s.Tenant("late").Webhook(receiver.URL)
		job := awaitReplay(s.API(), systest.Call[api.Replay](s.API(), http.MethodPost, "/v1/dead-letters/replay", harness.JSON{"tenant": "late"}))
		assert.Equal(t, []int{2, 1, 1}, []int{job.Total, job.Replayed, job.Skipped})
		assert.Contains(t, string(receiver.Await(1)[0].Body), `"data":{"n": 1}`)
	})

	t.Run("410 disables a webhook that asks for it", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		tenant, receiver := s.Tenant("gone"), s.Receiver()
		receiver.Answer(harness.Statuses(http.StatusGone))
		hook := tenant.Webhook(receiver.URL, harness.JSON{"disableOnGone": true})
		tenant.Publish("a", "{}")
		systest.AwaitGet(tenant, "/v1/webhooks/"+hook.ID, func(w api.Webhook) bool { return !w.Enabled })
	})

	t.Run("status and metrics", func(t *testing.T) {
		t.Parallel()
		s := system.For(t)
		status := systest.AwaitGet(s.API(), "/v1/status", func(s api.SystemStatus) bool { return s.Healthy })
		assert.Len(t, status.Stages, 3)
		metrics, err := s.Registries[0].Ops(t.Context(), "/metrics")
		require.NoError(t, err)
		for _, name := range []string{"stage_lag_seconds", "storage_used_bytes", "storage_limit_bytes", "deliveries_retrying", "dead_letters"} {
			assert.Contains(t, metrics, "\nhookline_"+name)
		}
	})
}

func TestABulkReplaySurvivesACrash(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	acme, receiver := s.Tenant("acme"), s.Receiver()
	hook := acme.Webhook(receiver.URL, harness.JSON{"maxConcurrency": 20})
	const count = 200
	publishMany(acme, "a", count, 10)
	awaitDeliveries(acme, "status=succeeded", count)

	release := make(chan struct{})
	receiver.Answer(func(_ http.ResponseWriter, r harness.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	job := systest.Call[api.Replay](acme, http.MethodPost, "/v1/webhooks/"+hook.ID+"/replay", harness.JSON{"since": hook.CreatedAt, "status": "succeeded"})
	receiver.Await(count + 10)
	live := acme.Publish("a", "{}")
	receiver.AwaitIDs(live) // It has not queued behind the replay, none of which has been answered.

	s.Registries[0].Kill()
	close(release)
	s.Up(s.Registries[0])
	assert.Equal(t, count, awaitReplay(acme, job).Replayed)
	awaitDeliveries(acme, "status=succeeded", count+1)
	for id, arrivals := range receiver.AwaitIDs() {
		assert.True(t, id == live || arrivals >= 2, id)
	}
}

func TestShortRetentionKeepsOnlyWhatIsPending(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Flags: map[harness.Service][]string{"registry": {"--retention=1s"}}})
	acme, receiver := s.Tenant("acme"), s.Receiver()
	acme.Webhook(receiver.URL, harness.JSON{"eventTypes": []string{"a"}})
	paused := acme.Webhook(receiver.URL, harness.JSON{"eventTypes": []string{"b"}, "paused": true})
	publishMany(acme, "a", 100, 10)
	waiting := acme.Publish("b", "{}")
	receiver.Await(100)
	systest.AwaitGet(acme, "/v1/events", func(l api.EventList) bool { return len(l.Data) == 1 && l.Data[0].ID == waiting })

	acme.Must(http.MethodPatch, "/v1/webhooks/"+paused.ID, harness.JSON{"paused": false})
	receiver.AwaitIDs(waiting)
	systest.AwaitGet(acme, "/v1/events", func(l api.EventList) bool { return len(l.Data) == 0 })
}
