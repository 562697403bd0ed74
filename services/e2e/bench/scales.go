package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// scales are the workloads that show how cost grows. Each runs at a tenth of its size, and then whole.
func (b *bench) scales() (all []workload) {
	for _, w := range []struct {
		name string
		size int
		run  func(ctx context.Context, size int) error
	}{
		{"hanging endpoints", 1000, b.hangingEndpoints},
		{"events in one tenant's burst", 200_000, b.burst},
		{"waiting retries", 1_000_000, b.waitingRetries},
		{"webhooks", 100_000, b.manyWebhooks},
		{"replayed deliveries", 100_000, b.bulkReplay},
	} {
		for _, size := range []int{b.scaled(w.size / 10), b.scaled(w.size)} {
			all = append(all, workload{fmt.Sprint("Scale: ", size, " ", w.name), func(ctx context.Context) error { return w.run(ctx, size) }})
		}
	}
	return append(all, workload{"Idle", b.idle})
}

func retryEvery(wait string, times int) harness.JSON {
	waits := make([]string, times)
	for i := range waits {
		waits[i] = wait
	}
	return harness.JSON{"waits": waits}
}

// hangingEndpoints queues 500 deliveries for each.
func (b *bench) hangingEndpoints(ctx context.Context, endpoints int) error {
	return b.withWebhooks(ctx, b.plain(0, 1), func(h *hookline, r *receiver) error {
		const maxConcurrency = 8
		perTenant, queued := max(1, endpoints/tenants), spread(500*tenants, sideGroup)
		recovered, inFlight := make(chan struct{}), make([]atomic.Int32, tenants*perTenant)
		var excess atomic.Int64
		t := newTally(queued.count, perTenant)
		t.behave = func(w http.ResponseWriter, request *http.Request, event, endpoint int) bool {
			select {
			case <-recovered:
				// Only now, since the receiver sees a request end a little after its sender has given up on it.
				defer inFlight[endpoint].Add(-1)
				if inFlight[endpoint].Add(1) > maxConcurrency {
					excess.Add(1)
				}
				time.Sleep(time.Millisecond)
				return true
			default:
				return hang(recovered)(w, request, event, endpoint)
			}
		}
		r.expect(sideGroup, t)
		err := enrol(ctx, h, r, sideGroup, tenants, perTenant, func(*receiver) harness.JSON {
			return harness.JSON{"maxConcurrency": maxConcurrency, "retry": retryEvery("5s", 50)}
		})
		if err != nil {
			return err
		}
		if err := h.single().flood(ctx, queued); err != nil {
			return err
		}

		p99, err := b.p99(ctx, h, r)
		if err != nil {
			return err
		}
		dispatcher, err := footprintOf(h.Dispatchers...)
		if err != nil {
			return err
		}
		b.check(p99 < 50*time.Millisecond, "healthy p99 beside %d queued deliveries is %v; target 50 ms", len(t.arrived), p99)
		note("the dispatcher has %d open files, and its peak memory is %d MB", dispatcher.files, dispatcher.peak)

		began := time.Now()
		close(recovered)
		if err := t.awaitAll(ctx); err != nil {
			return err
		}
		b.check(excess.Load() == 0, "all arrived %.0f s after the recovery, %d of them beyond maxConcurrency",
			time.Since(began).Seconds(), excess.Load())
		return nil
	})
}

