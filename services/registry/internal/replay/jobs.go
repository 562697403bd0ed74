package replay

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// start stores a job for what a selection has now, with a part for each webhook.
func (s *Service) start(ctx context.Context, caller access.Caller, filter ledger.Filter, what string,
	selectIn func(pgx.Tx) (ledger.Selection, error),
) (job api.Replay, err error) {
	var spans []ledger.Span
	err = ledger.Read(ctx, s.pool, func(tx pgx.Tx) error {
		selection, err := selectIn(tx)
		if err == nil {
			spans, err = selection.Spans(ctx, tx)
		}
		return err
	})
	if err != nil {
		return job, err
	}
	id, total := uuid.New(), int64(0)
	for _, span := range spans {
		total += span.Count
	}
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO replays (id, tenant, test_mode, filter, status, total) VALUES ($1, $2, $3, $4, $5, $6)`,
			id, caller.Tenant, caller.TestMode, filter, api.ReplayStatusRunning, total)
		if err != nil {
			return fmt.Errorf("store a replay: %w", err)
		}
		_, err = tx.CopyFrom(ctx, pgx.Identifier{"replay_parts"}, []string{"replay_id", "webhook_id", "first_stamp", "last_stamp", "remaining"},
			pgx.CopyFromSlice(len(spans), func(i int) ([]any, error) {
				return []any{[16]byte(id), [16]byte(spans[i].Webhook), spans[i].First, spans[i].Last, spans[i].Count}, nil
			}))
		if err != nil {
			return fmt.Errorf("store the parts of a replay: %w", err)
		}
		if err := finishIfDone(ctx, tx, id); err != nil {
			return err
		}
		if job, err = get(ctx, tx, caller, id.String()); err != nil {
			return err
		}
		entry := audit.Entry{Action: "replay.started", Target: job.ID, Tenant: filter.Tenant, Detail: fmt.Sprintf("%s: %d matched", what, total)}
		if err := audit.Record(ctx, tx, caller, entry); err != nil {
			return err
		}
		return idempotency.Record(ctx, tx, http.StatusAccepted, job)
	})
	return job, err
}

func finishIfDone(ctx context.Context, tx pgx.Tx, id uuid.UUID) error {
	_, err := tx.Exec(ctx, `UPDATE replays SET status = $2, finished_at = now()
		WHERE id = $1 AND finished_at IS NULL AND NOT EXISTS (SELECT FROM replay_parts WHERE replay_id = $1)`, id, api.ReplayStatusDone)
	return err
}

// Get returns a job's progress.
func (s *Service) Get(ctx context.Context, caller access.Caller, id string) (api.Replay, error) {
	if err := caller.MayRead(); err != nil {
		return api.Replay{}, err
	}
	return get(ctx, s.pool, caller, id)
}

type rowReader interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

func get(ctx context.Context, db rowReader, caller access.Caller, id string) (job api.Replay, err error) {
	var created time.Time
	var finished *time.Time
	// Deliveries that die within the range while the job runs are replayed too.
	err = db.QueryRow(ctx, `SELECT id::text, status, greatest(total, replayed + skipped), replayed, skipped, created_at, finished_at
		FROM replays WHERE id = $1 AND ($2 = '' OR tenant = $2 AND test_mode = $3)`, database.ID(id), caller.Tenant, caller.TestMode).
		Scan(&job.ID, &job.Status, &job.Total, &job.Replayed, &job.Skipped, &created, &finished)
	job.CreatedAt, job.FinishedAt = api.Time(created), (*api.Time)(finished)
	return job, database.Found(err, "replay", id)
}

// Stop ends a job that is running. The deliveries that it has made pending go on.
func (s *Service) Stop(ctx context.Context, caller access.Caller, id string) error {
	// A replay of dead letters belongs to no tenant, so an admin need not name one.
	if caller.MayAdminister() != nil {
		if err := caller.MayWrite(); err != nil {
			return err
		}
	}
	return ledger.Write(ctx, s.pool, func(tx pgx.Tx) error {
		job, err := get(ctx, tx, caller, id)
		if err != nil || job.Status != api.ReplayStatusRunning {
			return err
		}
		entry := audit.Entry{Action: "replay.stopped", Target: job.ID}
		err = tx.QueryRow(ctx, `WITH parts AS (DELETE FROM replay_parts WHERE replay_id = $1)
			UPDATE replays SET status = $2, finished_at = now() WHERE id = $1 RETURNING tenant`,
			job.ID, api.ReplayStatusStopped).Scan(&entry.Tenant)
		if err != nil {
			return database.Found(err, "replay", id)
		}
		return audit.Record(ctx, tx, caller, entry)
	})
}
