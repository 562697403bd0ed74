package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/telemetry"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
	"github.com/hookline-dev/hookline/services/hookline/internal/ops"
)

const (
	flushTimeout   = 3 * time.Second
	opsReadTimeout = 10 * time.Second

	// heapFloor is allocated and never touched. The services keep so little that the collector,
	// which has no setting for a least heap, would else run dozens of times a second.
	heapFloor = 8 << 20
)

// runner serves until ctx ends, and then drains.
type runner func(ctx context.Context) error

// process is what surrounds the services: the log, telemetry and the ops listener.
type process struct {
	name     string
	settings *settings
	root     *slog.Logger
	log      *slog.Logger
	monitors map[string]*health.Monitor
}

func (s *settings) newProcess(name string, logTo io.Writer) *process {
	var level slog.Level
	_ = level.UnmarshalText([]byte(s.logLevel)) // The flag takes only levels.
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewJSONHandler(logTo, options)
	if s.logFormat == "text" {
		handler = slog.NewTextHandler(logTo, options)
	}
	root := slog.New(telemetry.WithTraceIDs(handler))
	p := &process{name: name, settings: s, root: root, log: root.With("service", name), monitors: map[string]*health.Monitor{}}
	slog.SetDefault(slog.New(libraryHandler{p.log.Handler()}))
	return p
}

// libraryHandler gets what libraries write with package log.
type libraryHandler struct{ slog.Handler }

// Handle drops net/http's quotation of a receiver's stray bytes, which may echo a secret or flood the log.
func (h libraryHandler) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "Unsolicited response") {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

// watch returns a service's log, and a monitor that /readyz reports on.
func (p *process) watch(service string) (*slog.Logger, *health.Monitor) {
	log := p.root.With("service", service)
	p.monitors[service] = health.NewMonitor(log)
	return log, p.monitors[service]
}

// report puts a service's last error in its log, where whatever collects JSON lines will find it.
func (p *process) report(err error) error {
	if err == nil {
		p.log.Info("stopped")
		return nil
	}
	p.log.Error("cannot go on", "error", err)
	return exit.ErrReported
}

func (p *process) runService(ctx context.Context, prepare func(context.Context, *process) (runner, error)) error {
	if err := checkNATSURL(p.settings.bus.URL); err != nil {
		return err
	}
	run, err := prepare(ctx, p)
	if err != nil {
		return err
	}
	listener, err := listen(ctx, "ops-listen", p.settings.opsListen)
	if err != nil {
		return err
	}
	defer listener.Close()
	return p.observe(ctx, listener, run)
}

// observe runs the services with telemetry, and answers on the ops listener until they have drained.
func (p *process) observe(ctx context.Context, listener net.Listener, run runner) error {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	exporters, err := telemetry.Start(ctx, telemetry.Config{Service: "hookline-" + p.name, Version: p.settings.version, Log: p.log})
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := exporters.Shutdown(ctx); err != nil {
			p.log.Warn("the last telemetry was not sent", "error", err)
		}
	}()

	if err := ops.MeasureReadiness(p.monitors); err != nil {
		return err
	}
	server := &http.Server{
		Handler:     ops.Handler(ctx, ops.Config{Monitors: p.monitors, Metrics: exporters.Metrics, Profiling: p.settings.profiling}),
		ReadTimeout: opsReadTimeout, IdleTimeout: 2 * time.Minute,
	}
	defer server.Close()
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.log.Error("the ops listener failed", "error", err)
		}
	}()
	p.log.Info("starting", "version", p.settings.version, "ops_address", listener.Addr().String())
	defer context.AfterFunc(ctx, func() { p.log.Info("draining") })()
	return run(ctx)
}

// listen binds a flag's address.
func listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is in use: stop what listens there, or choose another address with --%s", address, flag)
	case err != nil:
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return listener, nil
}
