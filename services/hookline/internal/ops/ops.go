// Package ops serves what an orchestrator and a monitoring system ask of a process.
package ops

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/pprof"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hookline-dev/hookline/pkg/health"
)

// Config is what the handler reports on.
type Config struct {
	// Monitors has one entry for each service in the process.
	Monitors map[string]*health.Monitor
	Metrics  http.Handler
	// Profiling adds /debug/pprof/.
	Profiling bool
}

// Readiness is the body of /readyz.
type Readiness struct {
	Ready bool `json:"ready"`
	// Failing has the last error of each failing task, by service.
	Failing map[string]map[string]string `json:"failing,omitempty"`
}

// Handler serves /healthz, /readyz and /metrics. The process is no longer ready once running has ended.
func Handler(running context.Context, cfg Config) http.Handler {
	mux := http.NewServeMux()
	// A restart mends no dependency, so liveness says only that the process answers.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		state := readiness(cfg.Monitors, running.Err() != nil)
		w.Header().Set("Content-Type", "application/json")
		if !state.Ready {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(state) // The prober has gone.
	})
	mux.Handle("GET /metrics", cfg.Metrics)
	if cfg.Profiling {
		// pprof.Cmdline is left out, since a command line may hold secrets.
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}

// MeasureReadiness lets an alert see what /readyz does, as the gauge hookline.ready.
func MeasureReadiness(monitors map[string]*health.Monitor) error {
	_, err := otel.Meter("hookline").Int64ObservableGauge("hookline.ready",
		metric.WithDescription("1 while none of the service's tasks is failing, and else 0."),
		metric.WithInt64Callback(func(_ context.Context, observer metric.Int64Observer) error {
			for service, monitor := range monitors {
				var ready int64
				if len(monitor.Problems()) == 0 {
					ready = 1
				}
				observer.Observe(ready, metric.WithAttributes(attribute.String("service", service)))
			}
			return nil
		}))
	return err
}

func readiness(monitors map[string]*health.Monitor, stopping bool) Readiness {
	failing := map[string]map[string]string{}
	for service, monitor := range monitors {
		problems := monitor.Problems()
		if stopping {
			problems["stop"] = "draining"
		}
		if len(problems) > 0 {
			failing[service] = problems
		}
	}
	return Readiness{Ready: len(failing) == 0, Failing: failing}
}
