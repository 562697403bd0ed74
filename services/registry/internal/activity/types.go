package activity

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

const maxTypes = 256

// Each of these leads from an event h to the newest event e of the type before it, in one index.
const (
	hopInTenant = `(e.tenant || ' ' || e.type, e.test_mode) < (h.tenant || ' ' || h.type, h.test_mode)
		ORDER BY e.tenant || ' ' || e.type DESC, e.test_mode DESC, e.stamp DESC`
	hopAcrossTenants = `e.type < h.type ORDER BY e.type DESC, e.stamp DESC`
)

// EventTypes returns, in order, up to a few hundred types: those of the events that the caller sees, and those that its webhooks name.
func (r *Reader) EventTypes(ctx context.Context, caller access.Caller) (types []string, err error) {
	if err := caller.MayRead(); err != nil {
		return nil, err
	}
	hop := hopInTenant
	if caller.Tenant == "" {
		hop = hopAcrossTenants
	}
	err = ledger.Read(ctx, r.pool, func(tx pgx.Tx) error {
		types, err = ledger.Column[string](ctx, tx, `
			SELECT type FROM (
				(`+typesOfEvents("e.matched AND "+hop)+`) UNION (`+typesOfEvents("NOT e.matched AND "+hop)+`)
				UNION SELECT unnest(event_types) FROM webhooks WHERE tenant = $1 AND test_mode = $2 AND NOT deleted
			) t WHERE type NOT LIKE '%*' AND NOT starts_with(type, $4) LIMIT $3`,
			caller.Tenant, caller.TestMode, maxTypes, event.ReservedPrefix)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the types of events: %w", err)
	}
	slices.Sort(types)
	return types, nil
}

// typesOfEvents hops through an index of types, from "~", which sorts after them all. It needs no table of its own,
// and so follows retention and erasure by itself.
func typesOfEvents(hop string) string {
	return `
		WITH RECURSIVE hops (tenant, test_mode, type, stamp) AS (
			SELECT $1::text COLLATE "C", false, '~' COLLATE "C", 0::bigint
			UNION ALL
			SELECT e.* FROM hops h, LATERAL (SELECT tenant, test_mode, type, stamp FROM events e WHERE ` + hop + ` LIMIT 1) e
			WHERE $1 IN ('', e.tenant)
		)
		SELECT type FROM (SELECT * FROM hops OFFSET 1 LIMIT 2 * $3::bigint) h WHERE ($1 = '' OR test_mode = $2) AND ` + ledger.Unerased("h")
}
