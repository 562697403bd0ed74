package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/api"
)

func (s *server) CreatePortalLink(c echo.Context) error {
	var body api.NewPortalLink
	if err := decodeOptional(c, &body); err != nil {
		return err
	}
	origin := c.Scheme() + "://" + c.Request().Host
	return answer(c, http.StatusCreated)(s.Sessions.CreateLink(c.Request().Context(), callerOf(c), origin, body))
}
