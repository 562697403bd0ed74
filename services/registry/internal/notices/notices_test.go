package notices_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/wire"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/notices"
)

type rig struct {
	*ht.Rig
	t    *testing.T
	read uint64
}

func start(t *testing.T) *rig {
	t.Helper()
	return &rig{Rig: ht.Start(t), t: t}
}

// pass makes a pass some time from now, and returns the new notices by type.
func (r *rig) pass(after time.Duration) map[string][]*wire.Notice {
	r.t.Helper()
	r.Sync()
	n := &notices.Notifier{Pool: r.Pool, Bus: r.Bus, Log: bustest.Logger(r.t), Tenants: r.Tenants, Webhooks: r.Webhooks, Tenant: "ops"}
	require.NoError(r.t, n.Pass(r.t.Context(), time.Now().Add(after)))
	byType := map[string][]*wire.Notice{}
	for {
		msg, err := r.Bus.Next(r.t.Context(), bus.Notices, bus.NoticesPrefix+">", r.read)
		if errors.Is(err, bus.ErrNotFound) {
			return byType
		}
		notice := &wire.Notice{}
		require.NoError(r.t, errors.Join(err, protojson.Unmarshal(msg.Data, notice)))
		assert.Equal(r.t, notice.GetType(), "hookline."+msg.Subject[len(bus.NoticesPrefix):])
		r.read, byType[notice.GetType()] = msg.Sequence, append(byType[notice.GetType()], notice)
	}
}

func (r *rig) attempt(e *wire.Parcel, state wire.State) {
	r.Match(e)
	r.Report(ht.Outcome(e, 1, state))
}

func TestAFlappingWebhookIsAnnouncedSeldom(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.Tenant("acme")
	hook := r.Webhook(acme)
	r.Tenant("ops")
	health := func() api.Health {
		webhook, err := r.Webhooks.Get(t.Context(), acme, hook)
		require.NoError(t, err)
		return *webhook.Health
	}
	assert.Equal(t, api.Health{Status: api.HealthStatusHealthy}, health())

	r.attempt(r.Event(acme, "a", hook), ht.Pending)
	r.Match(r.Event(acme, "a", hook, r.Webhook(acme)))
	assert.Empty(t, r.pass(-time.Hour), "it has only just failed")
	failing := r.pass(time.Minute)[notices.Failing]
	require.Len(t, failing, 1)
	assert.Equal(t, []string{"acme", hook, "the endpoint answered 502"}, []string{failing[0].GetTenant(), failing[0].GetWebhookId(), failing[0].GetReason()})
	first := health()
	assert.Equal(t, []any{api.HealthStatusFailing, 2, "the endpoint answered 502"}, []any{first.Status, first.Backlog, *first.LastError})

	msg, err := r.Bus.Last(t.Context(), bus.Events, bus.IntakeSubject(r.Bus.Partition("ops")))
	var intake wire.Intake
	require.NoError(t, errors.Join(err, msg.Decode(&intake)))
	e := intake.GetEvents()[0]
	assert.Equal(t, []string{"ops", notices.Failing, failing[0].GetId()}, []string{e.GetTenant(), e.GetType(), e.GetId()})

	r.attempt(r.Event(acme, "a", hook), ht.Pending)
	assert.Empty(t, r.pass(time.Minute))
	assert.Equal(t, first.Since, health().Since)
	r.attempt(r.Event(acme, "a", hook), ht.Succeeded)
	assert.Len(t, r.pass(time.Minute)[notices.Recovered], 1)
	assert.Equal(t, api.HealthStatusHealthy, health().Status)
	r.attempt(r.Event(acme, "a", hook), ht.Pending)
	assert.Empty(t, r.pass(2*time.Minute))
	assert.Len(t, r.pass(time.Hour)[notices.Failing], 1)
}

func TestNoticesCauseNoNotices(t *testing.T) {
	t.Parallel()
	r := start(t)
	ops := r.Tenant("ops")
	r.attempt(r.Event(ops, notices.Dead, r.Webhook(ops)), ht.Dead)
	assert.Empty(t, r.pass(time.Hour))
	assert.Equal(t, 1, r.Count("dead_deliveries"))
}

func TestManyDeathsAreSummedUp(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.Tenant("acme")
	hook := r.Webhook(acme)
	die := func(events []*wire.Parcel) (counts []int32, first *wire.Notice) {
		r.Match(events...)
		r.Report(append(ht.Outcomes(events, ht.Dead), ht.Outcome(events[0], 1, ht.Dead))...)
		dead := r.pass(0)[notices.Dead]
		for _, notice := range dead {
			counts = append(counts, notice.GetCount())
		}
		require.NotEmpty(t, dead)
		return counts, dead[0]
	}
	few := r.Events(2, acme, hook)
	counts, first := die(few)
	assert.Equal(t, []int32{1, 1}, counts)
	assert.Contains(t, []string{ht.ID(few[0]), ht.ID(few[1])}, first.GetDeliveryId())

	counts, _ = die(append(r.Events(1000, acme, hook), r.Event(acme, "a", r.Webhook(acme))))
	assert.ElementsMatch(t, []int32{1000, 1}, counts)
	assert.Empty(t, r.pass(0)[notices.Dead])
}

func TestWebhooksAreDisabledOnlyIfTheyAsk(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.Tenant("acme")
	onGone, after := r.Webhook(acme, `{"disableOnGone": true}`), r.Webhook(acme, `{"disableAfter": "2h"}`)
	for _, hook := range []string{onGone, after, r.Webhook(acme)} {
		e := r.Event(acme, "a", hook)
		gone := ht.Outcome(e, 1, ht.Pending)
		gone.Attempt.StatusCode = http.StatusGone
		r.Match(e)
		r.Report(gone)
	}
	r.attempt(r.Event(acme, "a", r.Webhook(acme, `{"disableOnGone": true}`)), ht.Pending)
	disabled := func(in time.Duration) (ids []string) {
		for _, notice := range r.pass(in)[notices.Disabled] {
			ids = append(ids, notice.GetWebhookId())
		}
		return ids
	}
	assert.Equal(t, []string{onGone}, disabled(time.Hour))
	assert.Equal(t, []string{after}, disabled(3*time.Hour))
	assert.Equal(t, 2, r.Count("webhooks WHERE NOT enabled"))

	r.Patch(acme, onGone, `{"enabled": true}`)
	r.Patch(acme, after, `{"enabled": true}`)
	assert.Empty(t, disabled(9*time.Hour), "they have not failed since they were enabled")
}
