package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/history"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

func (s *server) ListWebhooks(c echo.Context, params api.ListWebhooksParams) error {
	return answer(c, http.StatusOK)(s.Webhooks.List(c.Request().Context(), callerOf(c), params))
}

func (s *server) CreateWebhook(c echo.Context) error {
	var body api.NewWebhook
	if err := decode(c, &body); err != nil {
		return err
	}
	return answer(c, http.StatusCreated)(s.Webhooks.Create(c.Request().Context(), callerOf(c), body))
}

func (s *server) GetWebhook(c echo.Context, id string) error {
	return answer(c, http.StatusOK)(s.Webhooks.Get(c.Request().Context(), callerOf(c), id))
}

func (s *server) UpdateWebhook(c echo.Context, id string) error {
	body, err := readBody(c, maxBodyBytes, errBodyTooLarge)
	if err != nil {
		return err
	}
	patch, err := webhooks.ParsePatch(body)
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK)(s.Webhooks.Update(c.Request().Context(), callerOf(c), id, patch))
}

func (s *server) DeleteWebhook(c echo.Context, id string) error {
	return noContent(c, s.Webhooks.Delete(c.Request().Context(), callerOf(c), id))
}

func (s *server) RotateWebhook(c echo.Context, id string) error {
	var body api.Rotation
	if err := decodeOptional(c, &body); err != nil {
		return err
	}
	return answer(c, http.StatusOK)(s.Webhooks.Rotate(c.Request().Context(), callerOf(c), id, body))
}

func (s *server) TestWebhook(c echo.Context, id string) error {
	var body api.TestSend
	if err := decodeOptional(c, &body); err != nil {
		return err
	}
	attempt, e, err := s.Webhooks.Test(c.Request().Context(), callerOf(c), id, body)
	return answer(c, http.StatusOK)(history.ShowAttempt(attempt, e.GetId()), err)
}
