package activity

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
)

// Range is how far back a chart looks, and in what steps.
type Range struct {
	Name  string
	Step  time.Duration
	steps int
	grain grain
}

// The ranges.
var (
	Hour  = Range{"1h", time.Minute, 60, byMinute}
	Day   = Range{"24h", time.Hour, 24, byHour}
	Week  = Range{"7d", 3 * time.Hour, 56, byHour}
	Month = Range{"30d", 12 * time.Hour, 60, byHour}
)

// Ranges lists the ranges, the shortest first.
func Ranges() []Range { return []Range{Hour, Day, Week, Month} }

// RangeNamed returns the range of that name, or else the fallback.
func RangeNamed(name string, fallback Range) Range {
	for _, r := range Ranges() {
		if r.Name == name {
			return r
		}
	}
	return fallback
}

// Series has sums for each step of a range. The last step is the one under way.
type Series struct {
	Range
	Start time.Time
	Steps []Sums
}

func (r Range) until(now time.Time) Series {
	return Series{r, now.UTC().Truncate(r.Step).Add(-time.Duration(r.steps-1) * r.Step), make([]Sums, r.steps)}
}

// At returns when a step begins.
func (s Series) At(step int) time.Time { return s.Start.Add(time.Duration(step) * s.Step) }

// Total adds up the steps.
func (s Series) Total() (total Sums) {
	for _, step := range s.Steps {
		total.add(step)
	}
	return total
}

// Latest returns the sums of the step under way and the one before, and how long they cover at a time.
func (s Series) Latest(now time.Time) (Sums, time.Duration) {
	first := len(s.Steps) - 2
	return Series{Steps: s.Steps[first:]}.Total(), now.Sub(s.At(first))
}

// add counts what a clock that runs ahead has dated into the last step.
func (s Series) add(at time.Time, sums Sums) {
	s.Steps[min(int(at.Sub(s.Start)/s.Step), len(s.Steps)-1)].add(sums)
}

// Reader is safe for concurrent use.
type Reader struct{ pool *pgxpool.Pool }

// NewReader returns a Reader.
func NewReader(pool *pgxpool.Pool) *Reader { return &Reader{pool: pool} }

// Webhooks returns a series for each of the webhooks, by id. To have read them is the proof that the caller may.
func (r *Reader) Webhooks(ctx context.Context, span Range, now time.Time, webhooks ...api.Webhook) (map[string]Series, error) {
	series, ids := map[string]Series{}, make([]string, len(webhooks))
	for i, w := range webhooks {
		series[w.ID], ids[i] = span.until(now), w.ID
	}
	rows, _ := r.pool.Query(ctx, `SELECT webhook_id::text, start, 0, succeeded, failed, total_micros, slowest_micros FROM webhook_activity
		WHERE webhook_id = ANY($1::uuid[]) AND minutes = $2 AND start >= $3`, ids, span.grain.minutes, span.until(now).Start)
	return series, fill(series, rows)
}

// Total returns the series of the whole installation.
func (r *Reader) Total(ctx context.Context, caller access.Caller, span Range, now time.Time) (Series, error) {
	if err := caller.MayInspect(); err != nil {
		return Series{}, err
	}
	series := span.until(now)
	rows, _ := r.pool.Query(ctx, `SELECT '', start, events, succeeded, failed, total_micros, slowest_micros FROM total_activity
		WHERE minutes = $1 AND start >= $2`, span.grain.minutes, series.Start)
	return series, fill(map[string]Series{"": series}, rows)
}

func fill(series map[string]Series, rows pgx.Rows) error {
	var id string
	var at time.Time
	var s Sums
	_, err := pgx.ForEachRow(rows, []any{&id, &at, &s.Events, &s.Succeeded, &s.Failed, &s.TotalMicros, &s.SlowestMicros}, func() error {
		series[id].add(at, s)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the sums for charts: %w", err)
	}
	return nil
}
