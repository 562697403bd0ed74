package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// Reconcile makes undelivered agree with the outcomes of distinct deliveries that are not in unattempted.
// Those that have just died are queued for a notice, unless they are notices themselves, and those
// that were replayed make room for the next.
func Reconcile(ctx context.Context, tx pgx.Tx, keys []Key) error {
	if len(keys) == 0 {
		return nil
	}
	if err := Analyze(ctx, tx); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		WITH standing AS (
			SELECT k.stamp, k.webhook_id, coalesce(o.state, 'pending') AS state,
				coalesce(o.state = 'pending' AND o.attempt > 0, false) AS retrying
			FROM `+Keyed+` LEFT JOIN deciding_outcome(k.stamp, k.webhook_id) o ON true
		), changed AS (
			SELECT s.*, u.state AS former FROM standing s LEFT JOIN LATERAL (
				SELECT state, retrying FROM undelivered WHERE webhook_id = s.webhook_id AND stamp = s.stamp LIMIT 1
			) u ON true
			WHERE (s.state, s.retrying) IS DISTINCT FROM (u.state, u.retrying)
		), removed AS (
			DELETE FROM undelivered u USING changed c
			WHERE c.former <> c.state AND (u.webhook_id, u.stamp, u.state) = (c.webhook_id, c.stamp, c.former)
		), settled AS (
			UPDATE replayed_deliveries r SET settled_at = now() FROM changed c
			WHERE c.former = 'pending' AND (r.webhook_id, r.stamp) = (c.webhook_id, c.stamp) AND r.settled_at IS NULL
		), added AS (
			INSERT INTO undelivered (stamp, webhook_id, state, retrying, tenant, test_mode, type)
			SELECT c.stamp, c.webhook_id, c.state, c.retrying, e.tenant, e.test_mode, e.type
			FROM changed c, event_at(c.stamp) e WHERE c.state <> 'succeeded'
			ON CONFLICT (webhook_id, stamp, state) DO UPDATE SET retrying = excluded.retrying
			RETURNING stamp, webhook_id, state, type
		)
		INSERT INTO dead_to_announce (stamp, webhook_id)
		SELECT stamp, webhook_id FROM added WHERE state = 'dead' AND NOT starts_with(type, $3)`,
		Args(keys, event.ReservedPrefix)...)
	if err != nil {
		return fmt.Errorf("update the state of deliveries: %w", err)
	}
	return nil
}

// Cancel ends pending deliveries as cancelled.
func Cancel(ctx context.Context, tx pgx.Tx, keys []Key) error {
	return mark(ctx, tx, keys, api.DeliveryStatusCancelled, &wire.Attempt{})
}

// Lose ends pending deliveries as dead, for a cause that is no attempt.
func Lose(ctx context.Context, tx pgx.Tx, keys []Key, cause string) error {
	return mark(ctx, tx, keys, api.DeliveryStatusDead, &wire.Attempt{ErrorKind: "lost", Error: cause})
}

// Restart makes deliveries that have ended pending again, in a new run.
func Restart(ctx context.Context, tx pgx.Tx, keys []Key) error {
	return mark(ctx, tx, keys, api.DeliveryStatusPending, &wire.Attempt{})
}

// mark appends an outcome that has no attempt to each delivery.
func mark(ctx context.Context, tx pgx.Tx, keys []Key, state api.DeliveryStatus, details *wire.Attempt) error {
	if len(keys) == 0 {
		return nil
	}
	if _, err := promote(ctx, tx, `SELECT k.stamp FROM `+Keyed, Args(keys)...); err != nil {
		return err
	}
	details.StartedMicros = time.Now().UnixMicro()
	_, err := tx.Exec(ctx, `
		INSERT INTO outcomes (stamp, webhook_id, run, attempt, state, succeeded, tenant, test_mode, details)
		SELECT k.stamp, k.webhook_id, coalesce(o.run, 0) + ($3::delivery_state = 'pending')::integer, 0, $3, false,
			e.tenant, e.test_mode, $4
		FROM `+Keyed+` CROSS JOIN event_at(k.stamp) e LEFT JOIN deciding_outcome(k.stamp, k.webhook_id) o ON true`,
		Args(keys, string(state), Encode(details))...)
	if err != nil {
		return fmt.Errorf("mark deliveries as %s: %w", state, err)
	}
	return Reconcile(ctx, tx, keys)
}

// PromoteStale moves a chunk of the deliveries that have been unattempted for a time into undelivered.
// That has the indexes which a long backlog needs, and unattempted stays small enough to do without.
func PromoteStale(ctx context.Context, tx pgx.Tx, after time.Duration) (more bool, err error) {
	moved, err := promote(ctx, tx, `
		SELECT stamp FROM (
			SELECT stamp, recorded_at, sum(cardinality(webhooks)) OVER (ORDER BY stamp) - cardinality(webhooks) AS before
			FROM unattempted ORDER BY stamp LIMIT $1
		) oldest WHERE before < $1 AND recorded_at <= now() - $2::interval`, Chunk, after)
	return moved >= Chunk, err
}

func promote(ctx context.Context, tx pgx.Tx, stamps string, args ...any) (deliveries int64, err error) {
	tag, err := tx.Exec(ctx, `
		WITH moved AS (DELETE FROM unattempted WHERE stamp = ANY(ARRAY(`+stamps+`)) RETURNING *)
		INSERT INTO undelivered (stamp, webhook_id, state, tenant, test_mode, type)
		SELECT stamp, unnest(webhooks), 'pending', tenant, test_mode, type FROM moved`, args...)
	if err != nil {
		return 0, fmt.Errorf("index unattempted deliveries: %w", err)
	}
	return tag.RowsAffected(), nil
}
