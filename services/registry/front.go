package registry

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/httpapi"
)

// drainTimeout allows a test send with the longest timeout to end.
const drainTimeout = 35 * time.Second

// front is the HTTP server. It outlasts a broker that is replaced, and answers 503 while there is no API behind it.
type front struct {
	server  *http.Server
	api     atomic.Pointer[echo.Echo]
	serving sync.WaitGroup
}

func openFront(listener net.Listener, log *slog.Logger, monitor *health.Monitor) *front {
	f := &front{}
	f.server = &http.Server{
		Handler:           f,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      time.Minute + httpapi.ChangeTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	f.serving.Go(func() {
		if err := f.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			monitor.Report("accept connections", err)
		}
	})
	return f
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if api := f.api.Load(); api != nil {
		api.ServeHTTP(w, r)
		return
	}
	httpapi.WriteProblem(w, problem.Unavailable("the registry is starting; its /readyz says what it waits for"))
}

func (f *front) route(api *echo.Echo) { f.api.Store(api) }

// drain takes no more requests, and waits for those in flight.
func (f *front) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	_ = f.server.Shutdown(ctx) // What is left then is cut off.
	f.close()
}

func (f *front) close() {
	_ = f.server.Close() // Its only error is the listener's, which is no longer needed.
	f.serving.Wait()
}
