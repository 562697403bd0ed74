package console

import (
	"context"
	"net/url"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/portal"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

const webhooksShown = 10

func (c console) listTenants(r *web.Request) error {
	list, err := c.Tenants.List(r.Context(), r.Caller, api.ListTenantsParams{Cursor: r.Form.Optional("cursor")})
	if err != nil {
		return err
	}
	return r.Show(tenantsPage(list, r.Form))
}

func (c console) createTenant(r *web.Request) error {
	tenant, err := web.Once(r, c.Idempotency, func(ctx context.Context) (api.Tenant, error) {
		return c.Tenants.Create(ctx, r.Caller, api.NewTenant{ID: r.Form.Text("id"), Name: r.Form.Optional("name")})
	})
	if err != nil {
		return r.Retry(err, c.listTenants)
	}
	return r.Redirect("", tenantsTab, tenant.ID)
}

// tenantDetail is all that a tenant's page shows.
type tenantDetail struct {
	api.Tenant

	webhooks map[api.Mode]portal.WebhookList
	keys     api.KeyList
}

var modes = []api.Mode{api.ModeLive, api.ModeTest}

func (c console) showTenant(r *web.Request) (err error) {
	d := tenantDetail{webhooks: map[api.Mode]portal.WebhookList{}}
	if d.Tenant, err = c.Tenants.Get(r.Context(), r.Caller, r.PathValue("tenant")); err != nil {
		return err
	}
	for _, mode := range modes {
		caller, err := r.Caller.For(d.ID, string(mode))
		if err != nil {
			return err
		}
		params := api.ListWebhooksParams{Limit: new(webhooksShown), Cursor: r.Form.Optional(string(mode))}
		if d.webhooks[mode], err = c.FindWebhooks(r.Context(), caller, params); err != nil {
			return err
		}
	}
	if d.keys, err = c.Keys.List(r.Context(), r.Caller, &d.ID, api.ListKeysParams{Cursor: r.Form.Optional("cursor")}); err != nil {
		return err
	}
	return r.Show(tenantPage(d, r.Form))
}

// openPortal shows an operator what the tenant sees.
func (c console) openPortal(r *web.Request) error {
	caller, err := r.Caller.For(r.PathValue("tenant"), r.Form.Get("mode"))
	if err != nil {
		return err
	}
	link, err := c.Sessions.CreateLink(r.Context(), caller, "", api.NewPortalLink{})
	if err != nil {
		return err
	}
	// A form may lead only to the console's own origin, which need not be the public one.
	address, err := url.Parse(link.URL)
	if err != nil {
		return err
	}
	return r.RedirectTo(address.Path)
}

func askErasure(r *web.Request) error { return r.Show(erasurePage(r.PathValue("tenant"), r.Form)) }

func (c console) eraseTenant(r *web.Request) error {
	id := r.PathValue("tenant")
	if r.Form.Text("id") != id {
		return r.Retry(problem.Invalid("id", "is not the ID of this tenant"), askErasure)
	}
	if err := c.Tenants.Delete(r.Context(), r.Caller, id); err != nil {
		return err
	}
	return r.Redirect(web.Erased, tenantsTab)
}
