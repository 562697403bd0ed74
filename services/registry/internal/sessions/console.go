package sessions

import (
	"context"
	"crypto/subtle"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
)

const (
	consolePrefix   = "console:"
	consoleLifetime = 12 * time.Hour
)

// SignIn trades an admin or viewer key for the token of a console session.
func (s *Service) SignIn(ctx context.Context, key string) (token string, err error) {
	caller, err := s.cfg.Keys.Authenticate(ctx, key)
	if err != nil {
		return "", err
	}
	if caller.MayInspect() != nil {
		return "", access.Forbidden("the console needs an admin or viewer key, and this is a %s key", caller.Role)
	}
	err = pgx.BeginFunc(ctx, s.cfg.Pool, func(tx pgx.Tx) error {
		o, err := s.open(ctx, tx, caller, caller.Role, consoleLifetime)
		if err != nil {
			return err
		}
		token = o.token
		return audit.Record(ctx, tx, caller, audit.Entry{Action: "console.opened", Target: consolePrefix + o.id.String()})
	})
	return token, err
}

// Redeem is [Service.SignIn] with the configured ticket, which stands in for the admin key where that must not go.
func (s *Service) Redeem(ctx context.Context, ticket string) (token string, err error) {
	if s.cfg.Ticket == "" || subtle.ConstantTimeCompare([]byte(ticket), []byte(s.cfg.Ticket)) != 1 {
		return "", ErrEnded
	}
	return s.SignIn(ctx, s.cfg.Rights.AdminKey)
}

// Console returns the session of a sign-in.
func (s *Service) Console(ctx context.Context, token string) (Session, error) {
	return s.find(ctx, token, consolePrefix, api.RoleAdmin, api.RoleViewer)
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, token string) error {
	_, err := s.cfg.Pool.Exec(ctx, `DELETE FROM sessions WHERE hash = $1`, s.hash(token))
	return err
}
