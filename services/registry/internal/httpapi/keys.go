package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
)

func (s *server) ListKeys(c echo.Context, params api.ListKeysParams) error {
	return answer(c, http.StatusOK)(s.Keys.List(c.Request().Context(), callerOf(c), nil, params))
}

func (s *server) CreateKey(c echo.Context) error {
	// A platform's key must never be handed out in the belief that it is confined to one tenant.
	if callerOf(c).MayAdminister() == nil && c.Request().Header.Get(access.TenantHeader) != "" {
		return problem.Invalid(access.TenantHeader, "cannot confine a platform's key; make a tenant's at /v1/tenants/{tenant}/keys")
	}
	var body api.NewKey
	if err := decode(c, &body); err != nil {
		return err
	}
	return answer(c, http.StatusCreated)(s.Keys.Create(c.Request().Context(), callerOf(c), body))
}

func (s *server) GetKey(c echo.Context, id string) error {
	return answer(c, http.StatusOK)(s.Keys.Get(c.Request().Context(), callerOf(c), nil, id))
}

func (s *server) RevokeKey(c echo.Context, id string) error {
	return noContent(c, s.Keys.Revoke(c.Request().Context(), callerOf(c), nil, id))
}

func (s *server) ListTenantKeys(c echo.Context, tenant string, params api.ListTenantKeysParams) error {
	return answer(c, http.StatusOK)(s.Keys.List(c.Request().Context(), callerOf(c), &tenant, api.ListKeysParams(params)))
}

func (s *server) CreateTenantKey(c echo.Context, tenant string) error {
	var body api.NewTenantKey
	if err := decode(c, &body); err != nil {
		return err
	}
	return answer(c, http.StatusCreated)(s.Keys.CreateForTenant(c.Request().Context(), callerOf(c), tenant, body))
}

func (s *server) GetTenantKey(c echo.Context, tenant, id string) error {
	return answer(c, http.StatusOK)(s.Keys.Get(c.Request().Context(), callerOf(c), &tenant, id))
}

func (s *server) RevokeTenantKey(c echo.Context, tenant, id string) error {
	return noContent(c, s.Keys.Revoke(c.Request().Context(), callerOf(c), &tenant, id))
}
