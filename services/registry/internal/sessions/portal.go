package sessions

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
)

// PortalPath is what a link's token follows.
const PortalPath = "/portal"

const (
	portalPrefix = "portal:"

	minLinkLifetime     = api.Duration(time.Second)
	defaultLinkLifetime = api.Duration(time.Hour)
	maxLinkLifetime     = api.Duration(24 * time.Hour)
)

// CreateLink opens the portal for the caller's tenant and mode. The origin is used unless a public URL is set.
func (s *Service) CreateLink(ctx context.Context, caller access.Caller, origin string, r api.NewPortalLink,
) (link api.PortalLink, err error) {
	// A tenant's key gains nothing by a link, even if it may only read. A viewer would.
	if caller.Role != api.RoleTenant {
		if err := caller.MayWrite(); err != nil {
			return link, err
		}
		if err := s.cfg.Tenants.Exists(ctx, caller.Tenant); err != nil {
			return link, err
		}
	}
	lifetime := api.Value(r.ExpiresIn, defaultLinkLifetime)
	if lifetime < minLinkLifetime || lifetime > maxLinkLifetime {
		return link, problem.Invalid("expiresIn", "must be from %v to %v", minLinkLifetime, maxLinkLifetime)
	}
	origin = strings.TrimSuffix(cmp.Or(s.cfg.PublicURL, origin), "/")
	err = pgx.BeginFunc(ctx, s.cfg.Pool, func(tx pgx.Tx) error {
		o, err := s.open(ctx, tx, caller, api.RoleTenant, time.Duration(lifetime))
		if err != nil {
			return err
		}
		link = api.PortalLink{URL: origin + PortalPath + "/" + o.token + "/", ExpiresAt: api.Time(o.expiresAt)}
		err = audit.Record(ctx, tx, caller, audit.Entry{
			Action: "portal_link.created", Target: portalPrefix + o.id.String(), Tenant: caller.Tenant,
			Detail: event.Mode(caller.TestMode) + " mode, for " + lifetime.String(),
		})
		if err != nil {
			return err
		}
		return idempotency.Record(ctx, tx, http.StatusCreated, link)
	})
	return link, err
}

// Portal returns the session of a link, and counts one request against its limit.
// The links of a tenant and mode share one limit, so that making more of them gains nothing.
func (s *Service) Portal(ctx context.Context, token string) (Session, error) {
	found, err := s.find(ctx, token, portalPrefix, api.RoleTenant)
	if err != nil {
		return Session{}, err
	}
	found.Caller.ReadOnly = s.cfg.Rights.TenantsReadOnly
	limiter, err := s.limiters.Get(ctx, found.Caller.Tenant+"."+event.Mode(found.Caller.TestMode))
	if err != nil {
		return Session{}, err
	}
	return found, limiter.Admit()
}
