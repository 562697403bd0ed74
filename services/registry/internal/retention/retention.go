// Package retention removes history: what has expired, by whole partitions, and what belongs to a deleted tenant.
package retention

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// Cleaner makes passes over history. It is safe for concurrent use.
type Cleaner struct {
	Pool *pgxpool.Pool
	Bus  *bus.Bus
	Log  *slog.Logger
	// Retention is how long after its acceptance an event is kept, at least.
	Retention time.Duration
}

// Interval is how often [Cleaner.Expire] is worth calling.
func (c *Cleaner) Interval() time.Duration {
	return min(ledger.PartitionWidth(c.Retention), time.Minute)
}

// Expire removes what is past retention at a time, but for what pending deliveries need, and creates the next partition.
func (c *Cleaner) Expire(ctx context.Context, now time.Time) error {
	err := c.expire(ctx, now)
	if ledger.Busy(err) {
		c.Log.Warn("retention waits for a long reader of history, such as a backup")
		return nil
	}
	return err
}

func (c *Cleaner) expire(ctx context.Context, now time.Time) error {
	width, cutoff := ledger.PartitionWidth(c.Retention), wire.FirstStamp(now.Add(-c.Retention))
	var partitions []ledger.Partition
	err := ledger.Write(ctx, c.Pool, func(tx pgx.Tx) (err error) {
		if err := ledger.Cover(ctx, tx, width, wire.FirstStamp(now), wire.FirstStamp(now.Add(width))); err != nil {
			return err
		}
		partitions, err = ledger.Partitions(ctx, tx)
		return err
	})
	if err != nil {
		return err
	}
	var shrunk bool
	for _, p := range partitions {
		if p.End > cutoff {
			break
		}
		if err := c.purge(ctx, "undelivered", "webhook_id, stamp, state", ended, p.First, p.End); err != nil {
			return err
		}
		err := ledger.Write(ctx, c.Pool, func(tx pgx.Tx) error {
			changed, err := shrink(ctx, tx, p)
			shrunk = shrunk || changed
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := c.purge(ctx, "unreadable_messages", "stamp", "stamp < $1", cutoff); err != nil {
		return err
	}
	if err := c.purge(ctx, "replays", "id", "finished_at < $1", now.Add(-max(c.Retention, time.Hour))); err != nil || !shrunk {
		return err
	}
	return c.expireUnindexed(ctx, cutoff)
}

// expireUnindexed reads small tables in full, so it is done only when a partition has gone.
func (c *Cleaner) expireUnindexed(ctx context.Context, cutoff int64) error {
	if err := c.purge(ctx, "erasures", "tenant", "swept AND stamp < $1", cutoff); err != nil {
		return err
	}
	if err := c.purge(ctx, "webhooks", "id", forgotten, cutoff, wire.StampTime(cutoff)); err != nil {
		return err
	}
	return c.purge(ctx, "rule_versions", "tenant, webhook_id, stamp", obsolete, cutoff)
}

// forgotten is the condition that a webhook was deleted before the cutoff, as a stamp $1 and a time $2, and that history
// has nothing of it. Once the deletion is recorded and has cancelled what was pending, each of its deliveries has an outcome.
const forgotten = `deleted AND updated_at < $2 AND (SELECT deleted FROM rule_at(t.tenant, t.id, $1))
	AND NOT EXISTS (SELECT FROM deleted_webhooks WHERE webhook_id = t.id)
	AND NOT EXISTS (SELECT FROM outcomes WHERE webhook_id = t.id)`

// obsolete is the condition that a version of a rule is from before the cutoff $1, and that either
// another replaced it before the oldest event, or its webhook is forgotten.
const obsolete = `stamp < $1 AND (
	stamp < (SELECT stamp FROM rule_at(t.tenant, t.webhook_id, (SELECT least($1, min(stamp)) FROM events)))
	OR (SELECT tenant FROM webhooks WHERE id = t.webhook_id) IS DISTINCT FROM t.tenant)`

// purge deletes the rows of a table t that meet a condition, a chunk at a time.
func (c *Cleaner) purge(ctx context.Context, table, key, condition string, args ...any) error {
	statement := fmt.Sprintf(`DELETE FROM %[1]s WHERE (%[2]s) IN (SELECT %[2]s FROM %[1]s t WHERE %[3]s LIMIT %[4]d)`,
		table, key, condition, ledger.Chunk)
	return ledger.Drain(ctx, c.Pool, func(ctx context.Context, tx pgx.Tx) (more bool, err error) {
		tag, err := tx.Exec(ctx, statement, args...)
		if err != nil {
			return false, fmt.Errorf("delete from %s: %w", table, err)
		}
		return tag.RowsAffected() == ledger.Chunk, nil
	})
}
