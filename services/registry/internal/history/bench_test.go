package history_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
	"github.com/hookline-dev/hookline/services/registry/internal/status"
)

var attempts = flag.Int("attempts", 500_000, "how many attempts BenchmarkQueries stores")

// population is the events of some tenants, and what became of each delivery.
type population struct {
	name              string
	tenants, webhooks int
	// percent is the number of events for each hundred attempts in all.
	percent float64
	// from and to are ages.
	from, to time.Duration
	attempts int
	state    api.DeliveryStatus
}

const day = 24 * time.Hour

// populations has what makes a list slow: one large tenant, events that match nothing, and an outage that is
// the newest thing in history. One event in ten thousand has a rare type.
var populations = []population{
	{"large", 1, 1, 30, 29 * day, time.Hour, 1, api.DeliveryStatusSucceeded},
	{"usual", 100, 10, 4, 29 * day, time.Hour, 1, api.DeliveryStatusSucceeded},
	{"unmatched", 1, 0, 5, 29 * day, 0, 0, ""},
	{"outage", 1, 1, 0.01, 29 * day, 28 * day, 1, api.DeliveryStatusSucceeded},
	{"outage", 1, 1, 3, 3 * day, time.Hour, 9, api.DeliveryStatusDead},
	{"outage", 1, 1, 3, time.Hour, 0, 1, api.DeliveryStatusPending},
}

// BenchmarkQueries times the lists and look-ups on a large history that has never been analyzed.
func BenchmarkQueries(b *testing.B) {
	r := ht.New(b, databasetest.Pool(b))
	load(b, r)
	ctx, callers := b.Context(), map[string]access.Caller{"all": ht.Admin}
	for _, name := range []string{"large", "usual", "unmatched", "outage"} {
		callers[name] = access.Caller{Role: api.RoleTenant, Tenant: name + "-0"}
	}
	run := func(name string, query func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := query()
				require.NoError(b, err)
			}
		})
	}
	old := time.Now().Add(-15 * day)
	for who, caller := range callers {
		for what, p := range filters(b, r, caller, old) {
			run("deliveries/"+who+"/"+what, func() (any, error) { return r.History.ListDeliveries(ctx, caller, p) })
			if p.Status != nil || p.EventID != nil {
				continue
			}
			letters := api.ListDeadLettersParams{Tenant: api.Optional(caller.Tenant), WebhookID: p.WebhookID, Type: p.Type, Until: p.Until}
			run("dead letters/"+who+"/"+what, func() (any, error) { return r.History.ListDeadLetters(ctx, ht.Admin, letters) })
			if p.WebhookID == nil {
				events := api.ListEventsParams{Type: p.Type, Since: p.Since, Until: p.Until, Order: p.Order}
				run("events/"+who+"/"+what, func() (any, error) { return r.History.ListEvents(ctx, caller, events) })
			}
		}
		feed := api.FollowAttemptsParams{Cursor: new(paging.Cursor(map[string]string{"p": "1"}))}
		run("attempts/"+who, func() (any, error) { return r.History.FollowAttempts(ctx, caller, feed) })
		run("webhooks/"+who, func() (any, error) { return r.Webhooks.List(ctx, caller, api.ListWebhooksParams{}) })
		if d, ok := sample(b, r, caller, old); ok {
			run("event/"+who, func() (any, error) { return r.History.GetEvent(ctx, caller, d.EventID) })
			run("delivery/"+who, func() (any, error) { return r.History.GetDelivery(ctx, caller, d.ID) })
		}
	}
	run("status", func() (any, error) { return status.New(r.Pool, r.Bus).Get(ctx, ht.Admin) })
}

func sample(b *testing.B, r *ht.Rig, caller access.Caller, since time.Time) (api.Delivery, bool) {
	b.Helper()
	list, err := r.History.ListDeliveries(b.Context(), caller, api.ListDeliveriesParams{Since: &since, Order: new(api.SortOrderAsc)})
	require.NoError(b, err)
	if len(list.Data) == 0 {
		return api.Delivery{}, false
	}
	return list.Data[0], true
}