func (b *bench) burst(ctx context.Context, size int) error {
	for _, w := range []struct {
		name   string
		way    func(*hookline) way
		events int
	}{
		{"HTTP", (*hookline).single, size},
		{"HTTP batches", (*hookline).batches, size},
		{"NATS through the SDK", (*hookline).sdk, size},
		{"single NATS publishes", (*hookline).singleNATS, size / 5},
	} {
		// With one partition, the quiet tenant is sure to share it.
		s := b.plain(0, 1)
		s.config.Env = []string{"HOOKLINE_PARTITIONS=1"}
		err := b.withWebhooks(ctx, s, func(h *hookline, r *receiver) error {
			if err := h.addWebhook(ctx, tenantName(1), r.url(sideGroup, 0), sideGroup, nil); err != nil {
				return err
			}
			s.count, s.tenant = w.events, func(int) string { return tenantName(0) }
			quiet := events{count: 100_000, bytes: kib, eventType: sideGroup, tenant: func(int) string { return tenantName(1) }}
			t, over := r.expect(sideGroup, newTally(quiet.count, 1)), make(chan struct{})

			var (
				loud errgroup.Group
				rate float64
			)
			loud.Go(func() (err error) {
				defer close(over)
				rate, _, err = s.deliver(ctx, w.way(h), r)
				return err
			})
			sent, err := h.single().pace(ctx, quiet, 100, t, over)
			if err := errors.Join(err, loud.Wait(), t.await(ctx, sent)); err != nil {
				return err
			}
			b.check(
				t.latency(0.99) < time.Second,
				"%d by %s, at %.0f/s: the quiet tenant's p99 is %v; target 1 s",
				w.events,
				w.name,
				rate,
				t.latency(0.99),
			)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// compared measures throughput before and after a change to an installation.
func (b *bench) compared(ctx context.Context, least float64, change, then func(*hookline, *receiver) error) error {
	s := b.plain(100_000, 1)
	return b.withWebhooks(ctx, s, func(h *hookline, r *receiver) error {
		before, err := b.throughput(ctx, h, r, s)
		if err != nil {
			return err
		}
		if err := change(h, r); err != nil {
			return err
		}
		after, err := b.throughput(ctx, h, r, s)
		if err != nil {
			return err
		}
		b.check(after >= least*before, "throughput is %.0f%% of what it was; target %.0f%%", 100*after/before, 100*least)
		return then(h, r)
	})
}

func (b *bench) waitingRetries(ctx context.Context, retries int) error {
	return b.compared(ctx, 0.9, func(h *hookline, r *receiver) error {
		const perTenant = 10
		failing := spread(retries/perTenant, sideGroup)
		t := newTally(failing.count, perTenant)
		t.behave = func(w http.ResponseWriter, _ *http.Request, _, _ int) bool {
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		}
		r.expect(sideGroup, t)
		earlier, err := h.recorded(ctx)
		err = errors.Join(err, enrol(ctx, h, r, sideGroup, tenants, perTenant, func(*receiver) harness.JSON {
			return harness.JSON{"retry": retryEvery("1h", 1)}
		}))
		if err := errors.Join(err, h.single().flood(ctx, failing), t.awaitAll(ctx)); err != nil {
			return err
		}
		_, err = h.awaitHistory(ctx, earlier+len(t.arrived))
		return err
	}, func(h *hookline, r *receiver) error {
		late, err := b.retryLateness(ctx, h, r)
		if err != nil {
			return err
		}
		b.check(late <= time.Second, "the latest of the retries that fell due was %v late; target 1 s", late)
		return b.brokerMemory(ctx, h, r)
	})
}

// brokerMemory also tells what the waiting retries themselves take, without the buffers that the floods have left.
func (b *bench) brokerMemory(ctx context.Context, h *hookline, r *receiver) error {
	broker := h.Brokers[0].Process
	memory, err := footprintOf(broker)
	if err != nil {
		return err
	}
	b.check(memory.now < 200, "the broker's memory is %d MB, after a peak of %d under load; target 200", memory.now, memory.peak)
	broker.Kill()
	if err := h.StartAll(ctx); err != nil {
		return err
	}
	if _, err := b.p99(ctx, h, r); err != nil {
		return err
	}
	memory, err = footprintOf(broker)
	note("after kill -9 and a spell at 200/s, it is %d MB", memory.now)
	return err
}

// retryLateness fails 200 deliveries a second once, with a wait that takes three tiers.
func (b *bench) retryLateness(ctx context.Context, h *hookline, r *receiver) (time.Duration, error) {
	const group, wait = "retried", 7 * time.Second
	e := spread(b.scaled(3000), group)
	t, failed := newTally(e.count, 1), make([]atomic.Int64, e.count)
	t.behave = func(w http.ResponseWriter, _ *http.Request, event, _ int) bool {
		if failed[event].CompareAndSwap(0, time.Now().UnixNano()) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return false
		}
		return true
	}
	r.expect(group, t)
	err := enrol(ctx, h, r, group, tenants, 1, func(*receiver) harness.JSON { return harness.JSON{"retry": retryEvery(wait.String(), 1)} })
	if err != nil {
		return 0, err
	}
	_, err = h.single().pace(ctx, e, 200, t, nil)
	if err := errors.Join(err, t.awaitAll(ctx)); err != nil {
		return 0, err
	}
	t.sent = failed
	if early := t.latency(0); early < wait {
		return 0, fmt.Errorf("a retry came after %v, and its wait is %v", early, wait)
	}
	return t.latency(1) - wait, nil
}

// manyWebhooks gives them to the tenants that publish, so that every event is matched against all of its tenant's.
func (b *bench) manyWebhooks(ctx context.Context, webhooks int) error {
	perTenant := max(1, webhooks/tenants-1)
	return b.compared(ctx, 0.8, func(h *hookline, r *receiver) error {
		began := time.Now()
		if err := enrol(ctx, h, r, sideGroup, tenants, perTenant, nil); err != nil {
			return err
		}
		note("created at %.0f/s", float64(perTenant*tenants)/time.Since(began).Seconds())
		for _, p := range h.Services() {
			if err := p.Stop(); err != nil {
				return err
			}
		}
		h.client.CloseIdleConnections()
		began = time.Now()
		if err := harness.StartProcesses(ctx, h.Services()...); err != nil {
			return err
		}
		if _, _, err := (shape{events: spread(tenants, mainGroup), fanout: 1}).deliver(ctx, h.single(), r); err != nil {
			return err
		}
		took := time.Since(began)
		memory, err := footprintOf(h.Services()...)
		b.check(took < 5*time.Second, "after a restart, every tenant had a delivery in %.1f s, in %d MB; target 5 s", took.Seconds(), memory.peak)
		return err
	}, func(h *hookline, r *receiver) error {
		wide := shape{events: spread(1, sideGroup), fanout: perTenant}
		wide.bytes = 256 * kib
		var written atomic.Int64
		tap, err := h.js.Conn().Subscribe("hookline.>", func(msg *nats.Msg) { written.Add(int64(len(msg.Data))) })
		if err != nil {
			return err
		}
		_, _, err = wide.deliver(ctx, h.single(), r)
		if err := errors.Join(err, health.Sleep(ctx, time.Second), tap.Unsubscribe()); err != nil {
			return err
		}
		// Once as the event, and once with all of its deliveries. The rest is outcomes.
		copies := float64(written.Load()) / float64(wide.bytes)
		b.check(copies < 4, "one event to %d webhooks wrote %.1f times its size to all streams together", perTenant, copies)
		return nil
	})
}

func (b *bench) idle(ctx context.Context) error {
	s := b.plain(1000, 1)
	return b.withWebhooks(ctx, s, func(h *hookline, r *receiver) error {
		const rest, period = 10 * time.Second, 30 * time.Second
		if _, _, err := s.deliver(ctx, h.single(), r); err != nil {
			return err
		}
		if err := health.Sleep(ctx, rest); err != nil {
			return err
		}
		before := h.cpu()
		if err := health.Sleep(ctx, period); err != nil {
			return err
		}
		used := h.cpu().since(before)
		delete(used, "benchmark")
		var total time.Duration
		for _, d := range used {
			total += d
		}
		note("in %v: %v", period, used)
		b.check(total < period/50, "the services, NATS and PostgreSQL use %.1f%% of a core; target 2%%", 100*total.Seconds()/period.Seconds())
		return nil
	})
}
