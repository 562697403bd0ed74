package replay_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/wire"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/replay"
)

type rig struct {
	*ht.Rig
	*replay.Service
	t    *testing.T
	read uint64
}

func start(t *testing.T) *rig {
	t.Helper()
	r := ht.Start(t)
	return &rig{Rig: r, Service: replay.New(r.Pool), t: t}
}

// pass makes a pass with a new runner, as after a restart, and returns the deliveries that it published.
func (r *rig) pass() (published []*wire.Parcel) {
	r.t.Helper()
	_, err := (&replay.Runner{Pool: r.Pool, Bus: r.Bus, Tenants: r.Tenants, Schemas: r.Catalogue}).Pass(r.t.Context())
	require.NoError(r.t, err)
	for {
		msg, err := r.Bus.Next(r.t.Context(), bus.Deliveries, bus.DueSubject(r.Bus.Partition("acme")), r.read)
		if errors.Is(err, bus.ErrNotFound) {
			return published
		}
		var batch wire.Batch
		require.NoError(r.t, errors.Join(err, msg.Decode(&batch)))
		r.read, published = msg.Sequence, append(published, batch.GetParcels()...)
	}
}

func (r *rig) end(state wire.State, events ...*wire.Parcel) {
	r.Match(events...)
	r.Report(ht.Outcomes(events, state)...)
	r.Sync()
}

func (r *rig) progress(job api.Replay) []any {
	r.t.Helper()
	job, err := r.Get(r.t.Context(), ht.Admin, job.ID)
	require.NoError(r.t, err)
	return []any{string(job.Status), job.Total, job.Replayed, job.Skipped}
}

var always = api.WebhookReplay{Since: api.Time(time.Unix(1, 0))}

func TestOneDeliveryStartsANewRun(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.Tenant("acme")
	hook := r.Rig.Webhook(acme)
	r.Change(&wire.Change{Tenant: "acme", Rule: &wire.Rule{WebhookId: hook, WebhookName: "then"}})
	e := r.Event(acme, "a", hook)
	e.Event.User, e.Event.OrderingKey = &wire.User{Email: new("a@example.com")}, "key"
	r.Change(&wire.Change{Tenant: "acme", Rule: &wire.Rule{WebhookId: hook, WebhookName: "now"}})
	r.end(ht.Dead, e)
	again := func() error {
		_, err := r.Service.Delivery(t.Context(), acme, ht.ID(e))
		return err
	}

	require.NoError(t, again())
	ht.Refused(t, again(), "delivery_pending")
	published := r.pass()
	require.Len(t, published, 1)
	assert.Empty(t, r.pass())
	assert.True(t, proto.Equal(e.GetEvent(), published[0].GetEvent()))
	d := published[0].GetDeliveries()[0]
	assert.Equal(t, []any{int32(1), int32(0), "then"}, []any{d.GetRun(), d.GetAttempts(), d.GetWebhookName()})
	assert.Equal(t, 1, r.Count("webhooks WHERE version = $1", d.GetWebhookVersion()))

	r.Report(ht.Outcome(e, 2, ht.Dead), ht.Outcome(e, 3, ht.Succeeded))
	r.Sync()
	shown := r.Rig.Delivery(e)
	assert.Equal(t, []any{api.DeliveryStatusPending, 0}, []any{shown.Status, shown.AttemptCount}, "the run before has no say")
	succeeded, err := r.History.ListDeliveries(t.Context(), acme, api.ListDeliveriesParams{Status: new(api.DeliveryStatusSucceeded)})
	require.NoError(t, err)
	assert.Empty(t, succeeded.Data)

	r.Report(ht.Outcome(published[0], 1, ht.Succeeded))
	r.Sync()
	assert.Equal(t, 1, *(*r.Rig.Delivery(e).Attempts)[3].Replay)
	_, err = r.Service.Delivery(t.Context(), r.Tenant("other"), ht.ID(e))
	ht.Refused(t, err, "not_found")
	r.Patch(acme, hook, `{"enabled": false}`)
	ht.Refused(t, again(), "webhook_disabled")
	require.NoError(t, r.Webhooks.Delete(t.Context(), acme, hook))
	ht.Refused(t, again(), "webhook_deleted")
}