// filters returns each filter alone, with a status, and with a webhook.
func filters(b *testing.B, r *ht.Rig, caller access.Caller, old time.Time) map[string]api.ListDeliveriesParams {
	b.Helper()
	single := map[string]api.ListDeliveriesParams{
		"newest": {}, "oldest": {Order: new(api.SortOrderAsc)}, "since": {Since: &old}, "until": {Until: &old},
		"common type": {Type: new("order.paid")}, "rare type": {Type: new("order.rare")},
		"unknown type": {Type: new("unknown")}, "unwanted type": {Type: new("unwanted")},
	}
	if d, ok := sample(b, r, caller, old); ok {
		single["event"] = api.ListDeliveriesParams{EventID: &d.EventID}
		single["webhook"] = api.ListDeliveriesParams{WebhookID: &d.WebhookID}
		single["webhook, rare type"] = api.ListDeliveriesParams{WebhookID: &d.WebhookID, Type: new("order.rare")}
		single["webhook, until"] = api.ListDeliveriesParams{WebhookID: &d.WebhookID, Until: &old}
	}
	all := map[string]api.ListDeliveriesParams{}
	for name, p := range single {
		all[name] = p
		for _, s := range []api.DeliveryStatus{"pending", "succeeded", "dead", "cancelled"} {
			p.Status = &s
			all[name+", "+string(s)] = p
		}
	}
	return all
}

func load(b *testing.B, r *ht.Rig) {
	b.Helper()
	now := time.Now()
	require.NoError(b, ledger.Write(b.Context(), r.Pool, func(tx pgx.Tx) error {
		var stamps []int64
		for age := time.Duration(0); age <= 30*day; age += day {
			stamps = append(stamps, wire.FirstStamp(now.Add(-age)))
		}
		return ledger.Cover(b.Context(), tx, day, stamps...)
	}))
	for i, p := range populations {
		for n := range p.tenants {
			tenant := r.Tenant(fmt.Sprint(p.name, "-", n))
			for range p.webhooks - r.Count(`webhooks WHERE tenant = $1`, tenant.Tenant) {
				r.Webhook(tenant)
			}
		}
		events := int64(float64(*attempts) * p.percent / 100)
		_, err := r.Pool.Exec(b.Context(), `
			WITH e AS (
				INSERT INTO events
				SELECT (@first::bigint + n * @step::bigint) * 256 + @partition::bigint, gen_random_uuid(), false, @attempts::integer > 0, tenant,
					CASE WHEN n / @tenants::bigint % 10000 = 1 THEN 'order.rare' WHEN @attempts::integer = 0 THEN 'unwanted' ELSE 'order.paid' END,
					ARRAY(SELECT id FROM webhooks w WHERE w.tenant = t.tenant), '', convert_to('{"a":"' || repeat('x', 1000) || '"}', 'UTF8')
				FROM generate_series(0, @events::bigint - 1) n, LATERAL (SELECT @name::text || '-' || n % @tenants) t(tenant)
				RETURNING stamp, tenant, type, webhooks
			), d AS (SELECT stamp, tenant, type, unnest(webhooks) AS webhook_id, nullif(@state, '')::delivery_state AS state FROM e),
			u AS (
				INSERT INTO undelivered (stamp, webhook_id, state, retrying, tenant, test_mode, type)
				SELECT stamp, webhook_id, state, state = 'pending', tenant, false, type FROM d WHERE state <> 'succeeded'
			), o AS (
				INSERT INTO outcomes (stamp, place, run, attempt, state, webhook_id, succeeded, test_mode, tenant, details)
				SELECT stamp, (SELECT place FROM history_position) + row_number() OVER (), 0, attempt,
					CASE WHEN attempt = @attempts::integer THEN state ELSE 'pending' END, webhook_id, state = 'succeeded', false, tenant, @details
				FROM d, generate_series(1, @attempts::integer) attempt RETURNING 1
			) UPDATE history_position SET place = place + (SELECT count(*) FROM o)`, pgx.NamedArgs{
			"first": now.Add(-p.from).UnixMicro(), "step": (p.from - p.to).Microseconds() / events, "partition": i, "events": events,
			"name": p.name, "tenants": p.tenants, "attempts": p.attempts, "state": string(p.state),
			"details": ledger.Encode(&wire.Attempt{Number: 1, StartedMicros: now.UnixMicro(), StatusCode: 200, Response: []byte(`{"ok":true}`)}),
		})
		require.NoError(b, err)
	}
	require.GreaterOrEqual(b, r.Count("outcomes"), *attempts)
}
