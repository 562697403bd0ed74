package httpapi

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"
	"go.opentelemetry.io/otel/trace"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/traceparent"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/ingest"
)

// savedSlack allows for the byte-order mark and line break that a file adds to an event of the greatest size.
const savedSlack = 16

func (s *server) PublishEvent(c echo.Context, tenant string) error {
	body, err := readBody(c, event.MaxBytes+savedSlack, event.ErrTooLarge)
	if err != nil {
		return err
	}
	r := c.Request()
	id, err := s.Ingest.Publish(traced(r), tenant, r.Header.Get(idempotency.Header), event.Header(r.Header), body)
	return answer(c, http.StatusAccepted)(api.Accepted{ID: id}, err)
}

func (s *server) PublishBatch(c echo.Context) error {
	body, err := readBody(c, ingest.MaxBatchBytes+savedSlack, ingest.ErrBatchTooLarge)
	if err != nil {
		return err
	}
	outcomes, err := s.Ingest.PublishBatch(traced(c.Request()), c.Request().Header.Get(idempotency.Header), body)
	status, results := http.StatusAccepted, make([]api.BatchResult, len(outcomes))
	for i := range outcomes {
		if refusal := outcomes[i].Err; refusal != nil {
			status, results[i].Error = http.StatusMultiStatus, new(s.explain(c, refusal).Document())
		} else {
			results[i].ID = &outcomes[i].ID
		}
	}
	return answer(c, status)(api.BatchResults{Results: results}, err)
}

// traced keeps the producer's trace for the later stages, also where this service does not trace.
func traced(r *http.Request) context.Context {
	if trace.SpanContextFromContext(r.Context()).IsValid() {
		return r.Context()
	}
	return traceparent.Resume(r.Context(), r.Header.Get("Traceparent"))
}