func TestAJobGoesAtItsWebhooksPace(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.Tenant("acme")
	hook := r.Rig.Webhook(acme, `{"maxConcurrency": 20, "paused": true}`)
	r.end(ht.Succeeded, r.Events(3, acme, hook)...)
	r.end(ht.Dead, r.Events(35, acme, hook)...)
	job, err := r.Service.Webhook(t.Context(), acme, hook, always)
	require.NoError(t, err)

	assert.Empty(t, r.pass())
	r.Patch(acme, hook, `{"paused": false, "maxPerSecond": 8}`)
	published := r.pass()
	assert.Len(t, published, 2)
	r.Patch(acme, hook, `{"maxPerSecond": null}`)
	published = append(published, r.pass()...)
	assert.Empty(t, r.pass())
	assert.Equal(t, []any{"running", 35, 10, 0}, r.progress(job))

	// They die again, and are not replayed again.
	seen := map[string]bool{}
	for len(published) > 0 {
		for _, p := range published {
			assert.False(t, seen[ht.ID(p)])
			seen[ht.ID(p)] = true
		}
		r.Report(ht.Outcomes(published, ht.Dead)...)
		r.Sync()
		published = r.pass()
	}
	assert.Len(t, seen, 35)
	assert.Equal(t, []any{"done", 35, 35, 0}, r.progress(job))
}

func TestDeadLettersOfOneWebhookDoNotWaitForAnother(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.Tenant("acme")
	var events []*wire.Parcel
	for _, settings := range []string{`{"paused": true}`, `{"enabled": false}`, `{}`} {
		events = append(events, r.Events(2, acme, r.Rig.Webhook(acme, settings))...)
	}
	unreadable := func(tenant, body string, size int64) *wire.Unreadable {
		return &wire.Unreadable{Stamp: r.Stamp(), Subject: "hookline.events." + tenant + ".live.a", Body: []byte(body), Size: size, MessageId: "key"}
	}
	const good = `{"data":{}}`
	r.Fanout(&wire.Batch{Unreadable: []*wire.Unreadable{
		unreadable("acme", good, 11), unreadable("acme", good, 1<<20), unreadable("acme", "{", 1), unreadable("nobody", good, 11),
	}})
	r.end(ht.Dead, events...)
	require.NoError(t, r.History.DiscardDeadLetter(t.Context(), ht.Admin, ht.ID(events[4])))

	job, err := r.DeadLetters(t.Context(), ht.Admin, api.DeadLetterFilter{})
	require.NoError(t, err)
	published := r.pass()
	require.Len(t, published, 1)
	assert.Equal(t, ht.ID(events[5]), ht.ID(published[0]))
	assert.Equal(t, []any{"running", 9, 2, 5}, r.progress(job))
	assert.Equal(t, 3, r.Count("unreadable_messages"))
	msg, err := r.Bus.Last(t.Context(), bus.Events, bus.EventsFilter(r.Bus.Partition("acme")))
	var intake wire.Intake
	require.NoError(t, errors.Join(err, msg.Decode(&intake)))
	assert.Equal(t, event.KeyedID("acme", false, "key"), intake.GetEvents()[0].GetId())

	ht.Refused(t, r.Stop(t.Context(), acme, job.ID), "not_found")
	require.NoError(t, r.Stop(t.Context(), ht.Admin, job.ID))
	r.Patch(acme, events[0].GetDeliveries()[0].GetWebhookId(), `{"paused": false}`)
	assert.Empty(t, r.pass())
	assert.Equal(t, []any{"stopped", 9, 2, 5}, r.progress(job))
	assert.Equal(t, 2, r.Count(`audit_log WHERE target = $1`, job.ID))

	job, err = r.DeadLetters(t.Context(), ht.Admin, api.DeadLetterFilter{ID: new(ht.ID(events[1]))})
	require.NoError(t, err)
	assert.Len(t, r.pass(), 1)
	assert.Equal(t, []any{"done", 1, 1, 0}, r.progress(job))
}

func TestRequestsThatCannotBeMet(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.Tenant("acme")
	hook := r.Rig.Webhook(acme)
	for field, request := range map[string]api.WebhookReplay{
		"since": {}, "until": {Since: always.Since, Until: &always.Since}, "status": {Since: always.Since, Status: new(api.DeliveryStatusPending)},
	} {
		_, err := r.Service.Webhook(t.Context(), acme, hook, request)
		require.ErrorContains(t, err, field+": ")
	}
	_, err := r.Service.Webhook(t.Context(), r.Tenant("other"), hook, always)
	ht.Refused(t, err, "not_found")
	_, err = r.DeadLetters(t.Context(), acme, api.DeadLetterFilter{})
	ht.Refused(t, err, "not_found")

	job, err := r.Service.Webhook(t.Context(), acme, hook, always)
	require.NoError(t, err)
	assert.Equal(t, api.ReplayStatusDone, job.Status, "nothing matches")
}
