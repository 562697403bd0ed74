package harness

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hookline-dev/hookline/pkg/child"
)

// stopTimeout allows a dispatcher to drain its longest attempt.
const stopTimeout = time.Minute

// Process is a program that can be started again, on the same ports and with the same log.
type Process struct {
	Name string
	// Command is the program and its arguments. It may be changed for the next Start, as may Env.
	Command []string
	// Env is laid over this process's environment, less its HOOKLINE_* and OTEL_* variables.
	Env []string
	// LogFile gets both standard output and standard error.
	LogFile string
	// URL is where clients reach a registry or a broker.
	URL string
	// OpsURL serves a service's /readyz and /metrics, or a broker's monitoring.
	OpsURL string

	readyPath string
	current   atomic.Pointer[child.Process]
}

// Environment returns this process's variables without those that would change Hookline's settings, and then extra.
func Environment(extra ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HOOKLINE_") || strings.HasPrefix(variable, "OTEL_")
	}), extra...)
}

// Start starts the process, and does not wait for it to be ready.
func (p *Process) Start() error {
	if p.Running() {
		return fmt.Errorf("%s is running already", p.Name)
	}
	log, err := os.OpenFile(p.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.Command[0], p.Command[1:]...) //nolint:noctx // It runs until it is stopped.
	cmd.Env, cmd.Stdout, cmd.Stderr = Environment(p.Env...), log, log
	started, err := child.Start(cmd, syscall.SIGKILL)
	if err == nil {
		p.current.Store(started)
	}
	return err
}

// Running reports whether the process has been started and has not ended. A paused one is running.
func (p *Process) Running() bool {
	current := p.current.Load()
	if current == nil {
		return false
	}
	select {
	case <-current.Done():
		return false
	default:
		return true
	}
}

// Pid returns the id of the last start.
func (p *Process) Pid() int { return p.current.Load().Pid() }

// Wait waits for the last start to end, and fails unless its exit code is 0.
func (p *Process) Wait() error { return p.current.Load().Wait() }

// Signal sends sig if the process is running.
func (p *Process) Signal(sig syscall.Signal) {
	if current := p.current.Load(); current != nil {
		current.Signal(sig)
	}
}

// Pause freezes the process, with its connections open.
func (p *Process) Pause() { p.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

// Kill is kill -9, and waits until the process has gone.
func (p *Process) Kill() {
	if current := p.current.Load(); current != nil {
		_ = current.Stop(syscall.SIGKILL, stopTimeout) // It says only that the process was killed.
	}
}

// Stop sends SIGTERM and waits. It fails unless the exit code is 0.
func (p *Process) Stop() error {
	if !p.Running() {
		return fmt.Errorf("%s is not running", p.Name)
	}
	if err := p.current.Load().Stop(syscall.SIGTERM, stopTimeout); err != nil {
		return fmt.Errorf("stop %s: %w", p.Name, err)
	}
	return nil
}

// Ready asks once whether the process is ready. The error holds its answer.
func (p *Process) Ready(ctx context.Context) error {
	_, err := p.Ops(ctx, p.readyPath)
	return err
}

// AwaitReady waits until the process is ready, and gives up if it ends.
func (p *Process) AwaitReady(ctx context.Context) error {
	err := Await(ctx, func() error {
		if !p.Running() {
			return fmt.Errorf("%w: it is not running:\n%s", ErrHopeless, p.Log())
		}
		return p.Ready(ctx)
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w", p.Name, err)
	}
	return nil
}

// Ops returns the body of a path of OpsURL, such as "/metrics". It fails unless the status is 2xx.
func (p *Process) Ops(ctx context.Context, path string) (string, error) {
	response, err := Client{URL: p.OpsURL}.Do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return "", err
	}
	return string(response.Body), response.Err()
}

// Log returns all that the process has printed, in all its starts.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.LogFile) // One that never started has none.
	return string(log)
}
