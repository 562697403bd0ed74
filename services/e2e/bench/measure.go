package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// The groups of endpoints. Each has the event type of its name.
const (
	mainGroup = "main"
	sideGroup = "side"
)

// sender is a product under measurement.
type sender interface {
	addTenant(ctx context.Context, tenant string) error
	addWebhook(ctx context.Context, tenant, url, eventType string, settings harness.JSON) error
	single() way
}

// shape is a workload that measures throughput.
type shape struct {
	events
	fanout int
	// delay is how long the receiver takes.
	delay time.Duration
	// way is how Hookline is published to, if not by single HTTP requests.
	way        func(*hookline) way
	settings   func(*receiver) harness.JSON
	clientAuth tls.ClientAuthType
	config     harness.Config
}

func (b *bench) plain(events, fanout int) shape {
	return shape{events: spread(b.scaled(events), mainGroup), fanout: fanout}
}

// enrol gives each tenant the same number of webhooks in a group.
func enrol(
	ctx context.Context,
	s sender,
	r *receiver,
	group string,
	tenantCount, perTenant int,
	settings func(*receiver) harness.JSON,
) error {
	if err := each(ctx, tenants, 16, func(ctx context.Context, i int) error { return s.addTenant(ctx, tenantName(i)) }); err != nil {
		return err
	}
	return each(ctx, tenantCount*perTenant, 64, func(ctx context.Context, i int) error {
		var own harness.JSON
		if settings != nil {
			own = settings(r)
		}
		tenant := i % tenantCount
		return s.addWebhook(ctx, tenantName(tenant), r.url(group, tenant*perTenant+i/tenantCount), group, own)
	})
}

// deliver floods, and returns the deliveries a second from the first publish to the last delivery.
func (s shape) deliver(ctx context.Context, w way, r *receiver) (float64, *tally, error) {
	t := newTally(s.count, s.fanout)
	if s.delay > 0 {
		t.behave = func(http.ResponseWriter, *http.Request, int, int) bool {
			time.Sleep(s.delay)
			return true
		}
	}
	r.expect(s.eventType, t)
	began := time.Now()
	if err := w.flood(ctx, s.events); err != nil {
		return 0, nil, err
	}
	err := t.awaitAll(ctx)
	return float64(len(t.arrived)) / t.lastArrival().Sub(began).Seconds(), t, err
}

// throughput is [shape.deliver] for Hookline, which must also keep its history and send nothing twice.
func (b *bench) throughput(ctx context.Context, h *hookline, r *receiver, s shape) (float64, error) {
	w := h.single()
	if s.way != nil {
		w = s.way(h)
	}
	earlier, err := h.recorded(ctx)
	if err != nil {
		return 0, err
	}
	var profiling errgroup.Group
	if b.profiles != "" {
		profiling.Go(func() error {
			time.Sleep(2 * time.Second)
			return h.profile(ctx, b.profiles)
		})
	}
	before := h.cpu()
	rate, t, err := s.deliver(ctx, w, r)
	if err != nil {
		return 0, err
	}
	used := h.cpu().since(before)
	caughtUp, err := h.awaitHistory(ctx, earlier+len(t.arrived))
	if err := errors.Join(err, profiling.Wait()); err != nil {
		return 0, err
	}
	if n := t.repeated.Load(); n > 0 {
		return 0, fmt.Errorf("%d deliveries came twice", n)
	}
	note("%.0f/s; %s", rate, used.per(len(t.arrived)))
	if lag := caughtUp.Sub(t.lastArrival()); lag > 2*time.Second {
		b.check(false, "history caught up %.1f s after the last delivery; target 2 s", lag.Seconds())
	}
	return rate, nil
}

// withWebhooks prepares a new installation for a shape.
func (b *bench) withWebhooks(ctx context.Context, s shape, use func(*hookline, *receiver) error) error {
	r := b.newReceiver(s.clientAuth)
	defer r.stop()
	return b.withHookline(ctx, s.config, func(h *hookline) error {
		if err := enrol(ctx, h, r, mainGroup, tenants, s.fanout, s.settings); err != nil {
			return err
		}
		return use(h, r)
	})
}

// freshThroughput measures a shape on a new installation, and also returns the services' peak memory.
func (b *bench) freshThroughput(ctx context.Context, s shape) (rate float64, memory footprint, err error) {
	err = b.withWebhooks(ctx, s, func(h *hookline, r *receiver) (err error) {
		if rate, err = b.throughput(ctx, h, r, s); err == nil {
			memory, err = footprintOf(h.Services()...)
			note("peak MB: %s", memory.each)
		}
		return err
	})
	return rate, memory, err
}

// p99 publishes 200 events a second to the main group.
func (b *bench) p99(ctx context.Context, s sender, r *receiver) (time.Duration, error) {
	e := spread(b.scaled(3000), mainGroup)
	t := r.expect(mainGroup, newTally(e.count, 1))
	if _, err := s.single().pace(ctx, e, 200, t, nil); err != nil {
		return 0, err
	}
	if err := t.awaitAll(ctx); err != nil {
		return 0, err
	}
	return t.latency(0.99), nil
}
