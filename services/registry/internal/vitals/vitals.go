// Package vitals follows the health of webhooks. One is failing from a failed attempt until its next success.
package vitals

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// maxBacklog is where counting a webhook's pending deliveries stops.
const maxBacklog = 10_000

// Reader reads the health of webhooks. Its caller has checked who may see them.
type Reader struct{ pool *pgxpool.Pool }

// NewReader returns a Reader.
func NewReader(pool *pgxpool.Pool) *Reader { return &Reader{pool: pool} }

// Health returns the health of each webhook.
func (r *Reader) Health(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]api.Health, error) {
	type row struct {
		ID      uuid.UUID
		Failing bool
		Since   *time.Time
		Failure ledger.StoredAttempt
		Backlog int
	}
	var rows []row
	err := ledger.Read(ctx, r.pool, func(tx pgx.Tx) (err error) {
		rows, err = ledger.Collect[row](ctx, tx, `
			WITH recent AS (
				SELECT jsonb_object_agg(id, count) AS counts FROM (
					SELECT unnest(webhooks) AS id, count(*) FROM unattempted
					WHERE tenant = ANY(ARRAY(SELECT DISTINCT tenant FROM webhooks WHERE id = ANY($1))) GROUP BY 1
				) c
			)
			SELECT w.id, coalesce(h.failing, false), h.since, h.failure, least($2::bigint,
				coalesce(((SELECT counts FROM recent) -> w.id::text)::bigint, 0) +
				(SELECT count(*) FROM (SELECT FROM pending_deliveries WHERE webhook_id = w.id LIMIT $2) p))
			FROM unnest($1::uuid[]) w(id) LEFT JOIN webhook_health h ON h.webhook_id = w.id`, ids, maxBacklog)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the health of webhooks: %w", err)
	}
	byID := make(map[uuid.UUID]api.Health, len(rows))
	for _, row := range rows {
		health := api.Health{Status: api.HealthStatusHealthy, Since: (*api.Time)(row.Since), Backlog: row.Backlog}
		if row.Failing {
			health.Status, health.LastError = api.HealthStatusFailing, api.Optional(row.Failure.Message.GetError())
		}
		byID[row.ID] = health
	}
	return byID, nil
}

// Failing returns the failing webhooks that a caller sees.
func (r *Reader) Failing(ctx context.Context, caller access.Caller) ([]uuid.UUID, error) {
	rows, _ := r.pool.Query(ctx, `SELECT w.id FROM webhook_health h JOIN webhooks w ON w.id = h.webhook_id
		WHERE h.failing AND NOT w.deleted AND ($1 = '' OR w.tenant = $1 AND w.test_mode = $2)`, caller.Tenant, caller.TestMode)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[uuid.UUID])
	if err != nil {
		return nil, fmt.Errorf("list failing webhooks: %w", err)
	}
	return ids, nil
}
