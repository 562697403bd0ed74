package historytest

import (
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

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

// Populate stores a month of history straight in the tables, for benchmarks. Its tenants are named
// after the populations, with a number from 0.
func (r *Rig) Populate(attempts int) {
	r.t.Helper()
	now := time.Now()
	require.NoError(r.t, ledger.Write(r.t.Context(), r.Pool, func(tx pgx.Tx) error {
		var stamps []int64
		for age := time.Duration(0); age <= 30*day; age += day {
			stamps = append(stamps, wire.FirstStamp(now.Add(-age)))
		}
		return ledger.Cover(r.t.Context(), tx, day, stamps...)
	}))
	for i, p := range populations {
		for n := range p.tenants {
			tenant := r.Tenant(fmt.Sprint(p.name, "-", n))
			for range p.webhooks - r.Count(`webhooks WHERE tenant = $1`, tenant.Tenant) {
				r.Webhook(tenant)
			}
		}
		events := int64(float64(attempts) * p.percent / 100)
		_, err := r.Pool.Exec(r.t.Context(), `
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
		require.NoError(r.t, err)
	}
	require.GreaterOrEqual(r.t, r.Count("outcomes"), attempts)
}
