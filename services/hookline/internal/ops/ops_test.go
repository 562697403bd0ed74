package ops_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/services/hookline/internal/ops"
)

func TestReadinessNamesWhatFails(t *testing.T) {
	t.Parallel()
	running, stop := context.WithCancel(t.Context())
	defer stop()
	monitor := health.NewMonitor(slog.New(slog.DiscardHandler))
	handler := ops.Handler(running, ops.Config{Monitors: map[string]*health.Monitor{"fanout": monitor}, Metrics: http.NotFoundHandler()})
	expect := func(status int, body string) {
		t.Helper()
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/readyz", nil))
		require.Equal(t, status, answer.Code)
		require.JSONEq(t, body, answer.Body.String())
		require.HTTPSuccess(t, handler.ServeHTTP, http.MethodGet, "/healthz", nil)
	}

	expect(http.StatusServiceUnavailable, `{"ready":false,"failing":{"fanout":{"start":"not finished"}}}`)
	monitor.Started()
	expect(http.StatusOK, `{"ready":true}`)
	monitor.Report("read", errors.New("gone"))
	expect(http.StatusServiceUnavailable, `{"ready":false,"failing":{"fanout":{"read":"gone"}}}`)
	monitor.Report("read", nil)
	stop()
	expect(http.StatusServiceUnavailable, `{"ready":false,"failing":{"fanout":{"stop":"draining"}}}`)
}

func TestProfilesNeedTheFlagAndOmitTheCommandLine(t *testing.T) {
	t.Parallel()
	off := ops.Handler(t.Context(), ops.Config{Metrics: http.NotFoundHandler()})
	on := ops.Handler(t.Context(), ops.Config{Metrics: http.NotFoundHandler(), Profiling: true})
	require.HTTPStatusCode(t, off.ServeHTTP, http.MethodGet, "/debug/pprof/heap", nil, http.StatusNotFound)
	require.HTTPStatusCode(t, on.ServeHTTP, http.MethodGet, "/debug/pprof/heap", nil, http.StatusOK)
	require.HTTPStatusCode(t, on.ServeHTTP, http.MethodGet, "/debug/pprof/cmdline", nil, http.StatusNotFound)
}
