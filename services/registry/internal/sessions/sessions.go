// Package sessions lets a browser act without holding a key: by a portal link, or by a sign-in to the console.
//
// A session is a random token with a row in the database, so it works on every replica. The row goes
// with the key that opened it and with its tenant.
package sessions

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/cache"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/keys"
)

// ErrEnded is the answer to a token that has expired, was ended, or never existed.
var ErrEnded = problem.New(http.StatusUnauthorized, "session_ended", "the session has ended")

// Session is what a token stands for.
type Session struct {
	Caller     access.Caller
	TenantName string
	ExpiresAt  time.Time
}

// Tenants says whether a tenant exists, and may create it.
type Tenants interface {
	Exists(ctx context.Context, id string) error
}

// Config is what a Service needs.
type Config struct {
	Pool    *pgxpool.Pool
	Tenants Tenants
	Keys    *keys.Service
	// Rights are those of the keys. A portal link has the same as a tenant's key.
	Rights keys.Config
	// PublicURL is the origin of links. Without one, it is where the request for the link was sent.
	PublicURL string
	// Ticket, if set, signs in to the console as the admin.
	Ticket string
}

// Service is safe for concurrent use.
type Service struct {
	cfg      Config
	limiters *cache.Cache[*keys.Limiter]
}

// New returns a Service.
func New(cfg Config) *Service {
	return &Service{cfg: cfg, limiters: cache.New(time.Hour, func(_ context.Context, _ string, last **keys.Limiter) (*keys.Limiter, error) {
		return api.Value(last, cfg.Rights.NewLimiter()), nil
	})}
}

// Expire deletes the sessions that have ended.
func (s *Service) Expire(ctx context.Context) error {
	_, err := s.cfg.Pool.Exec(ctx, `DELETE FROM sessions WHERE expires_at <= now()`)
	return err
}

// opened is a new session, and the only place where its token is known.
type opened struct {
	id        uuid.UUID
	token     string
	expiresAt time.Time
}

// open stores a session in which the opener acts in a role.
func (s *Service) open(ctx context.Context, tx pgx.Tx, opener access.Caller, role api.Role, lifetime time.Duration) (opened, error) {
	o := opened{id: uuid.New(), token: rand.Text()}
	err := tx.QueryRow(ctx, `INSERT INTO sessions (id, hash, key_id, role, actor, tenant, test_mode, expires_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, date_trunc('milliseconds', now() + $8::interval)) RETURNING expires_at`,
		o.id, s.hash(o.token), api.Optional(database.ID(opener.KeyID)), role, opener.Actor, api.Optional(opener.Tenant), opener.TestMode,
		lifetime).Scan(&o.expiresAt)
	if database.Dangling(err) {
		return o, problem.New(http.StatusUnauthorized, "unauthorized", "the key was revoked or the tenant deleted just now")
	}
	return o, err
}

// find returns a session that has one of the roles. Its key id is the session's own id, after a prefix.
func (s *Service) find(ctx context.Context, token, prefix string, roles ...api.Role) (Session, error) {
	var found Session
	c := &found.Caller
	err := s.cfg.Pool.QueryRow(ctx, `
		SELECT $2 || s.id, role, actor, coalesce(tenant, ''), test_mode, coalesce(t.name, ''), expires_at
		FROM sessions s LEFT JOIN tenants t ON t.id = s.tenant WHERE hash = $1 AND role = ANY($3) AND expires_at > now()`,
		s.hash(token), prefix, roles).Scan(&c.KeyID, &c.Role, &c.Actor, &c.Tenant, &c.TestMode, &found.TenantName, &found.ExpiresAt)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return Session{}, ErrEnded
	case err != nil:
		return Session{}, fmt.Errorf("look up a session: %w", err)
	}
	return found, nil
}

// hash depends on the configured admin key. That has no row to revoke, so replacing it ends all sessions.
func (s *Service) hash(token string) []byte {
	mac := hmac.New(sha256.New, []byte(s.cfg.Rights.AdminKey))
	mac.Write([]byte(token))
	return mac.Sum(nil)
}
