package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/api"
)

func (s *server) ListTenants(c echo.Context, params api.ListTenantsParams) error {
	return answer(c, http.StatusOK)(s.Tenants.List(c.Request().Context(), callerOf(c), params))
}

func (s *server) CreateTenant(c echo.Context) error {
	var body api.NewTenant
	if err := decode(c, &body); err != nil {
		return err
	}
	return answer(c, http.StatusCreated)(s.Tenants.Create(c.Request().Context(), callerOf(c), body))
}

func (s *server) GetTenant(c echo.Context, tenant string) error {
	return answer(c, http.StatusOK)(s.Tenants.Get(c.Request().Context(), callerOf(c), tenant))
}

func (s *server) PutTenant(c echo.Context, id string) error {
	var body api.TenantUpsert
	if err := decodeOptional(c, &body); err != nil {
		return err
	}
	tenant, created, err := s.Tenants.Put(c.Request().Context(), callerOf(c), id, body)
	if created {
		return answer(c, http.StatusCreated)(tenant, err)
	}
	return answer(c, http.StatusOK)(tenant, err)
}

func (s *server) DeleteTenant(c echo.Context, tenant string) error {
	return noContent(c, s.Tenants.Delete(c.Request().Context(), callerOf(c), tenant))
}
