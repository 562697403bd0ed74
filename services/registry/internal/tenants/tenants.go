// Package tenants keeps the platform's customers.
package tenants

import (
	"context"
	"errors"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/cache"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
)

// Service is safe for concurrent use.
type Service struct {
	queries    *query.Queries
	feed       *feed.Feed
	autoCreate bool
	known      *cache.Cache[struct{}]
}

// New returns a Service. With autoCreate, the first use of a tenant creates it.
func New(pool *pgxpool.Pool, f *feed.Feed, autoCreate bool) *Service {
	s := &Service{queries: query.New(pool), feed: f, autoCreate: autoCreate}
	s.known = cache.New(knownFor, s.find)
	return s
}

// Create adds a tenant whose id is free.
func (s *Service) Create(ctx context.Context, caller access.Caller, t api.NewTenant) (tenant api.Tenant, err error) {
	name := api.Value(t.Name, "")
	if err := check(caller, t.ID, name); err != nil {
		return tenant, err
	}
	err = s.feed.Commit(ctx, func(ctx context.Context, tx pgx.Tx) error {
		row, created, err := insert(ctx, tx, caller, t.ID, name)
		if err != nil {
			return err
		}
		if !created {
			return problem.New(http.StatusConflict, "already_exists", "there is a tenant %q already", t.ID).At("id")
		}
		tenant = show(row)
		return idempotency.Record(ctx, tx, http.StatusCreated, tenant)
	})
	return tenant, err
}

// Put creates a tenant or replaces its name.
func (s *Service) Put(ctx context.Context, caller access.Caller, id string, t api.TenantUpsert) (api.Tenant, bool, error) {
	name := api.Value(t.Name, "")
	if err := check(caller, id, name); err != nil {
		return api.Tenant{}, false, err
	}
	if api.Value(t.ID, id) != id {
		return api.Tenant{}, false, problem.Invalid("id", "must be the same as in the path")
	}
	var (
		row     query.Tenant
		created bool
	)
	err := s.feed.Commit(ctx, func(ctx context.Context, tx pgx.Tx) (err error) {
		for {
			if row, created, err = insert(ctx, tx, caller, id, name); err != nil || created {
				return err
			}
			// The tenant may be erased between the two statements.
			if row, err = rename(ctx, tx, caller, id, name); !errors.Is(err, pgx.ErrNoRows) {
				return err
			}
		}
	})
	return show(row), created, err
}

// Get returns a tenant.
func (s *Service) Get(ctx context.Context, caller access.Caller, id string) (api.Tenant, error) {
	if err := caller.MayInspect(); err != nil {
		return api.Tenant{}, err
	}
	row, err := s.queries.GetTenant(ctx, id)
	return show(row), database.Found(err, "tenant", id)
}

// List returns tenants, newest first.
func (s *Service) List(ctx context.Context, caller access.Caller, params api.ListTenantsParams) (api.TenantList, error) {
	if err := caller.MayInspect(); err != nil {
		return api.TenantList{}, err
	}
	page, err := paging.Parse(params.Limit, params.Cursor, paging.Newest[string]())
	if err != nil {
		return api.TenantList{}, err
	}
	rows, err := s.queries.ListTenants(ctx, page.From.Time(), page.From.ID, page.Rows())
	data, next := paging.Cut(page, rows, func(t query.Tenant) paging.ByAge[string] { return paging.Age(t.CreatedAt, t.ID) }, show)
	return api.TenantList{Data: data, NextCursor: next}, err
}

// Delete erases a tenant with its webhooks, keys and history.
func (s *Service) Delete(ctx context.Context, caller access.Caller, id string) error {
	if err := caller.MayAdminister(); err != nil {
		return err
	}
	defer s.known.Forget(id)
	return s.feed.Commit(ctx, func(ctx context.Context, tx pgx.Tx) error {
		q := query.New(tx)
		if _, err := q.LockTenant(ctx, id); err != nil {
			return database.Found(err, "tenant", id)
		}
		if err := eraseWebhooks(ctx, tx, id); err != nil {
			return err
		}
		if err := q.EraseAnswers(ctx, id); err != nil {
			return err
		}
		version, err := q.EraseTenant(ctx, id)
		if err != nil {
			return err
		}
		if err := ledger.Erase(ctx, tx, id, version); err != nil {
			return err
		}
		return announce(ctx, tx, caller, deleted, id, version)
	})
}

func eraseWebhooks(ctx context.Context, tx pgx.Tx, tenant string) error {
	rows, err := query.New(tx).EraseWebhooks(ctx, tenant)
	if err != nil {
		return err
	}
	var tombstones []query.Webhook
	for _, w := range rows {
		if !w.Deleted {
			tombstones = append(tombstones, query.Webhook{
				ID: w.ID, Tenant: tenant, TestMode: w.TestMode, Version: w.Version, FirstVersion: w.FirstVersion, Deleted: true,
			})
		}
	}
	return feed.AddWebhooks(ctx, tx, tombstones...)
}

func check(caller access.Caller, id, name string) error {
	if err := caller.MayAdminister(); err != nil {
		return err
	}
	if err := event.CheckTenant("id", id); err != nil {
		return err
	}
	return database.CheckText("name", name, database.MaxNameBytes)
}

func insert(ctx context.Context, tx pgx.Tx, caller access.Caller, id, name string) (row query.Tenant, created bool, err error) {
	row, err = query.New(tx).InsertTenant(ctx, id, name)
	if errors.Is(err, pgx.ErrNoRows) {
		return row, false, nil
	}
	if err != nil {
		return row, false, err
	}
	return row, true, announce(ctx, tx, caller, "tenant.created", id, row.Version)
}

func rename(ctx context.Context, tx pgx.Tx, caller access.Caller, id, name string) (query.Tenant, error) {
	row, err := query.New(tx).LockTenant(ctx, id)
	if err != nil || row.Name == name {
		return row, err
	}
	if row, err = query.New(tx).RenameTenant(ctx, id, name); err != nil {
		return row, err
	}
	return row, announce(ctx, tx, caller, "tenant.updated", id, row.Version)
}

const deleted = "tenant.deleted"

// announce tells the feed and the audit log of a change.
func announce(ctx context.Context, tx pgx.Tx, caller access.Caller, action, id string, version int64) error {
	if err := feed.AddTenant(ctx, tx, id, version, action == deleted); err != nil {
		return err
	}
	return audit.Record(ctx, tx, caller, audit.Entry{Action: action, Target: id, Tenant: id})
}

func show(t query.Tenant) api.Tenant {
	return api.Tenant{ID: t.ID, Name: api.Optional(t.Name), CreatedAt: api.Time(t.CreatedAt)}
}
