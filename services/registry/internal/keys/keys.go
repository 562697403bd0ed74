// Package keys issues and revokes API keys, and tells who holds one.
package keys

import (
	"context"
	"crypto/rand"
	"net/http"

	"github.com/google/uuid"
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
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
)

const prefix = "hl_"

// Tenants says whether a tenant can be used.
type Tenants interface {
	Exists(ctx context.Context, id string) error
	Usable(ctx context.Context, id string) error
}

// Config is what the operator decides about keys.
type Config struct {
	// AdminKey is not stored, and cannot be revoked.
	AdminKey string
	// TenantRate is how many requests a second one replica takes from one tenant key.
	TenantRate float64
	// TenantsReadOnly keeps tenant keys from making changes.
	TenantsReadOnly bool
}

// Service is safe for concurrent use. Where a method takes a tenant, nil means the platform's own keys.
type Service struct {
	cfg       Config
	pool      *pgxpool.Pool
	tenants   Tenants
	adminHash []byte
	holders   *cache.Cache[holder]
}

// New returns a Service.
func New(pool *pgxpool.Pool, tenants Tenants, cfg Config) *Service {
	s := &Service{cfg: cfg, pool: pool, tenants: tenants, adminHash: hash(cfg.AdminKey)}
	s.holders = cache.New(validFor, s.find)
	return s
}

// Create issues a key of the platform's.
func (s *Service) Create(ctx context.Context, caller access.Caller, k api.NewKey) (api.Key, error) {
	if err := caller.MayAdminister(); err != nil {
		return api.Key{}, err
	}
	if !k.Role.Valid() || k.Role == api.RoleTenant {
		return api.Key{}, problem.Invalid("role", "must be admin, gateway, viewer or producer; a tenant's keys are made at /v1/tenants/{id}/keys")
	}
	return s.issue(ctx, caller, string(k.Role), query.InsertKeyParams{Role: string(k.Role), Name: api.Value(k.Name, "")})
}

// CreateForTenant issues a key for one tenant and mode.
func (s *Service) CreateForTenant(ctx context.Context, caller access.Caller, tenant string, k api.NewTenantKey) (api.Key, error) {
	if err := caller.MayAdminister(); err != nil {
		return api.Key{}, err
	}
	testMode, err := event.ParseMode("mode", string(k.Mode))
	if err != nil {
		return api.Key{}, err
	}
	if err := s.tenants.Exists(ctx, tenant); err != nil {
		return api.Key{}, err
	}
	key, err := s.issue(ctx, caller, string(k.Mode), query.InsertKeyParams{
		Role: string(api.RoleTenant), Name: api.Value(k.Name, ""), Tenant: &tenant, TestMode: testMode,
	})
	return key, database.Found(err, "tenant", tenant)
}

func (s *Service) issue(ctx context.Context, caller access.Caller, kind string, params query.InsertKeyParams) (key api.Key, err error) {
	if err := database.CheckText("name", params.Name, database.MaxNameBytes); err != nil {
		return key, err
	}
	secret := prefix + kind + "_" + rand.Text()
	params.ID, params.Hash = uuid.New(), hash(secret)
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if params.Tenant != nil {
			if _, err := query.New(tx).LockTenant(ctx, *params.Tenant); err != nil {
				return err
			}
		}
		row, err := query.New(tx).InsertKey(ctx, params)
		if err != nil {
			return err
		}
		key = show(row)
		key.Key = &secret
		if err := record(ctx, tx, caller, "key.created", row); err != nil {
			return err
		}
		return idempotency.Record(ctx, tx, http.StatusCreated, key)
	})
	return key, err
}

// Get returns what can be shown of a key.
func (s *Service) Get(ctx context.Context, caller access.Caller, tenant *string, id string) (api.Key, error) {
	if err := caller.MayInspect(); err != nil {
		return api.Key{}, err
	}
	row, err := query.New(s.pool).GetKey(ctx, database.ID(id), tenant)
	return show(row), database.Found(err, "key", id)
}

// List returns keys, newest first.
func (s *Service) List(ctx context.Context, caller access.Caller, tenant *string, params api.ListKeysParams) (api.KeyList, error) {
	if err := caller.MayInspect(); err != nil {
		return api.KeyList{}, err
	}
	page, err := paging.Parse(params.Limit, params.Cursor, paging.Newest[uuid.UUID]())
	if err == nil && tenant != nil {
		err = s.tenants.Usable(ctx, *tenant)
	}
	if err != nil {
		return api.KeyList{}, err
	}
	rows, err := query.New(s.pool).ListKeys(ctx, query.ListKeysParams{
		Tenant: tenant, BeforeAt: page.From.Time(), BeforeID: page.From.ID, RowLimit: page.Rows(),
	})
	data, next := paging.Cut(page, rows, func(k query.Key) paging.ByAge[uuid.UUID] { return paging.Age(k.CreatedAt, k.ID) }, show)
	return api.KeyList{Data: data, NextCursor: next}, err
}

// Revoke deletes a key. Other replicas refuse it within a second.
func (s *Service) Revoke(ctx context.Context, caller access.Caller, tenant *string, id string) error {
	if err := caller.MayAdminister(); err != nil {
		return err
	}
	var row query.Key
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
		if row, err = query.New(tx).DeleteKey(ctx, database.ID(id), tenant); err != nil {
			return err
		}
		return record(ctx, tx, caller, "key.revoked", row)
	})
	s.holders.Forget(string(row.Hash))
	return database.Found(err, "key", id)
}

func record(ctx context.Context, tx pgx.Tx, caller access.Caller, action string, k query.Key) error {
	return audit.Record(ctx, tx, caller, audit.Entry{Action: action, Target: k.ID.String(), Tenant: api.Value(k.Tenant, ""), Detail: k.Role})
}

func show(k query.Key) api.Key {
	key := api.Key{ID: k.ID.String(), Role: api.Role(k.Role), Name: api.Optional(k.Name), Tenant: k.Tenant, CreatedAt: api.Time(k.CreatedAt)}
	if k.Tenant != nil {
		key.Mode = new(api.Mode(event.Mode(k.TestMode)))
	}
	return key
}
