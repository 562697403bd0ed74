// Package telemetry sets up OpenTelemetry's globals from the standard OTEL_* variables.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace/noop"
)

// Config names the process. OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES win over it.
type Config struct {
	Service string
	Version string
	// Log gets the errors of exporting.
	Log *slog.Logger
}

// Telemetry is the running exporters.
type Telemetry struct {
	// Metrics serves Prometheus's text format, whether or not OTLP is on.
	Metrics http.Handler

	shutdowns []func(context.Context) error
}

// Start installs the global providers and propagator. Without a trace exporter, spans cost next to nothing.
func Start(ctx context.Context, cfg Config) (*Telemetry, error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { cfg.Log.Warn("telemetry failed", "error", err) }))
	// Baggage is left out: it is the producer's, and Hookline has no use for it.
	otel.SetTextMapPropagator(propagation.TraceContext{})

	identity, err := resource.New(ctx,
		resource.WithAttributes(
			semconv.ServiceName(cfg.Service), semconv.ServiceVersion(cfg.Version), semconv.ServiceInstanceID(uuid.NewString()),
		),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv(),
	)
	if err != nil {
		return nil, fmt.Errorf("describe the process for telemetry: %w", err)
	}
	t := &Telemetry{}
	if err := t.startTraces(ctx, identity); err != nil {
		return nil, err
	}
	if err := t.startMetrics(ctx, identity); err != nil {
		return nil, errors.Join(err, t.Shutdown(ctx))
	}
	return t, nil
}

func (t *Telemetry) startTraces(ctx context.Context, identity *resource.Resource) error {
	exporter, err := spanExporter(ctx)
	if err != nil {
		return err
	}
	if exporter == nil {
		otel.SetTracerProvider(noop.NewTracerProvider())
		return nil
	}
	provider := trace.NewTracerProvider(trace.WithResource(identity), trace.WithBatcher(exporter))
	otel.SetTracerProvider(provider)
	t.shutdowns = append(t.shutdowns, provider.Shutdown)
	return nil
}

func (t *Telemetry) startMetrics(ctx context.Context, identity *resource.Resource) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return err
	}
	options := []metric.Option{metric.WithResource(identity), metric.WithReader(scraped)}

	exporter, err := metricExporter(ctx)
	if err != nil {
		return err
	}
	if exporter != nil {
		options = append(options, metric.WithReader(metric.NewPeriodicReader(exporter)))
	}
	provider := metric.NewMeterProvider(options...)
	otel.SetMeterProvider(provider)
	t.shutdowns = append(t.shutdowns, provider.Shutdown)
	t.Metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	return nil
}

// Shutdown sends what is still buffered, for as long as ctx allows.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	var errs []error
	for _, shutdown := range t.shutdowns {
		errs = append(errs, shutdown(ctx))
	}
	return errors.Join(errs...)
}
