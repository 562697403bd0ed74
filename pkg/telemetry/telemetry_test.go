package telemetry_test

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"

	"github.com/hookline-dev/hookline/pkg/telemetry"
	"github.com/hookline-dev/hookline/pkg/traceparent"
)

// The tests that start telemetry set variables and globals, so they cannot run in parallel.

func start(t *testing.T, variables ...string) (*telemetry.Telemetry, error) {
	t.Helper()
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return telemetry.Start(t.Context(), telemetry.Config{Service: "the-service", Version: "v1", Log: slog.New(slog.DiscardHandler)})
}

func record(t *testing.T) (recording bool) {
	t.Helper()
	counter, err := otel.Meter("test").Int64Counter("things.done")
	require.NoError(t, err)
	counter.Add(t.Context(), 3)
	_, span := otel.Tracer("test").Start(t.Context(), "the-span")
	defer span.End()
	return span.IsRecording()
}

func TestWithoutACollectorMetricsAreOnlyScraped(t *testing.T) {
	exporters, err := start(t, "OTEL_EXPORTER_OTLP_ENDPOINT=")
	require.NoError(t, err)
	require.False(t, record(t))
	require.HTTPBodyContains(t, exporters.Metrics.ServeHTTP, http.MethodGet, "/", nil, "things_done_total 3")
	require.NoError(t, exporters.Shutdown(t.Context()))
}

// collect runs a collector that takes both protocols, and returns what it has got, by path.
func collect(t *testing.T) (url string, received func() map[string]string) {
	t.Helper()
	var mu sync.Mutex
	bodies := map[string]string{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		bodies[r.URL.Path] += string(body)
		if r.Header.Get("Content-Type") == "application/grpc" {
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
			_, _ = w.Write(make([]byte, 5)) // One empty message.
		}
	}))
	server.Config.Protocols = &http.Protocols{}
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL, func() map[string]string {
		mu.Lock()
		defer mu.Unlock()
		return bodies
	}
}

func TestVariablesChooseWhatIsExported(t *testing.T) {
	const grpc = "/opentelemetry.proto.collector."
	for variable, want := range map[string]map[string]string{
		"OTEL_EXPORTER_OTLP_PROTOCOL=": {"/v1/traces": "the-span", "/v1/metrics": "things.done"},
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc": {
			grpc + "trace.v1.TraceService/Export": "the-span", grpc + "metrics.v1.MetricsService/Export": "things.done",
		},
		"OTEL_METRICS_EXPORTER=none":     {"/v1/traces": "the-service"},
		"OTEL_TRACES_SAMPLER=always_off": {"/v1/metrics": "the-service"},
		"OTEL_SERVICE_NAME=renamed":      {"/v1/traces": "renamed", "/v1/metrics": "renamed"},
		"OTEL_SDK_DISABLED=true":         {},
	} {
		t.Run(variable, func(t *testing.T) {
			url, received := collect(t)
			exporters, err := start(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+url, variable)
			require.NoError(t, err)
			record(t)
			require.NoError(t, exporters.Shutdown(t.Context()))
			require.Len(t, received(), len(want))
			for path, text := range want {
				require.Contains(t, received()[path], text, path)
			}
		})
	}
}

func TestUnknownExportersAreRefused(t *testing.T) {
	_, err := start(t, "OTEL_TRACES_EXPORTER=zipkin")
	require.ErrorContains(t, err, "OTEL_TRACES_EXPORTER")
	_, err = start(t, "OTEL_TRACES_EXPORTER=otlp", "OTEL_EXPORTER_OTLP_PROTOCOL=http/json")
	require.ErrorContains(t, err, "OTEL_EXPORTER_OTLP_PROTOCOL")
}

func TestLogsCarryTheTrace(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	log := slog.New(telemetry.WithTraceIDs(slog.NewJSONHandler(&out, nil))).With("service", "fanout")
	log.InfoContext(t.Context(), "outside")
	require.NotContains(t, out.String(), "trace_id")
	log.InfoContext(traceparent.Resume(t.Context(), "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"), "inside")
	require.Contains(t, out.String(), `"trace_id":"4bf92f3577b34da6a3ce929d0e0e4736","span_id":"00f067aa0ba902b7"`)
}
