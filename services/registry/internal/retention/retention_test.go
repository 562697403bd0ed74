package retention_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/retention"
)

const day = 24 * time.Hour

func cleaner(t *testing.T, r *ht.Rig) *retention.Cleaner {
	t.Helper()
	return &retention.Cleaner{Pool: r.Pool, Bus: r.Bus, Log: bustest.Logger(t), Retention: ht.Retention}
}

func TestExpiryKeepsOnlyWhatPendingDeliveriesNeed(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	hook := r.Webhook(acme)
	var waiting []*wire.Parcel
	for _, age := range []time.Duration{40 * day, 38 * day, 36 * day, 29 * day} {
		r.Age = age
		r.Change(&wire.Change{Tenant: "acme", Rule: &wire.Rule{WebhookId: hook}})
		events := r.Events(3, acme, hook)
		r.Fanout(&wire.Batch{Parcels: events, Unreadable: []*wire.Unreadable{{Stamp: r.Stamp()}}})
		r.Report(ht.Outcome(events[0], 1, ht.Succeeded), ht.Outcome(events[1], 1, ht.Dead))
		waiting = append(waiting, events[2])
	}
	r.Report(ht.Outcome(waiting[0], 1, ht.Succeeded), ht.Outcome(waiting[1], 1, ht.Pending))
	r.Sync()
	expire := func() []int {
		require.NoError(t, cleaner(t, r).Expire(t.Context(), time.Now()))
		return []int{r.Count("events"), r.Count("outcomes"), r.Count("history_partitions WHERE kept > 0"), r.Count("rule_versions")}
	}

	assert.Equal(t, []int{5, 3, 1, 3}, expire())
	assert.Equal(t, []int{5, 3, 1, 3}, expire())
	assert.Len(t, *r.Delivery(waiting[1]).Attempts, 1)
	assert.Equal(t, api.DeliveryStatusPending, r.Delivery(waiting[2]).Status)
	assert.Equal(t, []int{1, 1, 2}, []int{
		r.Count("dead_deliveries"), r.Count("unreadable_messages"), r.Count("tallies, generate_series(1, count) WHERE name IN ('dead', 'unreadable')"),
	})

	r.Report(ht.Outcome(waiting[1], 2, ht.Dead))
	r.Sync()
	assert.Equal(t, []int{4, 2, 1, 2}, expire())

	// A repeat may come for a time whose partition is gone.
	r.Report(ht.Outcome(waiting[2], 1, ht.Succeeded), ht.Outcome(waiting[0], 1, ht.Succeeded))
	r.Sync()
	assert.Equal(t, []int{3, 2, 0, 2}, expire())
}

func TestADeletedWebhookGoesWithTheLastOfItsHistory(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	paused, expired, sharing, unrecorded := r.Webhook(acme), r.Webhook(acme), r.Webhook(acme), r.Webhook(acme)
	for _, id := range []string{paused, expired, sharing, unrecorded} {
		r.Change(&wire.Change{Tenant: "acme", Rule: &wire.Rule{WebhookId: id}})
	}
	backlog := r.Event(acme, "a", paused, sharing)
	r.Match(r.Event(acme, "a", expired), backlog)
	for _, id := range []string{expired, sharing, unrecorded} {
		require.NoError(t, r.Webhooks.Delete(t.Context(), acme, id))
	}
	for _, id := range []string{expired, sharing} {
		r.Change(&wire.Change{Tenant: "acme", Rule: &wire.Rule{WebhookId: id}, Deleted: true})
	}
	r.Sync()
	assertKept := func(after time.Duration, ids ...string) {
		t.Helper()
		require.NoError(t, cleaner(t, r).Expire(t.Context(), time.Now().Add(after)))
		for _, from := range []string{"webhooks", "(SELECT DISTINCT webhook_id AS id FROM rule_versions) r"} {
			assert.Equal(t, []int{len(ids), len(ids)}, []int{r.Count(from), r.Count(from+" WHERE id = ANY($1::uuid[])", ids)}, from)
		}
	}
	assertKept(29*day, paused, expired, sharing, unrecorded)
	assertKept(32*day, paused, sharing, unrecorded)
	r.Report(ht.Outcome(backlog, 1, ht.Succeeded))
	r.Sync()
	assertKept(32*day, paused, unrecorded)

	_, err := r.Webhooks.Create(t.Context(), access.Caller{Role: api.RoleAdmin, Tenant: "acme"},
		api.NewWebhook{ID: &expired, URL: new("https://example.com/"), EventTypes: &[]string{"*"}})
	require.NoError(t, err, "its id can be imported again")
}

