package activity

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

const (
	maxTypes      = 256
	typesFreshFor = 2 * time.Second
)

// EventTypes returns, in order, the first few hundred types that history has events of, for any tenant.
func (r *Reader) EventTypes(ctx context.Context) ([]string, error) { return r.types.Get(ctx, "") }

// findTypes hops through the index of types, from each to the next. It needs no table of its own,
// and so follows retention and erasure by itself.
func (r *Reader) findTypes(ctx context.Context, _ string, _ *[]string) (types []string, err error) {
	err = ledger.Read(ctx, r.pool, func(tx pgx.Tx) error {
		types, err = ledger.Column[string](ctx, tx, `
			WITH RECURSIVE hops AS (
				SELECT '' COLLATE "C" AS type
				UNION ALL
				SELECT (SELECT e.type FROM events e WHERE e.type > hops.type ORDER BY e.type LIMIT 1) FROM hops WHERE type IS NOT NULL
			)
			SELECT type FROM hops WHERE type <> '' AND NOT starts_with(type, $1) LIMIT $2`, event.ReservedPrefix, maxTypes)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the types of events: %w", err)
	}
	return types, nil
}
