package retention

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// erased is the condition that a row of tenant $1 is erased.
const erased = `tenant = $1 AND stamp <= (SELECT stamp FROM erasures WHERE tenant = $1)`

// Erase removes the rows of deleted tenants, which are hidden already.
func (c *Cleaner) Erase(ctx context.Context) error {
	for {
		var tenant string
		var version, stamp int64
		err := c.Pool.QueryRow(ctx, `SELECT tenant, version, stamp FROM erasures WHERE NOT swept LIMIT 1`).Scan(&tenant, &version, &stamp)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err == nil {
			err = c.sweep(ctx, tenant)
		}
		if err == nil {
			_, err = c.Pool.Exec(ctx, `UPDATE erasures SET swept = true WHERE tenant = $1 AND version = $2 AND stamp = $3`, tenant, version, stamp)
		}
		if err != nil {
			return fmt.Errorf("erase a deleted tenant's history: %w", err)
		}
	}
}

func (c *Cleaner) sweep(ctx context.Context, tenant string) error {
	if err := c.purge(ctx, "webhook_health", "webhook_id", `(SELECT deleted FROM webhooks WHERE id = t.webhook_id) IS NOT false`); err != nil {
		return err
	}
	for _, testMode := range []bool{false, true} {
		err := ledger.Drain(ctx, c.Pool, func(ctx context.Context, tx pgx.Tx) (bool, error) { return eraseEvents(ctx, tx, tenant, testMode) })
		if err != nil {
			return err
		}
	}
	if err := c.purge(ctx, "unreadable_messages", "stamp", erased, tenant); err != nil {
		return err
	}
	if err := c.purge(ctx, "rule_versions", "tenant, webhook_id, stamp", erased, tenant); err != nil {
		return err
	}
	// The wildcard stands for both kinds of dead letter.
	return c.Bus.Purge(ctx, bus.DeadLetters, bus.DeadLettersPrefix+"*."+tenant)
}

// eraseEvents deletes events with about a chunk of deliveries, and all that refers to them.
func eraseEvents(ctx context.Context, tx pgx.Tx, tenant string, testMode bool) (more bool, err error) {
	if err := ledger.Analyze(ctx, tx); err != nil {
		return false, err
	}
	err = tx.QueryRow(ctx, `
		WITH doomed AS (
			SELECT stamp, webhooks FROM (
				SELECT stamp, webhooks, sum(cardinality(webhooks)) OVER (ORDER BY tenant, stamp) - cardinality(webhooks) AS before
				FROM (
					SELECT tenant, stamp, webhooks FROM events WHERE tenant = ANY(ARRAY[$1::text]) AND test_mode = $2
					AND stamp <= (SELECT stamp FROM erasures WHERE tenant = $1) ORDER BY tenant, stamp LIMIT $3
				) e
			) e WHERE before < $3
		), k AS (SELECT stamp, unnest(webhooks) AS webhook_id FROM doomed),
		s AS (DELETE FROM outcomes t USING k WHERE t.webhook_id = k.webhook_id AND t.succeeded AND t.stamp = k.stamp),
		f AS (DELETE FROM outcomes t USING k WHERE t.webhook_id = k.webhook_id AND NOT t.succeeded AND t.stamp = k.stamp),
		u AS (DELETE FROM undelivered t USING k WHERE t.webhook_id = k.webhook_id AND t.stamp = k.stamp),
		r AS (DELETE FROM replayed_deliveries t USING k WHERE t.webhook_id = k.webhook_id AND t.stamp = k.stamp),
		n AS (DELETE FROM unattempted WHERE stamp = ANY(ARRAY(SELECT stamp FROM doomed))),
		e AS (DELETE FROM events t USING doomed d WHERE t.stamp = d.stamp)
		SELECT EXISTS (SELECT FROM doomed)`, tenant, testMode, ledger.Chunk).Scan(&more)
	return more, err
}
