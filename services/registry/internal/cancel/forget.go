package cancel

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

const (
	webhooksPerPass = 100
	// longestWait is well beyond that of any retry.
	longestWait = 48 * time.Hour
)

type carried struct {
	Webhook uuid.UUID
	Version int64
	Filter  ledger.Filter
	First   int64
	Created time.Time
}

// Forget makes one pass over the oldest cancellation of some webhooks, and drops those that have done their work.
func (s *Service) Forget(ctx context.Context) error {
	// What a paused webhook has parked may outlast the history that would tell of it.
	rows, _ := s.Pool.Query(ctx, `
		SELECT webhook_id, version, filter, first_stamp, created_at
		FROM (SELECT DISTINCT ON (webhook_id) * FROM cancellations ORDER BY webhook_id, version) c
		WHERE NOT coalesce((SELECT paused AND NOT deleted FROM webhooks WHERE id = c.webhook_id), false)
		ORDER BY visited_at LIMIT $1`, webhooksPerPass)
	oldest, err := pgx.CollectRows(rows, pgx.RowToStructByPos[carried])
	if err != nil {
		return fmt.Errorf("list cancellations: %w", err)
	}
	for _, c := range oldest {
		if err := s.review(ctx, c); err != nil {
			return fmt.Errorf("review a cancellation of webhook %s: %w", c.Webhook, err)
		}
	}
	return nil
}

func (s *Service) review(ctx context.Context, c carried) error {
	var unmet *int64
	err := ledger.Read(ctx, s.Pool, func(tx pgx.Tx) (err error) {
		unmet, err = firstUnmet(ctx, tx, c)
		return err
	})
	if err != nil {
		return err
	}
	if unmet != nil {
		_, err := s.Pool.Exec(ctx, `UPDATE cancellations SET first_stamp = greatest(first_stamp, $3), visited_at = now()
			WHERE webhook_id = $1 AND version = $2`, c.Webhook, c.Version, *unmet)
		return err
	}
	if err := s.Webhooks.ForgetCancellations(ctx, c.Webhook, c.Version); err != nil {
		return err
	}
	_, err = s.Pool.Exec(ctx, `DELETE FROM cancellations WHERE webhook_id = $1 AND version = $2`, c.Webhook, c.Version)
	return err
}

// firstUnmet returns a stamp before which dispatchers have ended all of the deliveries, or nil if they have ended all.
func firstUnmet(ctx context.Context, tx pgx.Tx, c carried) (*int64, error) {
	pending, err := ledger.FindPending(ctx, tx, c.Filter, 1)
	if err != nil || len(pending) > 0 {
		return &c.First, err
	}
	// Cancelled deliveries may expire from history while their retries still wait.
	var expired bool
	err = tx.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM event_at($1))`, c.First).Scan(&expired)
	if err != nil || expired && c.First <= c.Filter.Last && time.Since(c.Created) < longestWait {
		return &c.First, err
	}
	// The registry's own mark has details and no attempt. A dispatcher reports both or neither.
	var unmet *int64
	err = tx.QueryRow(ctx, `SELECT (
		SELECT stamp FROM outcomes mark
		WHERE webhook_id = $1 AND NOT succeeded AND stamp BETWEEN $2 AND $3 AND state = 'cancelled' AND attempt = 0 AND details IS NOT NULL
		AND NOT EXISTS (
			SELECT FROM outcomes_of(mark.stamp, $1) WHERE run = mark.run AND state <> 'pending' AND (attempt > 0 OR details IS NULL)
		) ORDER BY stamp LIMIT 1)`, c.Webhook, c.First, c.Filter.Last).Scan(&unmet)
	return unmet, err
}
