// Package feed carries changes of tenants, webhooks and event types from PostgreSQL to the broker.
//
// A change commits with a row in the outbox, and its caller is answered only once the row is published.
// Replicas relay without locks, so a frozen one holds up nobody: readers ignore a version that is not newer.
package feed

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/problem"
)

const (
	// sweepEvery is how long the rows of a replica that crashed can wait.
	sweepEvery    = time.Second
	commitTimeout = 15 * time.Second
	relayTask     = "publish changes"

	stored = "the change is stored, and takes effect once "
)

// ErrRulesWait says that dispatchers have a change, and that fan-out gets it when the events stream has room.
var ErrRulesWait = storageFull()

func storageFull() error {
	return problem.New(http.StatusServiceUnavailable, "storage_full", stored+"the broker's storage has room")
}

// Feed is one replica's relay. It is safe for concurrent use.
type Feed struct {
	pool    *pgxpool.Pool
	bus     *bus.Bus
	monitor *health.Monitor

	// next is the pass that has not begun yet.
	next    atomic.Pointer[pass]
	wake    chan struct{}
	stopped chan struct{}
}

type pass struct {
	done chan struct{}
	err  error
}

// Start fills an empty broker, and then relays until stop is called.
// The relay outlives ctx, so that requests can finish while the service drains.
func Start(ctx context.Context, pool *pgxpool.Pool, b *bus.Bus, monitor *health.Monitor) (f *Feed, stop func(), err error) {
	f = &Feed{pool: pool, bus: b, monitor: monitor, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	if err := monitor.Retry(ctx, "fill the broker", f.refill); err != nil {
		return nil, nil, err
	}
	f.next.Store(&pass{done: make(chan struct{})})
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go f.run(ctx)
	return f, func() {
		cancel()
		<-f.stopped
	}, nil
}

// Commit runs change in a transaction, and returns when what it added to the outbox is on the broker.
func (f *Feed) Commit(ctx context.Context, change func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	if err := pgx.BeginFunc(ctx, f.pool, func(tx pgx.Tx) error { return change(ctx, tx) }); err != nil {
		return err
	}
	return f.Flush(ctx)
}

// Flush returns when all changes that were committed before the call are on the broker.
func (f *Feed) Flush(ctx context.Context) error {
	p := f.next.Load()
	select {
	case f.wake <- struct{}{}:
	default:
	}
	select {
	case <-p.done:
		switch {
		case p.err == nil:
			return nil
		case errors.Is(p.err, ErrRulesWait):
			return ErrRulesWait
		case errors.Is(p.err, bus.ErrFull):
			return storageFull()
		}
	case <-f.stopped:
	case <-ctx.Done():
	}
	return problem.Unavailable(stored + "it reaches the broker")
}

func (f *Feed) run(ctx context.Context) {
	defer close(f.stopped)
	defer f.monitor.Report(relayTask, nil)
	for {
		p := f.next.Swap(&pass{done: make(chan struct{})})
		p.err = f.relay(ctx)
		close(p.done)
		// A full broker is no reason to take a replica out of service: the operator needs the API to mend it.
		if ctx.Err() == nil && !errors.Is(p.err, bus.ErrFull) {
			f.monitor.Report(relayTask, p.err)
		}
		select {
		case <-f.wake:
		case <-time.After(sweepEvery):
		case <-ctx.Done():
			return
		}
	}
}
