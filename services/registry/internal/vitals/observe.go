package vitals

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// Observations is what some attempts say of their webhooks.
type Observations map[uuid.UUID]observation

type observation struct {
	// success and failure are the last of their kind to end.
	success, failure *wire.Attempt
	failedStamp      int64
	gone             *wire.Attempt
}

// Add takes in an attempt for the event with a stamp. A nil attempt says nothing.
func (o Observations) Add(webhook uuid.UUID, stamp int64, attempt *wire.Attempt) {
	if attempt == nil {
		return
	}
	seen := o[webhook]
	switch {
	case attempt.GetErrorKind() == "" && endMicros(attempt) >= endMicros(seen.success):
		seen.success = attempt
	case attempt.GetErrorKind() != "" && endMicros(attempt) >= endMicros(seen.failure):
		seen.failure, seen.failedStamp = attempt, stamp
	}
	if attempt.GetStatusCode() == http.StatusGone && endMicros(attempt) >= endMicros(seen.gone) {
		seen.gone = attempt
	}
	o[webhook] = seen
}

func endMicros(a *wire.Attempt) int64 { return a.GetStartedMicros() + a.GetDurationMicros() }

// Store brings the webhooks' health up to date. A healthy webhook that succeeds costs no write.
func (o Observations) Store(ctx context.Context, tx pgx.Tx) error {
	if err := o.storeSuccesses(ctx, tx); err != nil {
		return fmt.Errorf("mark webhooks as healthy: %w", err)
	}
	if err := o.storeFailures(ctx, tx); err != nil {
		return fmt.Errorf("mark webhooks as failing: %w", err)
	}
	return nil
}

// storeSuccesses ends spells of failure, also where a new one follows.
func (o Observations) storeSuccesses(ctx context.Context, tx pgx.Tx) error {
	var ids []pgtype.UUID
	var times []time.Time
	for id, seen := range o {
		if seen.success != nil {
			ids, times = append(ids, pgtype.UUID{Bytes: id, Valid: true}), append(times, time.UnixMicro(endMicros(seen.success)))
		}
	}
	if len(ids) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `UPDATE webhook_health h SET failing = false, since = ($2::timestamptz[])[array_position($1, h.webhook_id)]
		WHERE h.failing AND h.webhook_id = ANY((SELECT $1::uuid[])::uuid[])`, ids, times)
	return err
}

func (o Observations) storeFailures(ctx context.Context, tx pgx.Tx) error {
	var (
		keys     []ledger.Key
		times    []time.Time
		goneAt   []*time.Time
		failures [][]byte
	)
	for id, seen := range o {
		if seen.failure == nil || endMicros(seen.failure) < endMicros(seen.success) {
			continue
		}
		var gone *time.Time
		if seen.gone != nil {
			gone = new(time.UnixMicro(endMicros(seen.gone)))
		}
		keys = append(keys, ledger.Key{Stamp: seen.failedStamp, Webhook: id})
		times, goneAt = append(times, time.UnixMicro(endMicros(seen.failure))), append(goneAt, gone)
		failures = append(failures, ledger.Encode(&wire.Attempt{
			StatusCode: seen.failure.GetStatusCode(), ErrorKind: seen.failure.GetErrorKind(), Error: seen.failure.GetError(),
		}))
	}
	if len(keys) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO webhook_health AS h (webhook_id, failing, since, failed_at, failed_stamp, failure, gone_at)
		SELECT f.id, true, f.at, f.at, f.stamp, f.failure, f.gone_at
		FROM unnest($1::bigint[], $2::uuid[], $3::timestamptz[], $4::bytea[], $5::timestamptz[]) f(stamp, id, at, failure, gone_at),
			LATERAL (SELECT FROM webhooks WHERE id = f.id AND NOT deleted LIMIT 1) w
		ON CONFLICT (webhook_id) DO UPDATE SET failing = true, since = CASE WHEN h.failing THEN h.since ELSE excluded.since END,
			failed_at = excluded.failed_at, failed_stamp = excluded.failed_stamp, failure = excluded.failure,
			gone_at = CASE WHEN h.failing THEN coalesce(excluded.gone_at, h.gone_at) ELSE excluded.gone_at END`,
		ledger.Args(keys, times, failures, goneAt)...)
	return err
}
