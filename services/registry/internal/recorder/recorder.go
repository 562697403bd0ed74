// Package recorder copies the deliveries stream into PostgreSQL. Each transaction stores the rows
// together with the position that they reach, so nothing is missed or stored twice.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/activity"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

const (
	// A transaction starts this long after the one before, or when batchBytes have arrived.
	// Most deliveries then meet their outcome before they are stored.
	pace       = 300 * time.Millisecond
	batchBytes = 3 << 20
	// staleAfter is how long a delivery without an outcome is still expected to get one soon.
	staleAfter = time.Minute

	recordTask = "record history"
	lossCause  = "the broker lost its data while this delivery was pending"
)

var errMoved = errors.New("another registry has recorded history meanwhile")

// Config is what a Recorder needs.
type Config struct {
	Pool    *pgxpool.Pool
	Bus     *bus.Bus
	Log     *slog.Logger
	Monitor *health.Monitor
	// Retention decides the width of new partitions.
	Retention time.Duration
	// Adopt creates the tenants that fan-out met first, unless they exist.
	Adopt func(ctx context.Context, tx pgx.Tx, tenants ...string) error
	// Meter counts what has been stored, for charts.
	Meter *activity.Meter
}

type recorder struct {
	Config
	// sequence is the last message that is stored.
	sequence atomic.Uint64
	// newest has, for each partition of the broker, a stamp that no stored event is beyond.
	newest [wire.MaxPartitions]int64
}

// Run records until ctx ends. One registry at a time should; a second wastes effort but does no harm.
func Run(ctx context.Context, cfg Config) {
	r := &recorder{Config: cfg}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	if r.Monitor.Retry(ctx, recordTask, r.resume) != nil {
		return
	}
	background.Go(func() { r.Monitor.Every(ctx, "store history's checkpoint", time.Second, r.checkpoint()) })
	background.Go(func() { r.Monitor.Every(ctx, "tidy pending deliveries", time.Second, r.tidy) })
	for errors.Is(r.follow(ctx), errMoved) {
		r.Log.Warn("history starts again from the stored position", "cause", errMoved)
		if health.Sleep(ctx, time.Second) != nil || r.Monitor.Retry(ctx, recordTask, r.resume) != nil {
			return
		}
	}
}

// resume finds the place to go on from.
func (r *recorder) resume(ctx context.Context) error {
	return ledger.Drain(ctx, r.Pool, func(ctx context.Context, tx pgx.Tx) (more bool, err error) {
		var installation string
		var sequence uint64
		var newest int64
		err = tx.QueryRow(ctx, `SELECT installation, sequence, (SELECT coalesce(max(stamp), 0) FROM events) FROM history_position`).
			Scan(&installation, &sequence, &newest)
		if err != nil {
			return false, fmt.Errorf("read history's position: %w", err)
		}
		// This also fails if it is this registry that has the old broker in mind.
		info, err := r.Bus.Info(ctx, bus.Deliveries)
		if err != nil {
			return false, err
		}
		if installation != r.Bus.Installation() || sequence > info.State.LastSeq {
			return true, r.startOver(ctx, tx)
		}
		r.sequence.Store(sequence)
		for p := range r.newest {
			r.newest[p] = newest
		}
		return false, nil
	})
}

// startOver gives up a chunk of what a lost broker had pending. After the last, it moves to the start of the new one.
func (r *recorder) startOver(ctx context.Context, tx pgx.Tx) error {
	lost, err := ledger.FindPending(ctx, tx, ledger.All(access.System()), ledger.Chunk)
	if err != nil {
		return err
	}
	if len(lost) > 0 {
		r.Log.Warn("the broker lost pending deliveries, which become dead letters", "count", len(lost))
		return ledger.Lose(ctx, tx, lost, lossCause)
	}
	// Neither the deletion of a tenant nor the end of a cancelled delivery is going to be reported now.
	_, err = tx.Exec(ctx, `
		WITH placed AS (
			UPDATE erasures SET stamp = greatest(0, (SELECT max(stamp) FROM events), (SELECT max(stamp) FROM unreadable_messages))
			WHERE stamp = $2
		), met AS (
			UPDATE cancellations SET first_stamp = $2
		) UPDATE history_position SET installation = $1, sequence = 0`, r.Bus.Installation(), ledger.Unplaced)
	return err
}

func (r *recorder) follow(ctx context.Context) error {
	reader := r.Bus.Follow(ctx, bus.Deliveries, r.sequence.Load(), bus.AllMatchedSubjects, bus.OutcomesSubject)
	defer reader.Close()
	for due := time.Now(); ; {
		b, err := r.gather(ctx, reader, due)
		if err != nil {
			return err
		}
		due = time.Now().Add(pace)
		if err := r.Monitor.Retry(ctx, recordTask, func(ctx context.Context) error { return r.record(ctx, b) }); err != nil {
			return err
		}
	}
}

// gather waits for a message, and takes in more until it is time or the batch is full.
func (r *recorder) gather(ctx context.Context, reader *bus.Reader, until time.Time) (*batch, error) {
	msgs, err := reader.Next(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	b := newBatch(r.Log)
	for err == nil {
		for _, msg := range msgs {
			b.add(msg)
		}
		if b.bytes >= batchBytes || ctx.Err() != nil {
			break
		}
		msgs, err = reader.Next(ctx)
	}
	b.sortEvents()
	return b, nil
}

// checkpoint returns the pass that tells the broker what it may trim.
func (r *recorder) checkpoint() func(context.Context) error {
	var stored uint64
	return func(ctx context.Context) error {
		sequence := r.sequence.Load()
		if sequence == stored {
			return nil
		}
		revision, err := r.Bus.Load(ctx, bus.HistoryKey, &wire.Checkpoint{})
		if err != nil {
			return err
		}
		if _, err := r.Bus.Publish(ctx, bus.HistoryKey.Message(&wire.Checkpoint{Sequence: sequence}, revision)); err != nil {
			return err
		}
		stored = sequence
		return nil
	}
}

// tidy does the work on pending deliveries that is too much for the transaction of a batch.
func (r *recorder) tidy(ctx context.Context) error {
	var needed bool
	err := r.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM deleted_webhooks)
		OR coalesce((SELECT recorded_at <= now() - $1::interval FROM unattempted ORDER BY stamp LIMIT 1), false)`,
		staleAfter).Scan(&needed)
	if err != nil || !needed {
		return err
	}
	return ledger.Drain(ctx, r.Pool, func(ctx context.Context, tx pgx.Tx) (bool, error) {
		if more, err := cancelDeleted(ctx, tx); more || err != nil {
			return more, err
		}
		return ledger.PromoteStale(ctx, tx, staleAfter)
	})
}
