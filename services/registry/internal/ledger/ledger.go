// Package ledger keeps the tables of history consistent, and finds deliveries in them.
//
// Events and outcomes are only appended, and a delivery's state follows from its outcomes alone,
// whatever their order and however often they repeat. Each delivery can be found in one of three
// places: unattempted, undelivered, or among the outcomes that succeeded. One transaction at a time
// changes any of this, so no change has to allow for another.
package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Chunk bounds the deliveries that one transaction of a long job changes, since all others wait for it.
const Chunk = 2000

// indexPlans holds the planner to the indexes that the queries are written for. Its statistics are no guide:
// the newest partition and the queues grow a thousandfold between two analyses.
const indexPlans = `SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;
	SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_material = off;
	SET LOCAL enable_memoize = off; SET LOCAL jit = off;
	SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL plan_cache_mode = force_custom_plan`

const (
	lockID = `'history_position'::regclass::oid`
	// evictStalled ends the session that holds the lock while its client says nothing, such as a replica
	// that is frozen. No timeout of PostgreSQL's does so in the middle of a COPY.
	evictStalled = `SELECT pg_terminate_backend(pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid)
		WHERE l.locktype = 'advisory' AND l.granted AND l.objid = ` + lockID + ` AND l.database = a.datid
		AND a.datname = current_database() AND a.wait_event = 'ClientRead' AND a.state_change < now() - interval '5s'`
	lockNotAvailable = "55P03"
)

// Read runs queries on one snapshot.
func Read(ctx context.Context, pool *pgxpool.Pool, read func(pgx.Tx) error) error {
	options := pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; " + indexPlans}
	return pgx.BeginTxFunc(ctx, pool, options, read)
}

// Write runs write in a transaction, once no other is changing history.
func Write(ctx context.Context, pool *pgxpool.Pool, write func(pgx.Tx) error) error {
	// A wait for any lock is shorter than deadlock_timeout, so that a change to the partitions gives way to readers.
	options := pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '700ms'; " + indexPlans}
	for {
		locked := false
		err := pgx.BeginTxFunc(ctx, pool, options, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(`+lockID+`::bigint)`); err != nil {
				return err
			}
			locked = true
			return write(tx)
		})
		if locked || !Busy(err) {
			return err
		}
		if _, err := pool.Exec(ctx, evictStalled); err != nil {
			return fmt.Errorf("end a stalled writer of history: %w", err)
		}
	}
}

// Busy reports whether [Write] gave up waiting for a table or a row that someone else holds.
func Busy(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == lockNotAvailable
}

// Drain calls step, each time in a [Write] of its own, until it has nothing more to do.
func Drain(ctx context.Context, pool *pgxpool.Pool, step func(context.Context, pgx.Tx) (more bool, err error)) error {
	for more := true; more; {
		err := Write(ctx, pool, func(tx pgx.Tx) (err error) {
			more, err = step(ctx, tx)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Analyze must precede a statement that joins keys to undelivered or replayed_deliveries in order to change rows.
// Unlike a look-up, that cannot be written so that the planner has no choice.
func Analyze(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `SELECT analyze_refilled_queues()`); err != nil {
		return fmt.Errorf("analyze the queues: %w", err)
	}
	return nil
}

// Key names a delivery, and is the order of lists.
type Key struct {
	Stamp   int64     `json:"s,string"`
	Webhook uuid.UUID `json:"w"`
}

// Keyed is a FROM item k(stamp, webhook_id, n) of the keys in $1 and $2, numbered in their order. See [Args].
const Keyed = `unnest($1::bigint[], $2::uuid[]) WITH ORDINALITY k(stamp, webhook_id, n)`

// Args returns the arguments of a query that has [Keyed], followed by the rest.
func Args(keys []Key, rest ...any) []any {
	stamps, webhooks := make([]int64, len(keys)), make([]pgtype.UUID, len(keys))
	for i, k := range keys {
		stamps[i], webhooks[i] = k.Stamp, pgtype.UUID{Bytes: k.Webhook, Valid: true}
	}
	return append([]any{stamps, webhooks}, rest...)
}

// Collect runs a query and returns its rows as structs, whose fields are in the order of the columns.
func Collect[Row any](ctx context.Context, tx pgx.Tx, query string, args ...any) ([]Row, error) {
	rows, _ := tx.Query(ctx, query, args...) // The rows carry the error.
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
}

// Column is [Collect] for a query of one column.
func Column[T any](ctx context.Context, tx pgx.Tx, query string, args ...any) ([]T, error) {
	rows, _ := tx.Query(ctx, query, args...) // The rows carry the error.
	return pgx.CollectRows(rows, pgx.RowTo[T])
}
