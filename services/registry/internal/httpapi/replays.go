package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/api"
)

func (s *server) ReplayDelivery(c echo.Context, id string) error {
	if err := decodeOptional(c, &struct{}{}); err != nil {
		return err
	}
	return answer(c, http.StatusAccepted)(s.Replays.Delivery(c.Request().Context(), callerOf(c), id))
}

func (s *server) ReplayWebhook(c echo.Context, id string) error {
	var body api.WebhookReplay
	if err := decode(c, &body); err != nil {
		return err
	}
	job, err := s.Replays.Webhook(c.Request().Context(), callerOf(c), id, body)
	return answerJob(c, job, err)
}

func (s *server) ReplayDeadLetters(c echo.Context) error {
	var filter api.DeadLetterFilter
	if err := decodeOptional(c, &filter); err != nil {
		return err
	}
	job, err := s.Replays.DeadLetters(c.Request().Context(), callerOf(c), filter)
	return answerJob(c, job, err)
}

func answerJob(c echo.Context, job api.Replay, err error) error {
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderLocation, "/v1/replays/"+job.ID)
	return c.JSON(http.StatusAccepted, job)
}

func (s *server) GetReplay(c echo.Context, id string) error {
	return answer(c, http.StatusOK)(s.Replays.Get(c.Request().Context(), callerOf(c), id))
}

func (s *server) StopReplay(c echo.Context, id string) error {
	return noContent(c, s.Replays.Stop(c.Request().Context(), callerOf(c), id))
}
