package cancel_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/cancel"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/replay"
	"github.com/hookline-dev/hookline/services/registry/internal/retention"
)

func TestAWebhookCarriesACancellationUntilDispatchersHaveMetIt(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	s := &cancel.Service{Pool: r.Pool, Webhooks: r.Webhooks}
	acme, other := r.Tenant("acme"), r.Tenant("other")
	hook := r.Webhook(acme)
	carried := func() []*wire.Cancellation {
		require.NoError(t, s.Forget(t.Context()))
		msg, err := r.Bus.Last(t.Context(), bus.Webhooks, bus.WebhooksPrefix+hook)
		require.NoError(t, err)
		var webhook wire.Webhook
		require.NoError(t, msg.Decode(&webhook))
		return webhook.GetCancellations()
	}
	done, events := r.Event(acme, "order.paid", hook), r.Events(ledger.Chunk+2, acme, hook)
	spared := []*wire.Parcel{r.Event(acme, "other.type", hook), r.Event(other, "order.paid", r.Webhook(other))}
	r.Match(append(append(spared, done), events...)...)
	r.Report(ht.Outcome(done, 1, ht.Succeeded), ht.Outcome(events[1], 1, ht.Pending))
	r.Sync()

	result, err := s.Deliveries(t.Context(), acme, api.DeliveryFilter{Type: new("order.paid")})
	require.NoError(t, err)
	assert.Equal(t, []int{len(events), len(events)}, []int{result.Cancelled, r.Count("cancelled_deliveries")})
	for _, p := range spared {
		assert.Equal(t, api.DeliveryStatusPending, r.Delivery(p).Status)
	}
	assert.Equal(t, 1, r.Count(`audit_log WHERE action = 'deliveries.cancelled' AND target = $1`, hook))
	require.Len(t, carried(), 1)
	c, last := carried()[0], events[len(events)-1]
	assert.Equal(t, []any{events[0].GetEvent().GetStamp(), last.GetEvent().GetStamp(), "order.paid"},
		[]any{c.GetFirstStamp(), c.GetLastStamp(), c.GetEventType()})

	// Two attempts were in flight. The one that failed still has a retry on its way.
	reports := []*wire.Outcome{ht.Outcome(events[0], 1, ht.Succeeded), ht.Outcome(last, 1, ht.Pending)}
	for _, p := range events[1 : len(events)-1] {
		reports = append(reports, ht.Outcome(p, 0, ht.Cancelled))
	}
	r.Report(reports...)
	r.Sync()
	assert.Equal(t, api.DeliveryStatusSucceeded, r.Delivery(events[0]).Status)
	assert.Equal(t, api.DeliveryStatusCancelled, r.Delivery(last).Status)
	assert.Len(t, carried(), 1)

	r.Report(ht.Outcome(last, 0, ht.Cancelled))
	r.Sync()
	assert.Empty(t, carried())
	assert.Zero(t, r.Count("cancellations"))

	_, err = s.Deliveries(t.Context(), acme, api.DeliveryFilter{Status: new(api.DeliveryStatusDead)})
	ht.Refused(t, err, "invalid_field")
	_, err = s.Deliveries(t.Context(), ht.Admin, api.DeliveryFilter{})
	ht.Refused(t, err, "tenant_required")
}

func TestACancellationOutlastsTheHistoryOfItsDeliveries(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	s := &cancel.Service{Pool: r.Pool, Webhooks: r.Webhooks}
	acme := r.Tenant("acme")
	r.Age = 2 * ht.Retention
	r.Match(r.Event(acme, "a", r.Webhook(acme)))
	r.Sync()
	_, err := s.Deliveries(t.Context(), acme, api.DeliveryFilter{})
	require.NoError(t, err)
	require.NoError(t, (&retention.Cleaner{Pool: r.Pool, Retention: ht.Retention}).Expire(t.Context(), time.Now()))
	require.Zero(t, r.Count("outcomes"))

	require.NoError(t, s.Forget(t.Context()))
	assert.Equal(t, 1, r.Count("cancellations"))
	_, err = r.Pool.Exec(t.Context(), `UPDATE cancellations SET created_at = now() - interval '3 days'`)
	require.NoError(t, err)
	require.NoError(t, s.Forget(t.Context()))
	assert.Zero(t, r.Count("cancellations"))
}

func TestCancellingAllReplacesTheSingleCancellations(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	s := &cancel.Service{Pool: r.Pool, Webhooks: r.Webhooks}
	acme := r.Tenant("acme")
	hook := r.Webhook(acme, `{"paused":true}`)
	events := r.Events(3, acme, hook)
	r.Match(events...)
	r.Sync()
	first, last := events[0].GetEvent(), events[2].GetEvent()
	for _, filter := range []api.DeliveryFilter{{EventID: &first.Id}, {EventID: &last.Id}, {}} {
		result, err := s.Deliveries(t.Context(), acme, filter)
		require.NoError(t, err)
		assert.Equal(t, 1, result.Cancelled)
	}

	msg, err := r.Bus.Last(t.Context(), bus.Webhooks, bus.WebhooksPrefix+hook)
	require.NoError(t, err)
	var webhook wire.Webhook
	require.NoError(t, msg.Decode(&webhook))
	require.Len(t, webhook.GetCancellations(), 1)
	c := webhook.GetCancellations()[0]
	assert.Equal(t, []any{first.GetStamp(), last.GetStamp(), ""}, []any{c.GetFirstStamp(), c.GetLastStamp(), c.GetEventId()})
}

func TestAReplayCancelledBeforeItIsPublishedDoesNotPinTheCancellation(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	s := &cancel.Service{Pool: r.Pool, Webhooks: r.Webhooks}
	acme := r.Tenant("acme")
	p := r.Event(acme, "a", r.Webhook(acme))
	r.Match(p)
	r.Report(ht.Outcome(p, 1, ht.Dead))
	r.Sync()
	_, err := replay.New(r.Pool).Delivery(t.Context(), acme, ht.ID(p))
	require.NoError(t, err)
	_, err = s.Deliveries(t.Context(), acme, api.DeliveryFilter{})
	require.NoError(t, err)

	_, err = (&replay.Runner{Pool: r.Pool, Bus: r.Bus}).Pass(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, r.Count("replayed_deliveries WHERE published"))
	p.Deliveries[0].Run = 1
	r.Report(ht.Outcome(p, 0, ht.Cancelled))
	r.Sync()
	require.NoError(t, s.Forget(t.Context()))
	assert.Equal(t, api.DeliveryStatusCancelled, r.Delivery(p).Status)
	assert.Zero(t, r.Count("cancellations"))
}
