// Package webhooks keeps tenants' webhooks, and holds every rule of what one may be.
package webhooks

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
)

// Policy is what the operator lets a webhook be. It binds new choices, not webhooks that exist.
type Policy struct {
	// Profiles has the default first.
	Profiles  []string
	AuthTypes []string
	Egress    egress.Policy
	// MaxWebhooks is for each tenant and mode.
	MaxWebhooks int
}

// Profile returns the profile that a caller has chosen, or the default.
func (p Policy) Profile(choice *string) (*profile.Profile, error) {
	chosen, known := profile.Lookup(api.Value(choice, p.Profiles[0]))
	if !known || !slices.Contains(p.Profiles, chosen.Name) {
		return nil, problem.Invalid("profile", "must be one of: %s", strings.Join(p.Profiles, ", "))
	}
	return chosen, nil
}

// Catalogue knows the platform's event types. Its errors name field.
type Catalogue interface {
	CheckPatterns(ctx context.Context, field string, patterns []string) error
	Example(ctx context.Context, field, eventType string) ([]byte, error)
}

// Tenants says whether a tenant exists, and may create it.
type Tenants interface {
	Exists(ctx context.Context, id string) error
}

// Health is what history knows of webhooks.
type Health interface {
	Health(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]api.Health, error)
	// Failing lists the failing webhooks that the caller sees.
	Failing(ctx context.Context, caller access.Caller) ([]uuid.UUID, error)
}

// Service is safe for concurrent use once its fields are set.
type Service struct {
	Pool    *pgxpool.Pool
	Feed    *feed.Feed
	Keyring *seal.Keyring
	// Conn reaches the dispatchers, for URL checks and test sends.
	Conn      *nats.Conn
	Tenants   Tenants
	Health    Health
	Catalogue Catalogue
	Policy    Policy
}

// edit changes a webhook, which is locked and has its new version already.
type edit func(ctx context.Context, tx pgx.Tx, w *query.Webhook) error

// errUnchanged is how an edit says that there is nothing to store.
var errUnchanged = errors.New("nothing changes")

// change commits an edit and publishes the result.
func (s *Service) change(ctx context.Context, caller access.Caller, id string, do edit) error {
	return s.Feed.Commit(ctx, func(ctx context.Context, tx pgx.Tx) error { return changeIn(ctx, tx, caller, id, do) })
}

func changeIn(ctx context.Context, tx pgx.Tx, caller access.Caller, id string, do edit) error {
	q := query.New(tx)
	w, err := find(ctx, caller, id, q.LockWebhook)
	if err != nil {
		return err
	}
	if w.Version, err = q.NextVersion(ctx); err != nil {
		return err
	}
	switch err := do(ctx, tx, &w); {
	case errors.Is(err, errUnchanged):
		return nil
	case err != nil:
		return err
	}
	return save(ctx, tx, w)
}

// Find returns the stored form of a webhook that exists for the caller.
func Find(ctx context.Context, db query.DBTX, caller access.Caller, id string) (query.Webhook, error) {
	return find(ctx, caller, id, query.New(db).GetWebhook)
}

func find(ctx context.Context, caller access.Caller, id string,
	get func(context.Context, uuid.UUID) (query.Webhook, error),
) (query.Webhook, error) {
	w, err := get(ctx, database.ID(id))
	if err == nil && (w.Deleted || !caller.Sees(w.Tenant, w.TestMode)) {
		return query.Webhook{}, problem.NotFound("webhook", id)
	}
	return w, database.Found(err, "webhook", id)
}

var errIDTaken = problem.New(http.StatusConflict, "already_exists", "belongs to a webhook that exists or was deleted").At("id")

func save(ctx context.Context, tx pgx.Tx, w query.Webhook) error {
	saved, err := query.New(tx).SaveWebhook(ctx, query.SaveWebhookParams(w))
	if err != nil {
		return err
	}
	if saved == 0 {
		return errIDTaken
	}
	return feed.AddWebhooks(ctx, tx, w)
}

func record(ctx context.Context, tx pgx.Tx, caller access.Caller, action string, w *query.Webhook, detail string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{Action: action, Target: w.ID.String(), Tenant: w.Tenant, Detail: detail})
}
