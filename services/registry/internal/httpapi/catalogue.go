package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/api"
)

func (s *server) ListEventTypes(c echo.Context, params api.ListEventTypesParams) error {
	return answer(c, http.StatusOK)(s.Catalogue.List(c.Request().Context(), params))
}

func (s *server) CreateEventType(c echo.Context) error {
	var body api.EventTypeSettings
	if err := decode(c, &body); err != nil {
		return err
	}
	return answer(c, http.StatusCreated)(s.Catalogue.Create(c.Request().Context(), callerOf(c), body))
}

func (s *server) GetEventType(c echo.Context, name string) error {
	return answer(c, http.StatusOK)(s.Catalogue.Get(c.Request().Context(), name))
}

func (s *server) PutEventType(c echo.Context, name string) error {
	var body api.EventTypeSettings
	if err := decodeOptional(c, &body); err != nil {
		return err
	}
	eventType, created, err := s.Catalogue.Put(c.Request().Context(), callerOf(c), name, body)
	if created {
		return answer(c, http.StatusCreated)(eventType, err)
	}
	return answer(c, http.StatusOK)(eventType, err)
}

func (s *server) UpdateEventType(c echo.Context, name string) error {
	patch, err := readBody(c, maxBodyBytes, errBodyTooLarge)
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK)(s.Catalogue.Update(c.Request().Context(), callerOf(c), name, patch))
}

func (s *server) DeleteEventType(c echo.Context, name string) error {
	return noContent(c, s.Catalogue.Delete(c.Request().Context(), callerOf(c), name))
}

func (s *server) GetAsyncAPI(c echo.Context, params api.GetAsyncAPIParams) error {
	p, err := s.Webhooks.Policy.Profile(params.Profile)
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK)(s.Catalogue.AsyncAPI(c.Request().Context(), p))
}
