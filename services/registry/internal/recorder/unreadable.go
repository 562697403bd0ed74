package recorder

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

func storeUnreadable(ctx context.Context, tx pgx.Tx, messages []*wire.Unreadable) error {
	if len(messages) == 0 {
		return nil
	}
	var (
		stamps          []int64
		modes           []bool
		tenants, types  []string
		details, bodies [][]byte
	)
	for _, u := range messages {
		to, rest := address(u), proto.CloneOf(u)
		rest.Body = nil
		stamps, modes = append(stamps, u.GetStamp()), append(modes, to.GetTestMode())
		tenants, types = append(tenants, to.GetTenant()), append(types, to.GetType())
		details, bodies = append(details, ledger.Encode(rest)), append(bodies, u.GetBody())
	}
	_, err := tx.Exec(ctx, `INSERT INTO unreadable_messages (stamp, test_mode, tenant, type, details, body)
		SELECT stamp, test_mode, tenant, type, details, coalesce(body, '')
		FROM unnest($1::bigint[], $2::boolean[], $3::text[], $4::text[], $5::bytea[], $6::bytea[])
			m(stamp, test_mode, tenant, type, details, body)
		ON CONFLICT DO NOTHING`, stamps, modes, tenants, types, details, bodies)
	if err != nil {
		return fmt.Errorf("store unreadable messages: %w", err)
	}
	return nil
}

// address returns the tenant, mode and type in a message's subject, as far as they are valid.
func address(u *wire.Unreadable) *wire.Event {
	to := &wire.Event{}
	rest, published := strings.CutPrefix(u.GetSubject(), bus.EventsPrefix)
	if !published {
		return to
	}
	tenant, rest, _ := strings.Cut(rest, ".")
	mode, eventType, _ := strings.Cut(rest, ".")
	to.TestMode = mode == event.Mode(true)
	if event.CheckTenant("tenant", tenant) == nil {
		to.Tenant = tenant
	}
	if event.CheckType("type", eventType) == nil {
		to.Type = eventType
	}
	return to
}
