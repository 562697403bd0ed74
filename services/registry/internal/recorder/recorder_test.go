package recorder_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/recorder"
)

func TestAFirstSuccessCostsOneRow(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	e := r.Event(acme, "a", r.Webhook(acme))
	r.Match(e)
	r.Sync()
	assert.Equal(t, api.DeliveryStatusPending, r.Delivery(e).Status)
	r.Report(ht.Outcome(e, 1, ht.Succeeded))
	r.Sync()
	assert.Equal(t, []int{1, 0, 0, 0}, []int{r.Count("outcomes"), r.Count("unattempted"), r.Count("undelivered"), r.Count("webhook_health")})

	assert.Eventually(t, func() bool {
		_, unread, err := r.Bus.Unread(t.Context(), bus.Deliveries, bus.Cursor{Key: bus.HistoryKey, Filter: bus.OutcomesSubject})
		return err == nil && unread.Sequence == 0
	}, ht.Patience, 20*time.Millisecond, "the broker learns what it may trim")
}

func TestBadRecordsDoNotHarmTheirBatch(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	hook := r.Webhook(acme)
	awkward := r.Event(acme, "a", hook, "not a UUID")
	awkward.Event.Data, awkward.Event.OrderingKey, awkward.Event.Scopes = []byte(`{"a":"\u0000"}`), "a\x00b", []string{"\x00"}
	awkward.Event.User = &wire.User{Name: new("a\x00b")}
	noID, noTime := r.Event(acme, "a"), r.Event(acme, "a")
	noID.Event.Id, noTime.Event.Stamp = "", -1
	r.Fanout(&wire.Batch{
		Parcels:    []*wire.Parcel{{}, noID, noTime, r.Event(acme, "a\x00"), awkward},
		Changes:    []*wire.Change{{Tenant: "\x00", Stamp: 1}, {Tenant: "acme", Stamp: 1, Rule: &wire.Rule{}}},
		Unreadable: []*wire.Unreadable{{Stamp: r.Stamp(), Subject: "hookline.events.\x00.live.\x00", Reason: "\x00"}},
		NewTenants: []string{"\x00", "fresh"},
	})
	garbage := bus.NewMessage(bus.OutcomesSubject, &wire.Outcomes{})
	garbage.Data = []byte("\xff\xff")
	_, err := r.Bus.Append(t.Context(), garbage)
	require.NoError(t, err)
	failed := ht.Outcome(awkward, 1, ht.Dead)
	failed.Attempt.Error, failed.Attempt.Response = "a\x00b", []byte("\x00\xff\x1b[2J")
	r.Report(&wire.Outcome{}, ht.Outcome(awkward, 1, 99), failed)
	r.Sync()

	events, err := r.History.ListEvents(t.Context(), acme, api.ListEventsParams{})
	require.NoError(t, err)
	require.Len(t, events.Data, 1)
	assert.Equal(t, []string{"a\x00b", "a\x00b"}, []string{*events.Data[0].OrderingKey, *events.Data[0].User.Name})
	attempt := (*r.Delivery(awkward).Attempts)[0]
	assert.Equal(t, []string{"a\x00b", "\uFFFD\uFFFD\uFFFD[2J"}, []string{attempt.Error.Message, *attempt.Response})
	assert.Equal(t, 1, r.Count("unreadable_messages"))
	assert.NoError(t, r.Tenants.Exists(t.Context(), "fresh"))
}

func TestANewLeaderGoesOnAndKnowsRepeats(t *testing.T) {
	t.Parallel()
	r := ht.New(t, databasetest.Pool(t))
	stop := r.Record()
	acme := r.Tenant("acme")
	events := r.Events(3, acme, r.Webhook(acme))
	r.Match(events[:2]...)
	r.Report(ht.Outcome(events[0], 1, ht.Succeeded))
	r.Sync()
	stop()

	r.Match(events...)
	r.Record()
	r.Sync()
	assert.Equal(t, []int{3, 1, 2}, []int{r.Count("events"), r.Count("outcomes"), r.Count("unattempted")})
}

