package webhooks

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/services/registry/internal/access"
)

// Label is what people know a webhook by. A deleted one has no URL.
type Label struct {
	ID, Name, URL string
	Deleted       bool
}

// Labels returns those of the webhooks that the caller sees, also if they were deleted.
// It costs far less than reading them with their health.
func (s *Service) Labels(ctx context.Context, caller access.Caller, ids []string) ([]Label, error) {
	return s.labels(ctx, caller, `id = ANY($3::uuid[]) AND ($1 = '' OR tenant = $1 AND test_mode = $2)`, ids)
}

// AllLabels returns the webhooks of the caller's tenant and mode, oldest first. Across tenants it returns none.
func (s *Service) AllLabels(ctx context.Context, caller access.Caller) ([]Label, error) {
	return s.labels(ctx, caller, `tenant = $1 AND test_mode = $2 AND NOT deleted ORDER BY created_at`)
}

func (s *Service) labels(ctx context.Context, caller access.Caller, condition string, args ...any) ([]Label, error) {
	if err := caller.MayRead(); err != nil {
		return nil, err
	}
	rows, _ := s.Pool.Query(ctx, `SELECT id::text, name, url, deleted FROM webhooks WHERE `+condition,
		append([]any{caller.Tenant, caller.TestMode}, args...)...)
	labels, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Label])
	if err != nil {
		return nil, fmt.Errorf("read the names of webhooks: %w", err)
	}
	return labels, nil
}
