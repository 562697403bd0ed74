// Package activity keeps the sums that charts are drawn from, so that no page counts the rows of history.
//
// Sums are gathered in memory and stored now and then, apart from history's own transactions.
// A crash loses those of the last moments: charts may then fall short, and history does not.
package activity

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

const (
	// After a flush, the meter rests this many times as long as that took, within bounds.
	// Its share of the database thus stays small however many webhooks are busy.
	restFactor = 200
	minRest    = time.Second
	maxRest    = 30 * time.Second

	lastFlushTimeout = 2 * time.Second
	microsPerMinute  = int64(time.Minute / time.Microsecond)
)

// Sums is what happened in some span of time.
type Sums struct {
	// Events is counted only for the whole installation.
	Events                     int64
	Succeeded, Failed          int64
	TotalMicros, SlowestMicros int64
}

// Attempts is how many attempts were made.
func (s Sums) Attempts() int64 { return s.Succeeded + s.Failed }

// Mean is how long an attempt took on average.
func (s Sums) Mean() time.Duration {
	return time.Duration(s.TotalMicros/max(s.Attempts(), 1)) * time.Microsecond
}

// Slowest is how long the longest attempt took.
func (s Sums) Slowest() time.Duration { return time.Duration(s.SlowestMicros) * time.Microsecond }

func (s *Sums) add(more Sums) {
	s.Events += more.Events
	s.Succeeded += more.Succeeded
	s.Failed += more.Failed
	s.TotalMicros += more.TotalMicros
	s.SlowestMicros = max(s.SlowestMicros, more.SlowestMicros)
}

// cell is a minute of one webhook. Events are counted under the nil UUID, which no webhook has.
type cell struct {
	webhook [16]byte
	minute  int64
}

// Meter counts what history has recorded. The zero value is ready, and safe for concurrent use.
type Meter struct {
	mu    sync.Mutex
	cells map[cell]*Sums
}

// Event counts an event by its stamp.
func (m *Meter) Event(stamp int64) {
	m.add(cell{minute: wire.StampTime(stamp).UnixMicro() / microsPerMinute}, Sums{Events: 1})
}

// Attempt counts an attempt by its start. A nil one is not counted.
func (m *Meter) Attempt(webhook [16]byte, a *wire.Attempt) {
	if a.GetNumber() == 0 {
		return
	}
	sums := Sums{Succeeded: 1, TotalMicros: a.GetDurationMicros(), SlowestMicros: a.GetDurationMicros()}
	if a.GetErrorKind() != "" {
		sums.Succeeded, sums.Failed = 0, 1
	}
	m.add(cell{webhook, max(a.GetStartedMicros(), 0) / microsPerMinute}, sums)
}

func (m *Meter) add(c cell, more Sums) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sums := m.cells[c]
	if sums == nil {
		if m.cells == nil {
			m.cells = map[cell]*Sums{}
		}
		sums = &Sums{}
		m.cells[c] = sums
	}
	sums.add(more)
}

// Run stores the sums until ctx ends, and once more then.
func (m *Meter) Run(ctx context.Context, pool *pgxpool.Pool, monitor *health.Monitor) {
	const task = "store the sums for charts"
	monitor.Every(ctx, task, minRest, func(ctx context.Context) error {
		began := time.Now()
		if err := m.Flush(ctx, pool); err != nil {
			return err
		}
		monitor.Report(task, nil) // Readiness must not wait for the rest.
		return health.Sleep(ctx, min(restFactor*time.Since(began), maxRest))
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastFlushTimeout)
	defer cancel()
	_ = m.Flush(ctx, pool) // If it fails, the loss is that of a crash.
}

// Flush adds what has been counted to the database. What it cannot store stays for the next time.
func (m *Meter) Flush(ctx context.Context, pool *pgxpool.Pool) error {
	m.mu.Lock()
	cells := m.cells
	m.cells = nil
	m.mu.Unlock()
	if len(cells) == 0 {
		return nil
	}
	err := store(ctx, pool, cells)
	if err == nil {
		return nil
	}
	for c, sums := range cells {
		m.add(c, *sums)
	}
	if ledger.Busy(err) || database.Dangling(err) {
		return nil // A tenant is being erased.
	}
	return fmt.Errorf("store the sums for charts: %w", err)
}

// begin makes a flush give way to an erasure before the two can deadlock.
const begin = `BEGIN; SET LOCAL lock_timeout = '200ms'; SET LOCAL synchronous_commit = off; SET LOCAL jit = off`

const addToSums = `succeeded = a.succeeded + excluded.succeeded, failed = a.failed + excluded.failed,
	total_micros = a.total_micros + excluded.total_micros, slowest_micros = greatest(a.slowest_micros, excluded.slowest_micros)`

func store(ctx context.Context, pool *pgxpool.Pool, cells map[cell]*Sums) error {
	var webhooks []pgtype.UUID
	var minutes, events, succeeded, failed, total, slowest []int64
	for c, s := range cells {
		webhooks, minutes = append(webhooks, pgtype.UUID{Bytes: c.webhook, Valid: true}), append(minutes, c.minute)
		events, succeeded, failed = append(events, s.Events), append(succeeded, s.Succeeded), append(failed, s.Failed)
		total, slowest = append(total, s.TotalMicros), append(slowest, s.SlowestMicros)
	}
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			WITH counted AS (
				SELECT c.*, minutes, to_timestamp(minute / minutes * minutes * 60) AS start
				FROM unnest($1::uuid[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[])
					c(webhook_id, minute, events, succeeded, failed, total, slowest), unnest($8::integer[]) minutes
			), whole AS (
				INSERT INTO total_activity AS a
				SELECT minutes, start, sum(events), sum(succeeded), sum(failed), sum(total), max(slowest) FROM counted GROUP BY 1, 2
				ON CONFLICT (minutes, start) DO UPDATE SET events = a.events + excluded.events, `+addToSums+`
			)
			INSERT INTO webhook_activity AS a
			SELECT webhook_id, minutes, start, sum(succeeded), sum(failed), sum(total), max(slowest) FROM counted
			WHERE EXISTS (SELECT FROM webhooks w WHERE w.id = webhook_id) GROUP BY 1, 2, 3
			ON CONFLICT (webhook_id, minutes, start) DO UPDATE SET `+addToSums,
			webhooks, minutes, events, succeeded, failed, total, slowest, []int{byMinute.minutes, byHour.minutes})
		return err
	})
}