func TestAFormerLeaderStoresNothing(t *testing.T) {
	t.Parallel()
	r := ht.New(t, databasetest.Pool(t))
	former, err := recorder.Open(t.Context(), r.RecorderConfig())
	require.NoError(t, err)
	r.Record()
	acme := r.Tenant("acme")
	e := r.Event(acme, "a", r.Webhook(acme))
	r.Match(e)
	r.Report(ht.Outcome(e, 1, ht.Succeeded))
	r.Sync()

	msg, err := r.Bus.Last(t.Context(), bus.Deliveries, bus.OutcomesSubject)
	require.NoError(t, err)
	require.ErrorIs(t, former(msg), recorder.ErrMoved)
	assert.Equal(t, 1, r.Count("outcomes"))
}

func TestALeaderThatFreezesInACopyIsEvicted(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	copying, thaw, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	defer close(thaw)
	go func() {
		ctx := context.WithoutCancel(t.Context())
		ended <- ledger.Write(ctx, r.Pool, func(tx pgx.Tx) error {
			_, err := tx.CopyFrom(ctx, pgx.Identifier{"tallies"}, []string{"name"}, pgx.CopyFromFunc(func() ([]any, error) {
				close(copying)
				<-thaw
				return nil, nil
			}))
			return err
		})
	}()
	<-copying
	r.Match(r.Event(r.Tenant("acme"), "a"))
	r.Sync()
	thaw <- struct{}{}
	assert.Error(t, <-ended)
}

func TestWhatALostBrokerHadPendingIsDead(t *testing.T) {
	t.Parallel()
	r := ht.New(t, databasetest.Pool(t))
	stop := r.Record()
	acme := r.Tenant("acme")
	hook := r.Webhook(acme)
	events := r.Events(ledger.Chunk+5, acme, hook)
	r.Match(events...)
	r.Report(ht.Outcome(events[0], 1, ht.Succeeded), ht.Outcome(events[1], 1, ht.Pending))
	r.Sync()
	stop()

	r = ht.New(t, r.Pool)
	r.Record()
	next := r.Event(acme, "a", hook)
	r.Match(next)
	r.Sync()
	assert.Equal(t, len(events)-1, r.Count("dead_deliveries"))
	assert.Equal(t, api.DeliveryStatusPending, r.Delivery(next).Status)
	lost := r.Delivery(events[1])
	assert.Equal(t, []any{api.DeliveryStatusDead, "lost", 1}, []any{lost.Status, lost.LastError.Kind, lost.AttemptCount})
}

func TestDeletingAWebhookCancelsItsBacklog(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	hook := r.Webhook(acme)
	events, sibling := r.Events(ledger.Chunk+5, acme, hook), r.Webhook(acme)
	events[0].Deliveries = append(events[0].Deliveries, &wire.Delivery{WebhookId: sibling})
	r.Match(events...)
	r.Report(ht.Outcome(events[1], 1, ht.Pending))
	r.Change(&wire.Change{Tenant: "acme", Rule: &wire.Rule{WebhookId: hook}, Deleted: true})
	r.Sync()
	r.Await(`SELECT NOT EXISTS (SELECT FROM deleted_webhooks)`)
	assert.Equal(t, len(events), r.Count("cancelled_deliveries"))
	assert.Equal(t, 1, r.Count("pending_deliveries WHERE webhook_id = $1", sibling))
	cancelled := r.Delivery(events[1])
	assert.Equal(t, []any{1, 502, (*api.Time)(nil)}, []any{cancelled.AttemptCount, *cancelled.LastStatusCode, cancelled.NextAttemptAt})
}

func TestALongBacklogIsIndexed(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	events := r.Events(3, acme, r.Webhook(acme))
	r.Match(events...)
	r.Sync()
	_, err := r.Pool.Exec(t.Context(), `UPDATE unattempted SET recorded_at = now() - interval '1h' WHERE stamp < $1`, events[2].GetEvent().GetStamp())
	require.NoError(t, err)
	r.Await(`SELECT count(*) = 2 FROM pending_deliveries`)
	assert.Equal(t, 1, r.Count("unattempted"))
}
