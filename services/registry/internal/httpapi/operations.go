package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/api"
)

func (s *server) ListDeadLetters(c echo.Context, params api.ListDeadLettersParams) error {
	return answer(c, http.StatusOK)(s.History.ListDeadLetters(c.Request().Context(), callerOf(c), params))
}

func (s *server) GetDeadLetter(c echo.Context, id string) error {
	return answer(c, http.StatusOK)(s.History.GetDeadLetter(c.Request().Context(), callerOf(c), id))
}

func (s *server) DiscardDeadLetter(c echo.Context, id string) error {
	return noContent(c, s.History.DiscardDeadLetter(c.Request().Context(), callerOf(c), id))
}

func (s *server) GetStatus(c echo.Context) error {
	return answer(c, http.StatusOK)(s.Status.Get(c.Request().Context(), callerOf(c)))
}
