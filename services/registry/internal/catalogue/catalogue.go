// Package catalogue keeps the platform's event types, with their schemas and examples.
package catalogue

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
)

const kind = "event type"

// Service is safe for concurrent use. Anybody with a key may read the catalogue, so reading takes no caller.
type Service struct {
	queries *query.Queries
	feed    *feed.Feed
	strict  bool

	refreshing sync.Mutex
	enforced   atomic.Pointer[map[string]enforcer]
}

// New returns a Service. With strict, a webhook may list only what the catalogue has.
func New(pool *pgxpool.Pool, f *feed.Feed, strict bool) *Service {
	s := &Service{queries: query.New(pool), feed: f, strict: strict}
	s.enforced.Store(&map[string]enforcer{})
	return s
}

// Get returns a type.
func (s *Service) Get(ctx context.Context, name string) (api.EventType, error) {
	row, err := s.queries.GetEventType(ctx, name)
	return show(row), database.Found(err, kind, name)
}

// List returns types by name.
func (s *Service) List(ctx context.Context, params api.ListEventTypesParams) (api.EventTypeList, error) {
	page, err := paging.Parse(params.Limit, params.Cursor, "")
	if err != nil {
		return api.EventTypeList{}, err
	}
	rows, err := s.queries.EventTypesAfter(ctx, page.From, page.Rows())
	data, next := paging.Cut(page, rows, func(t query.EventType) string { return t.Name }, show)
	return api.EventTypeList{Data: data, NextCursor: next}, err
}

// Names returns the names of all types, in order.
func (s *Service) Names(ctx context.Context) ([]string, error) { return s.queries.EventTypeNames(ctx) }

// Example returns a type's example, byte for byte. If there is none, its error names field.
func (s *Service) Example(ctx context.Context, field, name string) ([]byte, error) {
	names, err := s.Names(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkKnown(field, name, names); err != nil {
		return nil, err
	}
	row, err := s.queries.GetEventType(ctx, name)
	if err == nil && row.Example == nil {
		return nil, problem.Invalid(field, "the catalogue has no example of %s", name)
	}
	return row.Example, database.Found(err, kind, name)
}

func show(t query.EventType) api.EventType {
	return api.EventType{
		Name: t.Name, Description: api.Optional(t.Description), Schema: unlessNil(t.Schema), Example: unlessNil(t.Example),
		Enforced: t.Enforced, CreatedAt: api.Time(t.CreatedAt), UpdatedAt: api.Time(t.UpdatedAt),
	}
}

func unlessNil(text json.RawMessage) *json.RawMessage {
	if text == nil {
		return nil
	}
	return &text
}
