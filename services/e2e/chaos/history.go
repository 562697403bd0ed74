package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	succeeded = "succeeded"
	cancelled = "cancelled"

	eventNumber = `(convert_from(data, 'UTF8')::json->>'number')::int`
)

// history is what PostgreSQL has recorded. It is read there because the API would take hours.
type history struct {
	events map[int]bool
	states map[delivery]string
}

// judge waits until the system is at rest, and prints the verdict.
func (c *chaos) judge(ctx context.Context, injected int) error {
	conn, err := pgx.Connect(ctx, c.Postgres.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := awaitRest(ctx, conn); err != nil {
		return err
	}
	h, err := readHistory(ctx, conn, c.record.webhooks)
	if err != nil {
		return err
	}
	f := c.record.check(h)
	if err := checkAttempts(ctx, conn, f); err != nil {
		return err
	}

	deliveries, duplicates := c.record.counts()
	fmt.Printf("\n%d faults, %d events, %d webhooks, %d deliveries, %d duplicates (%.2f%%)\n\nLongest until deliveries flowed again:\n",
		injected, c.record.acknowledged(), len(c.record.webhooks), deliveries, duplicates, 100*float64(duplicates)/float64(deliveries))
	for _, kind := range slices.Sorted(maps.Keys(c.worst)) {
		fmt.Printf("  %-28s %4.1f s\n", kind, c.worst[kind].Seconds())
		if c.worst[kind] > c.maxOutage {
			f.add("deliveries stopped for too long", "%s: %v", kind, c.worst[kind])
		}
	}
	var errs []error
	for promise, cases := range f {
		errs = append(errs, fmt.Errorf("%s: %d, such as %q", promise, len(cases), cases[:min(len(cases), 5)]))
	}
	if errs == nil {
		fmt.Println("\nNone lost, none sent to a wrong or deleted webhook, none out of order, no retry early, history complete.")
	}
	return errors.Join(errs...)
}

// awaitRest waits until no outcome has been recorded for longer than a retry or a failover takes.
func awaitRest(ctx context.Context, conn *pgx.Conn) error {
	for last, quietSince := -1, time.Now(); time.Since(quietSince) < 10*time.Second; {
		var place int
		if err := errors.Join(
			conn.QueryRow(ctx, "SELECT place FROM history_position").Scan(&place),
			health.Sleep(ctx, time.Second/2),
		); err != nil {
			return err
		}
		if place != last {
			last, quietSince = place, time.Now()
		}
	}
	return nil
}

func readHistory(ctx context.Context, conn *pgx.Conn, webhooks []*webhook) (history, error) {
	h, numbers := history{events: map[int]bool{}, states: map[delivery]string{}}, map[string]int{}
	for number, w := range webhooks {
		numbers[w.id] = number
	}
	var (
		event            int
		webhookID, state string
	)
	rows, _ := conn.Query(ctx, `
		WITH numbered AS MATERIALIZED (SELECT stamp, `+eventNumber+` AS number FROM events WHERE type = 'chaos')
		SELECT number, coalesce(webhook_id::text, ''), coalesce(max(state)::text, '')
		FROM numbered LEFT JOIN outcomes USING (stamp) GROUP BY number, webhook_id`) // ForEachRow has the error.
	_, err := pgx.ForEachRow(rows, []any{&event, &webhookID, &state}, func() error {
		if h.events[event] = true; webhookID != "" {
			h.states[delivery{event, numbers[webhookID]}] = state
		}
		return nil
	})
	return h, err
}

// checkAttempts goes by history, since to a receiver an attempt that a crash repeats looks like an early retry.
func checkAttempts(ctx context.Context, conn *pgx.Conn, f findings) error {
	var (
		id struct {
			stamp   int64
			webhook string
		}
		details [][]byte
	)
	rows, _ := conn.Query(ctx, `
		SELECT stamp, webhook_id::text, array_agg(details ORDER BY attempt) FROM outcomes WHERE attempt > 0
		GROUP BY stamp, webhook_id HAVING NOT bool_and(succeeded) OR max(attempt) > 1`) // ForEachRow has the error.
	_, err := pgx.ForEachRow(rows, []any{&id.stamp, &id.webhook, &details}, func() error {
		// firstEnd is the earliest end of each attempt, by its number.
		firstEnd := map[int32]int64{}
		for _, encoded := range details {
			var a wire.Attempt
			if err := proto.Unmarshal(encoded, &a); err != nil {
				return err
			}
			if end := a.GetStartedMicros() + a.GetDurationMicros(); firstEnd[a.GetNumber()] == 0 || end < firstEnd[a.GetNumber()] {
				firstEnd[a.GetNumber()] = end
			}
			name := wire.DeliveryID(id.stamp, id.webhook)
			if before := firstEnd[a.GetNumber()-1]; a.GetNumber() > 1 && (before == 0 || a.GetStartedMicros() < before+retryWait.Microseconds()) {
				f.add("a retry was early", "attempt %d of %s", a.GetNumber(), name)
			}
			if a.GetErrorKind() != "" && a.GetStatusCode() != http.StatusServiceUnavailable {
				f.add("a fault of ours used up an attempt", "%s: %s", name, a.GetError())
			}
		}
		return nil
	})
	return err
}