func TestTheNumberOfTablesLevelsOff(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	paused := r.Webhook(acme)
	const days = 8
	for n := range days {
		r.Age = -time.Duration(n) * day
		r.Match(r.Event(acme, "a"), r.Event(acme, "a", paused))
	}
	r.Sync()
	c := cleaner(t, r)
	for n := range 2 * days {
		require.NoError(t, c.Expire(t.Context(), time.Now().Add(time.Duration(n)*10*day)))
	}
	assert.Equal(t, days, r.Count("events"))
	assert.LessOrEqual(t, r.Count(`pg_tables WHERE tablename ~ '^events_'`), 1+2*4)
	assert.Equal(t, 1, r.Count("history_partitions WHERE kept > 0"))

	c.Retention = time.Hour
	require.NoError(t, c.Expire(t.Context(), time.Now().Add(151*day)), "partitions of another width fit between the others")
}

func TestABackupHoldsUpOnlyRetention(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	r.Age = 40 * day
	r.Match(r.Event(acme, "a"))
	r.Sync()
	backup, err := r.Pool.Begin(t.Context())
	require.NoError(t, err)
	_, err = backup.Exec(t.Context(), `LOCK events, outcomes IN ACCESS SHARE MODE`)
	require.NoError(t, err)

	require.NoError(t, cleaner(t, r).Expire(t.Context(), time.Now()))
	r.Age = 10 * day
	r.Match(r.Event(acme, "a"))
	r.Sync()
	assert.Equal(t, 2, r.Count("events"))

	require.NoError(t, backup.Rollback(t.Context()))
	require.NoError(t, cleaner(t, r).Expire(t.Context(), time.Now()))
	assert.Equal(t, 1, r.Count("events"))
}

func TestADeletedTenantsHistoryIsHiddenAtOnceAndThenRemoved(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme, other := r.Tenant("acme"), r.Tenant("other")
	hook := r.Webhook(acme)
	r.Change(&wire.Change{Tenant: "acme", Rule: &wire.Rule{WebhookId: hook}})
	events, kept := r.Events(ledger.Chunk+5, acme, hook), r.Event(other, "a", r.Webhook(other))
	r.Fanout(&wire.Batch{
		Parcels:    append(events, kept, r.Event(access.Caller{Tenant: "acme", TestMode: true}, "a")),
		Unreadable: []*wire.Unreadable{{Stamp: r.Stamp(), Subject: "hookline.events.acme.live.a"}},
	})
	r.Report(ht.Outcome(events[0], 1, ht.Succeeded), ht.Outcome(events[1], 1, ht.Dead), ht.Outcome(kept, 1, ht.Succeeded))
	r.Sync()
	copies := map[string]error{"delivery.acme": bus.ErrNotFound, "unreadable.acme": bus.ErrNotFound, "unreadable.other": nil}
	for subject := range copies {
		_, err := r.Bus.Append(t.Context(), bus.NewJSONMessage(bus.DeadLettersPrefix+subject, &wire.DeadLetter{}))
		require.NoError(t, err)
	}
	visible := func(caller access.Caller) []int {
		events, err := r.History.ListEvents(t.Context(), caller, api.ListEventsParams{})
		require.NoError(t, err)
		deliveries, err := r.History.ListDeliveries(t.Context(), caller, api.ListDeliveriesParams{})
		require.NoError(t, err)
		letters, err := r.History.ListDeadLetters(t.Context(), ht.Admin, api.ListDeadLettersParams{})
		require.NoError(t, err)
		return []int{len(events.Data), len(deliveries.Data), len(letters.Data)}
	}

	require.NoError(t, r.Tenants.Delete(t.Context(), ht.Admin, "acme"))
	r.Tenant("acme")
	assert.Equal(t, []int{0, 0, 0}, visible(acme))
	assert.Equal(t, []int{1, 1, 0}, visible(ht.Admin))
	_, err := r.History.GetEvent(t.Context(), acme, events[0].GetEvent().GetId())
	ht.Refused(t, err, "not_found")

	var version int64
	require.NoError(t, r.Pool.QueryRow(t.Context(), `SELECT version FROM erasures`).Scan(&version))
	r.Match(r.Event(acme, "accepted.before.the.deletion", hook))
	r.Change(&wire.Change{Tenant: "acme", Version: version, Deleted: true})
	r.Match(r.Event(acme, "of.the.namesake"))
	r.Sync()
	require.NoError(t, cleaner(t, r).Erase(t.Context()))
	r.Report(ht.Outcome(events[2], 1, ht.Dead))
	r.Sync()

	assert.Equal(t, []int{1, 0, 0}, visible(acme))
	assert.Equal(t, []int{2, 1}, []int{r.Count("events"), r.Count("outcomes")})
	for _, table := range []string{"unattempted", "undelivered", "unreadable_messages", "rule_versions", "webhook_health", "tallies WHERE count <> 0"} {
		assert.Zero(t, r.Count(table), table)
	}
	for subject, want := range copies {
		_, err = r.Bus.Last(t.Context(), bus.DeadLetters, bus.DeadLettersPrefix+subject)
		assert.ErrorIs(t, err, want, subject)
	}
}
