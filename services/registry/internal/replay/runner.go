package replay

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

const (
	// Passes follow each other closely for a while after one has made progress.
	busyInterval = 50 * time.Millisecond
	idleInterval = 500 * time.Millisecond
	busyFor      = time.Second

	// lookAhead is a little more than it takes to learn of an attempt and send the next delivery.
	// A webhook is given as many as it took in that time, so a live event waits behind no more than that.
	lookAhead = 500 * time.Millisecond
	// burst is the most that a webhook is given at once, since a live event may arrive just behind.
	burst        = 128
	partsPerPass = 50
)

// Tenants says whether fan-out would take a tenant's events.
type Tenants interface {
	Usable(ctx context.Context, id string) error
}

// Schemas says whether fan-out would take an event's data.
type Schemas interface {
	CheckSchema(e *wire.Event) error
}

// Runner carries replays out.
type Runner struct {
	Pool    *pgxpool.Pool
	Bus     *bus.Bus
	Monitor *health.Monitor
	Tenants Tenants
	Schemas Schemas
}

// Run works until ctx ends. One registry at a time should, or deliveries may be sent twice.
func (r *Runner) Run(ctx context.Context) {
	const task = "replay"
	var lastProgress time.Time
	r.Monitor.Every(ctx, task, idleInterval, func(ctx context.Context) error {
		for {
			progress, err := r.Pass(ctx)
			if progress {
				lastProgress = time.Now()
			}
			if err != nil || time.Since(lastProgress) > busyFor {
				return err
			}
			r.Monitor.Report(task, nil)
			if err := health.Sleep(ctx, busyInterval); err != nil {
				return err
			}
		}
	})
}

// Pass takes every job one step further, and publishes what is queued.
func (r *Runner) Pass(ctx context.Context) (progress bool, err error) {
	var deliveries, messages, queued bool
	err = r.Pool.QueryRow(ctx, `SELECT
		EXISTS (SELECT FROM replay_parts WHERE webhook_id <> $1) OR EXISTS (SELECT FROM replayed_deliveries WHERE settled_at IS NOT NULL),
		EXISTS (SELECT FROM replay_parts WHERE webhook_id = $1),
		EXISTS (SELECT FROM replayed_deliveries WHERE NOT published AND settled_at IS NULL)`, uuid.Nil).Scan(&deliveries, &messages, &queued)
	if err != nil {
		return false, fmt.Errorf("look for replays: %w", err)
	}
	if deliveries {
		err := ledger.Write(ctx, r.Pool, func(tx pgx.Tx) (err error) {
			progress, err = advance(ctx, tx)
			return err
		})
		if err != nil {
			return false, err
		}
	}
	for more := progress || queued; more; {
		if more, err = r.publish(ctx); err != nil {
			return false, err
		}
	}
	if messages {
		sent, err := r.republish(ctx)
		return progress || sent, err
	}
	return progress, nil
}

// part is what is left of a job for one webhook.
type part struct {
	Job         uuid.UUID
	Webhook     uuid.UUID
	First, Last int64
	Filter      ledger.Filter
}

const partColumns = `p.replay_id, p.webhook_id, p.first_stamp, p.last_stamp, (SELECT filter FROM replays WHERE id = p.replay_id)`

// advance restarts the next deliveries of the parts whose webhooks have room, and ends those whose webhooks are off or gone.
func advance(ctx context.Context, tx pgx.Tx) (progress bool, err error) {
	if _, err := tx.Exec(ctx, `DELETE FROM replayed_deliveries WHERE settled_at < now() - $1::interval`, lookAhead); err != nil {
		return false, fmt.Errorf("forget replayed deliveries: %w", err)
	}
	// Until it has answered, a webhook is given a part of its limits only, and live events have the rest.
	parts, err := ledger.Collect[struct {
		part
		Room *int
	}](ctx, tx, `
		SELECT `+partColumns+`, w.room FROM replay_parts p LEFT JOIN LATERAL (
			SELECT CASE WHEN paused THEN 0 ELSE
				greatest(1, least(max_concurrency / 2, nullif(max_per_second, 0) / 4))::integer +
				(SELECT count(settled_at) - count(*) FILTER (WHERE settled_at IS NULL) FROM replayed_deliveries WHERE webhook_id = id)
			END AS room FROM webhooks WHERE id = p.webhook_id AND enabled LIMIT 1
		) w ON true
		WHERE p.webhook_id <> $1 AND coalesce(w.room > 0, true) ORDER BY p.visited_at LIMIT $2`, uuid.Nil, partsPerPass)
	if err != nil {
		return false, fmt.Errorf("choose what to replay: %w", err)
	}
	budget, fed := ledger.Chunk, map[uuid.UUID]bool{}
	for _, p := range parts {
		if budget == 0 || fed[p.Webhook] {
			continue
		}
		var keys []ledger.Key
		done := true
		if p.Room != nil {
			limit := min(*p.Room, burst, budget)
			keys, err = ledger.Find(ctx, tx, p.Filter.For(p.Webhook, p.First, p.Last), ledger.Window{Ascending: true, Limit: limit})
			if err != nil {
				return false, err
			}
			if err := restart(ctx, tx, keys); err != nil {
				return false, err
			}
			done, budget, fed[p.Webhook] = len(keys) < limit, budget-len(keys), true
		}
		if err := p.record(ctx, tx, keys, len(keys), done); err != nil {
			return false, err
		}
	}
	return len(parts) > 0, nil
}

// record moves a part beyond some keys, of which some were replayed. What a part leaves when it is done was skipped.
func (p part) record(ctx context.Context, tx pgx.Tx, keys []ledger.Key, replayed int, done bool) error {
	if len(keys) > 0 {
		p.First = keys[len(keys)-1].Stamp + 1
	}
	var writes pgx.Batch
	writes.Queue(`UPDATE replays SET replayed = replayed + $2, skipped = skipped + $3 WHERE id = $1`, p.Job, replayed, len(keys)-replayed)
	writes.Queue(`UPDATE replay_parts SET first_stamp = $3, remaining = greatest(remaining - $4, 0), visited_at = now()
		WHERE replay_id = $1 AND webhook_id = $2`, p.Job, p.Webhook, p.First, len(keys))
	if done || p.First > p.Last {
		writes.Queue(`WITH ended AS (DELETE FROM replay_parts WHERE replay_id = $1 AND webhook_id = $2 RETURNING remaining)
			UPDATE replays SET skipped = skipped + remaining FROM ended WHERE id = $1`, p.Job, p.Webhook)
	}
	if err := tx.SendBatch(ctx, &writes).Close(); err != nil {
		return fmt.Errorf("store the progress of a replay: %w", err)
	}
	return finishIfDone(ctx, tx, p.Job)
}
