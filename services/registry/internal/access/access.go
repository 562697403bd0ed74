// Package access says who is calling and what they may do. Application code makes these checks
// itself, so that they hold for every front end.
package access

import (
	"cmp"
	"net/http"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
)

// The headers by which a platform's key acts for a tenant.
const (
	TenantHeader = "Hookline-Tenant"
	ModeHeader   = "Hookline-Mode"
	ActorHeader  = "Hookline-Actor"
)

// roleSystem is Hookline itself. No key has it.
const roleSystem api.Role = "system"

// Caller is an authenticated key, and the tenant that it acts for. The zero value may do nothing.
type Caller struct {
	Role  api.Role
	KeyID string
	// Actor is the person on whose behalf a platform's key calls.
	Actor string
	// Tenant is empty when the caller reads across tenants and modes.
	Tenant   string
	TestMode bool
	// ReadOnly is set on a tenant's key where the platform makes all changes.
	ReadOnly bool
}

// System is the caller of what Hookline does by itself. It may do what an admin may.
func System() Caller { return Caller{Role: roleSystem, KeyID: string(roleSystem)} }

// For returns the caller as it acts for a tenant and mode. Both are empty, or neither is.
func (c Caller) For(tenant, mode string) (Caller, error) {
	switch {
	case tenant == "" && mode == "":
		return c, nil
	case tenant == "":
		return Caller{}, missing(TenantHeader)
	case mode == "":
		return Caller{}, missing(ModeHeader)
	}
	if err := event.CheckTenant(TenantHeader, tenant); err != nil {
		return Caller{}, err
	}
	testMode, err := event.ParseMode(ModeHeader, mode)
	if err != nil {
		return Caller{}, err
	}
	if c.Role == api.RoleTenant && !c.Sees(tenant, testMode) {
		return Caller{}, ErrNoRoute
	}
	c.Tenant, c.TestMode = tenant, testMode
	return c, nil
}

// Narrow returns the tenant to list for, given a filter that may be empty. An empty result means all.
func (c Caller) Narrow(tenant string) (string, error) {
	if c.Tenant != "" && tenant != "" && c.Tenant != tenant {
		return "", problem.Invalid("tenant", "disagrees with the header %s", TenantHeader)
	}
	return cmp.Or(tenant, c.Tenant), nil
}

// Sees reports whether a thing of this tenant and mode exists for a caller that may read.
// If not, the answer is [problem.NotFound].
func (c Caller) Sees(tenant string, testMode bool) bool {
	return c.Tenant == "" || c.Tenant == tenant && c.TestMode == testMode
}

// MayRead guards reading on tenant routes. If it passes with no tenant set, the caller reads across tenants.
func (c Caller) MayRead() error {
	switch {
	case c.isAdmin() || c.Role == api.RoleViewer:
		return nil
	case c.Role == api.RoleGateway || c.Role == api.RoleTenant:
		return c.needTenant()
	default:
		return c.refuse("read a tenant's data")
	}
}

// MayWrite guards changes on tenant routes. If it passes, the tenant is set.
func (c Caller) MayWrite() error {
	switch {
	case c.ReadOnly:
		return problem.New(http.StatusForbidden, "read_only", "this platform lets a tenant's key read, but not make changes")
	case c.IsPlatform() || c.Role == api.RoleTenant:
		return c.needTenant()
	default:
		return c.refuse("make changes")
	}
}

// MayInspect guards reading on the operator's routes: tenants, keys, dead letters, status and the audit log.
func (c Caller) MayInspect() error {
	if c.isAdmin() || c.Role == api.RoleViewer {
		return nil
	}
	return c.refuse("use the operator's routes")
}

// MayAdminister guards changes on the operator's routes.
func (c Caller) MayAdminister() error {
	if c.isAdmin() {
		return nil
	}
	return c.refuse("make changes on the operator's routes")
}

// MayPublish guards publishing, for any tenant.
func (c Caller) MayPublish() error {
	if c.isAdmin() || c.Role == api.RoleProducer {
		return nil
	}
	return c.refuse("publish")
}

// IsPlatform reports whether the caller may import webhooks and use the platform's certificate.
func (c Caller) IsPlatform() bool { return c.isAdmin() || c.Role == api.RoleGateway }

func (c Caller) isAdmin() bool { return c.Role == api.RoleAdmin || c.Role == roleSystem }

func (c Caller) needTenant() error {
	if c.Tenant == "" {
		return missing(TenantHeader)
	}
	return nil
}

// ErrNoRoute answers a path that does not exist, and tells a tenant's key no more than that of the others.
var ErrNoRoute = problem.New(http.StatusNotFound, "not_found", "there is nothing here")

func (c Caller) refuse(what string) error {
	if c.Role == api.RoleTenant {
		return ErrNoRoute
	}
	return Forbidden("a %s key may not %s", c.Role, what)
}

// Forbidden reports something that the caller's role does not allow.
func Forbidden(format string, args ...any) *problem.Error {
	return problem.New(http.StatusForbidden, "forbidden", format, args...)
}

func missing(header string) error {
	return problem.New(http.StatusBadRequest, "tenant_required",
		"is missing: name the tenant with both %s and %s", TenantHeader, ModeHeader).At(header)
}
