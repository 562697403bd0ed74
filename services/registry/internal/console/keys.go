package console

import (
	"cmp"
	"context"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

// tenantOf returns the tenant whose keys a request is about, or nil for the platform's own.
func tenantOf(r *web.Request) *string { return api.Optional(r.PathValue("tenant")) }

// keysPath returns the path of the page that lists a tenant's keys, or the platform's. It starts with its tab.
func keysPath(tenant *string) []string {
	if tenant == nil {
		return []string{keysTab}
	}
	return []string{tenantsTab, *tenant}
}

// keyAction returns the address of something to do with such keys.
func keyAction(ctx context.Context, tenant *string, rest ...string) string {
	path := keysPath(tenant)
	if tenant != nil {
		path = append(path, keysTab)
	}
	return view.Path(ctx, append(path, rest...)...)
}

func (c console) listKeys(r *web.Request) error {
	if tenantOf(r) != nil {
		return c.showTenant(r)
	}
	list, err := c.Keys.List(r.Context(), r.Caller, nil, api.ListKeysParams{Cursor: r.Form.Optional("cursor")})
	if err != nil {
		return err
	}
	return r.Show(keysPage(list, r.Form))
}

func (c console) createKey(r *web.Request) error {
	tenant, name := tenantOf(r), r.Form.Optional("name")
	key, err := web.Once(r, c.Idempotency, func(ctx context.Context) (api.Key, error) {
		if tenant != nil {
			return c.Keys.CreateForTenant(ctx, r.Caller, *tenant, api.NewTenantKey{Mode: api.Mode(r.Form.Get("mode")), Name: name})
		}
		return c.Keys.Create(ctx, r.Caller, api.NewKey{Role: api.Role(r.Form.Get("role")), Name: name})
	})
	if err != nil {
		return r.Retry(err, c.listKeys)
	}
	if !r.MayReveal(time.Time(key.CreatedAt)) {
		return r.Redirect("", keysPath(tenant)...)
	}
	return r.Show(newKeyPage(key))
}

func (c console) askRevocation(r *web.Request) error {
	key, err := c.Keys.Get(r.Context(), r.Caller, tenantOf(r), r.ID())
	if err != nil {
		return err
	}
	path := keysPath(key.Tenant)
	return r.Show(view.Confirm(path[0], "Revoke "+cmp.Or(api.Value(key.Name, ""), "this "+string(key.Role)+" key")+"?",
		"It stops working within a second, and so do the portal links and sign-ins that were made with it.",
		"Revoke the key", view.Path(r.Context(), path...)))
}

func (c console) revokeKey(r *web.Request) error {
	err := web.RemoveOnce(r, c.Idempotency, func(ctx context.Context) error { return c.Keys.Revoke(ctx, r.Caller, tenantOf(r), r.ID()) })
	if err != nil {
		return err
	}
	return r.Redirect(web.Revoked, keysPath(tenantOf(r))...)
}
