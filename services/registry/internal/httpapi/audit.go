package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
)

func (s *server) ListAuditLog(c echo.Context, params api.ListAuditLogParams) error {
	return answer(c, http.StatusOK)(audit.List(c.Request().Context(), s.Pool, callerOf(c), params))
}
