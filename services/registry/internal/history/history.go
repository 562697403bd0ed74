// Package history answers what became of events: their deliveries, attempts and dead letters.
package history

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
)

// Service reads history. It checks what each caller may see.
type Service struct{ pool *pgxpool.Pool }

// New returns a Service.
func New(pool *pgxpool.Pool) *Service { return &Service{pool: pool} }

func read[T any](ctx context.Context, s *Service, query func(pgx.Tx) (T, error)) (result T, err error) {
	err = ledger.Read(ctx, s.pool, func(tx pgx.Tx) error {
		result, err = query(tx)
		return err
	})
	return result, err
}

// page is a request for part of a list.
type page struct {
	paging.Page[ledger.Key]
	window ledger.Window
}

func parsePage(limit *int, cursor *string, order *api.SortOrder) (page, error) {
	if order != nil && !order.Valid() {
		return page{}, problem.Invalid("order", "must be asc or desc, not %.40q", *order)
	}
	p, err := paging.Parse(limit, cursor, ledger.Key{})
	ascending := api.Value(order, api.SortOrderDesc) == api.SortOrderAsc
	return page{p, ledger.Window{Ascending: ascending, Beyond: p.From, Limit: int(p.Rows())}}, err
}

// keys returns the keys on the page, and the cursor of the next one.
func (p page) keys(ctx context.Context, tx pgx.Tx, selection ledger.Selection) (keys []ledger.Key, next *string, err error) {
	keys, err = selection.Keys(ctx, tx)
	same := func(k ledger.Key) ledger.Key { return k }
	keys, next = paging.Cut(p.Page, keys, same, same)
	return keys, next, err
}

// visible is the condition that a caller sees a row of a table e. Its arguments are $3 and $4, from [seenBy].
var visible = `($3 = '' OR e.tenant = $3 AND e.test_mode = $4) AND ` + ledger.Unerased("e")

func seenBy(caller access.Caller, keys ...ledger.Key) []any {
	return ledger.Args(keys, caller.Tenant, caller.TestMode)
}

func convert[From, To any](rows []From, to func(From) To) []To {
	items := make([]To, len(rows))
	for i, row := range rows {
		items[i] = to(row)
	}
	return items
}
