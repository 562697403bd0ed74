package httpapi

import (
	"encoding/json"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
)

func (s *server) ListEvents(c echo.Context, params api.ListEventsParams) error {
	list, err := s.History.ListEvents(c.Request().Context(), callerOf(c), params)
	if err != nil {
		return err
	}
	body := []byte(`{"data":[`)
	for i, e := range list.Data {
		if i > 0 {
			body = append(body, ',')
		}
		if body, err = appendEvent(body, e); err != nil {
			return err
		}
	}
	cursor, err := json.Marshal(list.NextCursor)
	if err != nil {
		return err
	}
	return c.JSONBlob(http.StatusOK, append(append(append(body, `],"nextCursor":`...), cursor...), "}\n"...))
}

func (s *server) GetEvent(c echo.Context, id string) error {
	e, err := s.History.GetEvent(c.Request().Context(), callerOf(c), id)
	if err != nil {
		return err
	}
	body, err := appendEvent(nil, e)
	if err != nil {
		return err
	}
	return c.JSONBlob(http.StatusOK, append(body, '\n'))
}

// appendEvent splices the data in, since the encoder would change its spacing and escapes.
func appendEvent(body []byte, e api.Event) ([]byte, error) {
	rest, err := json.Marshal(struct {
		api.Event
		Data *struct{} `json:"data,omitempty"`
	}{Event: e})
	if err != nil {
		return nil, err
	}
	body = append(append(body, rest[:len(rest)-1]...), `,"data":`...)
	return append(append(body, e.Data...), '}'), nil
}

func (s *server) ListDeliveries(c echo.Context, params api.ListDeliveriesParams) error {
	return answer(c, http.StatusOK)(s.History.ListDeliveries(c.Request().Context(), callerOf(c), params))
}

func (s *server) GetDelivery(c echo.Context, id string) error {
	return answer(c, http.StatusOK)(s.History.GetDelivery(c.Request().Context(), callerOf(c), id))
}

func (s *server) FollowAttempts(c echo.Context, params api.FollowAttemptsParams) error {
	return answer(c, http.StatusOK)(s.History.FollowAttempts(c.Request().Context(), callerOf(c), params))
}

func (s *server) CancelDeliveries(c echo.Context, params api.CancelDeliveriesParams) error {
	var filter api.DeliveryFilter
	if err := decodeOptional(c, &filter); err != nil {
		return err
	}
	fromQuery := api.DeliveryFilter{
		WebhookID: params.WebhookID, EventID: params.EventID, Status: params.Status, Type: params.Type,
		Since: (*api.Time)(params.Since), Until: (*api.Time)(params.Until),
	}
	if none := (api.DeliveryFilter{}); filter == none {
		filter = fromQuery
	} else if fromQuery != none {
		return problem.Invalid("", "give the filters in the query or in the body, not in both")
	}
	return answer(c, http.StatusOK)(s.Cancel.Deliveries(c.Request().Context(), callerOf(c), filter))
}
