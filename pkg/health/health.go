// Package health keeps track of what a service cannot do right now, for its log and /readyz.
package health

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	startup      = "start"
	firstBackoff = 20 * time.Millisecond
	maxBackoff   = time.Second
)

// Monitor lists the tasks of one service that are failing. It is safe for concurrent use.
type Monitor struct {
	log *slog.Logger

	mu      sync.Mutex
	failing map[string]string
}

// NewMonitor returns a monitor that is not ready until [Monitor.Started] is called.
func NewMonitor(log *slog.Logger) *Monitor {
	m := &Monitor{log: log, failing: map[string]string{}}
	m.Starting()
	return m
}

// Starting marks the service as not ready, and forgets the failures of an earlier start.
func (m *Monitor) Starting() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failing = map[string]string{startup: "not finished"}
}

// Started marks the end of start-up.
func (m *Monitor) Started() {
	m.forget(startup)
	m.log.Info("started")
}

// Problems returns the last error of each failing task. The service is ready when there are none.
func (m *Monitor) Problems() map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.failing)
}

// Report records how a task last went, and logs when that changes.
func (m *Monitor) Report(task string, err error) {
	if err == nil {
		if m.forget(task) {
			m.log.Info("recovered", "task", task)
		}
		return
	}
	m.mu.Lock()
	_, known := m.failing[task]
	m.failing[task] = err.Error()
	m.mu.Unlock()
	if !known {
		m.log.Warn("failing", "task", task, "error", err)
	}
}

func (m *Monitor) forget(task string) (known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, known = m.failing[task]
	delete(m.failing, task)
	return known
}

// Retry calls try until it succeeds, returns a [Permanent] error, or ctx ends.
// In between, the task counts as failing.
func (m *Monitor) Retry(ctx context.Context, task string, try func(context.Context) error) error {
	defer m.forget(task)
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := try(ctx)
		if final, ok := errors.AsType[permanent](err); ok {
			return final.error
		}
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if m.Report(task, err); err == nil {
			return nil
		}
		if err := Sleep(ctx, backoff/2+rand.N(backoff/2)); err != nil {
			return err
		}
	}
}

// Every calls pass now and again at each multiple of interval, until ctx ends.
// The task counts as failing while its last pass failed, so such a pass is soon tried again.
func (m *Monitor) Every(ctx context.Context, task string, interval time.Duration, pass func(context.Context) error) {
	defer m.forget(task)
	for {
		period := interval
		if err := pass(ctx); ctx.Err() == nil {
			if m.Report(task, err); err != nil {
				period = min(interval, maxBackoff)
			}
		}
		// So the tasks of an idle system wake it together, which costs much less than one by one.
		if now := time.Now(); Sleep(ctx, now.Truncate(period).Add(period).Sub(now)) != nil {
			return
		}
	}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks err as one that trying again cannot mend.
func Permanent(err error) error { return permanent{err} }

// Sleep waits for d, or returns ctx's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
