// Package httpapi is the HTTP API. Its handlers read a request, call the application and write the answer.
package httpapi

//go:generate oapi-codegen -config oapi-codegen.yaml ../../../../proto/openapi.yaml

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"go.opentelemetry.io/contrib/instrumentation/github.com/labstack/echo/otelecho"
	"go.opentelemetry.io/otel"
	"sigs.k8s.io/yaml"

	"github.com/hookline-dev/hookline/proto"
	"github.com/hookline-dev/hookline/services/registry/internal/cancel"
	"github.com/hookline-dev/hookline/services/registry/internal/catalogue"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
	"github.com/hookline-dev/hookline/services/registry/internal/history"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/ingest"
	"github.com/hookline-dev/hookline/services/registry/internal/keys"
	"github.com/hookline-dev/hookline/services/registry/internal/replay"
	"github.com/hookline-dev/hookline/services/registry/internal/sessions"
	"github.com/hookline-dev/hookline/services/registry/internal/status"
	"github.com/hookline-dev/hookline/services/registry/internal/tenants"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

// Services is the application behind the API.
type Services struct {
	Log         *slog.Logger
	Pool        *pgxpool.Pool
	Feed        *feed.Feed
	Idempotency *idempotency.Store
	Keys        *keys.Service
	Tenants     *tenants.Service
	Webhooks    *webhooks.Service
	Catalogue   *catalogue.Service
	Ingest      *ingest.Service
	History     *history.Service
	Cancel      *cancel.Service
	Replays     *replay.Service
	Status      *status.Service
	Sessions    *sessions.Service
}

type server struct {
	Services
	routes map[routeKey]route
}

// New returns the API's handler.
func New(services Services) (*echo.Echo, error) {
	document, err := yaml.YAMLToJSON(proto.OpenAPI)
	if err != nil {
		return nil, err
	}
	s := &server{Services: services}
	if s.routes, err = readRoutes(document); err != nil {
		return nil, err
	}
	e := echo.New()
	e.HTTPErrorHandler = s.answerError
	if tracing() {
		e.Use(otelecho.Middleware("hookline"))
	}
	e.Use(middleware.Recover(), s.admit)
	e.GET("/openapi.json", func(c echo.Context) error { return c.JSONBlob(http.StatusOK, document) })
	RegisterHandlers(e, s)
	return e, nil
}

// tracing reports whether a tracer is installed. Without one, the middleware would gather attributes for nobody.
func tracing() bool {
	_, span := otel.Tracer("").Start(context.Background(), "") // It is never ended, and so never exported.
	return span.SpanContext().IsValid()
}
