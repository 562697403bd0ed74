package lanes_test

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// overflow is more than a partition keeps in memory.
var overflow = load{events: 3000, bytes: 8 << 10}

func hangUntil(recovered <-chan struct{}) func(context.Context, string, *wire.Event) bool {
	return func(ctx context.Context, webhook string, _ *wire.Event) bool {
		if strings.HasPrefix(webhook, "hanging") {
			select {
			case <-recovered:
			case <-ctx.Done():
			}
		}
		return ctx.Err() == nil
	}
}

func slowly(context.Context, string, *wire.Event) bool {
	time.Sleep(2 * time.Millisecond) // The endpoint's latency.
	return true
}

func TestABacklogIsParkedAndLaterSentOnce(t *testing.T) {
	t.Parallel()
	r, recovered := newRig(t), make(chan struct{})
	r.answer = hangUntil(recovered)
	r.put(&wire.Webhook{Id: "hanging", MaxConcurrency: 5})
	r.put(&wire.Webhook{Id: "healthy"})
	r.start()
	r.publish(overflow, "hanging", "healthy")

	r.await("healthy", overflow.events)
	r.awaitParked(true)
	close(recovered)
	r.await("hanging", overflow.events)
	r.awaitParked(false)
	assert.Len(t, r.arrivals("hanging"), overflow.events)
	assert.Len(t, r.arrivals("healthy"), overflow.events)
	r.locked(func() { assert.Equal(t, 5, r.peak["hanging"]) })
}

func TestEndpointsThatHangLeaveSocketsForOneThatAnswers(t *testing.T) {
	t.Parallel()
	r, recovered := newRig(t), make(chan struct{})
	defer close(recovered)
	r.answer, r.maxSockets = hangUntil(recovered), 32
	var hanging []string
	for i := range 100 {
		hanging = append(hanging, "hanging"+strconv.Itoa(i))
		r.put(&wire.Webhook{Id: hanging[i]})
	}
	r.put(&wire.Webhook{Id: "healthy"})
	r.start()
	r.publish(load{events: 1}, "healthy")
	r.await("healthy", 1)

	r.publish(load{events: 20}, hanging...)
	r.publish(load{events: 500}, "healthy")
	r.await("healthy", 501)
	r.locked(func() {
		total := 0
		for _, n := range r.inFlight {
			total += n
		}
		assert.Less(t, total, r.maxSockets)
	})
}

func TestAHandoverRepeatsNothing(t *testing.T) {
	t.Parallel()
	for name, ordered := range map[string]bool{"unordered": false, "ordered": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, l := newRig(t), overflow
			r.answer, l.keys = slowly, 7
			r.put(&wire.Webhook{Id: "a", MaxConcurrency: 4, Ordered: ordered})
			r.put(&wire.Webhook{Id: "b", MaxConcurrency: 8})
			r.publish(l, "a", "b")
			for step := 1; step <= 5; step++ {
				d := r.start()
				r.await("a", step*l.events/5)
				r.await("b", step*l.events/5)
				d.drain()
			}
			assert.Len(t, r.arrivals("a"), l.events)
			assert.Len(t, r.arrivals("b"), l.events)
			assert.Zero(t, bustest.Count(t, r.bus, bus.Parked))
		})
	}
}

func TestACrashLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.answer = slowly
	r.put(&wire.Webhook{Id: "a", MaxConcurrency: 4})
	r.publish(overflow, "a")
	for step := 1; step <= 3; step++ {
		d := r.start()
		r.await("a", step*overflow.events/4)
		d.crash()
	}
	r.start()
	r.await("a", overflow.events)
	r.awaitParked(false)
}

func TestADeliveryWaitsForTheVersionThatMatched(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.put(&wire.Webhook{Id: "behind"})
	r.put(&wire.Webhook{Id: "paused", Paused: true, Version: 2})
	r.put(&wire.Webhook{Id: "witness", Version: 2})
	r.start()
	r.publish(load{events: 10, version: 2}, "behind", "unknown", "paused", "witness")
	r.await("witness", 10)

	for _, id := range []string{"behind", "unknown", "paused"} {
		assert.Empty(t, r.arrivals(id))
		r.put(&wire.Webhook{Id: id, Version: 3})
		r.await(id, 10)
	}
}

func TestADeletionCancelsTheParkedBacklog(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.put(&wire.Webhook{Id: "a", Paused: true})
	r.start()
	r.publish(overflow, "a")
	r.awaitParked(true)
	r.put(&wire.Webhook{Id: "a", Version: 2, Deleted: true})
	r.awaitCancelled(overflow.events)
	r.awaitParked(false)
	assert.Empty(t, r.arrivals("a"))
}

func TestACancellationFreesAPausedBacklog(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.put(&wire.Webhook{Id: "a", Paused: true})
	r.start()
	r.publish(overflow, "a")
	r.awaitParked(true)
	r.put(&wire.Webhook{Id: "a", Version: 2, Paused: true, Cancellations: []*wire.Cancellation{{Version: 2, LastStamp: r.stamp - 1}}})
	r.awaitCancelled(overflow.events - 1)
	assert.Empty(t, r.arrivals("a"))
}

func TestACancellationSparesOtherEventsAndLaterReplays(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.put(&wire.Webhook{Id: "a", Version: 2, Cancellations: []*wire.Cancellation{{Version: 2, FirstStamp: 2, LastStamp: 3}}})
	r.publish(load{events: 4}, "a")
	r.stamp = 2
	r.publish(load{events: 1, version: 2}, "a")
	r.start()
	r.await("a", 3)
	r.awaitCancelled(2)
	assert.ElementsMatch(t, []int64{1, 3, 4}, r.arrivals("a"))
}

func TestTheRateLimitHolds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.put(&wire.Webhook{Id: "a", MaxPerSecond: 50})
	r.start()
	began := time.Now()
	r.publish(load{events: 51}, "a")
	r.await("a", 51)
	assert.GreaterOrEqual(t, time.Since(began), time.Second)
}

func requireOrdered(t *testing.T, stamps []int64, keys int) {
	t.Helper()
	last := map[int64]int64{}
	for _, stamp := range stamps {
		key := stamp % int64(keys)
		require.Greater(t, stamp, last[key], "key %d", key)
		last[key] = stamp
	}
}

func TestAFailingEventHoldsBackOnlyItsKey(t *testing.T) {
	t.Parallel()
	r, l := newRig(t), overflow
	l.keys = 3
	var mended atomic.Bool
	r.answer = func(_ context.Context, _ string, e *wire.Event) bool { return e.GetStamp() != 1 || mended.Load() }
	r.put(&wire.Webhook{Id: "a", Ordered: true})
	d := r.start()
	r.publish(l, "a")
	r.await("a", l.events*2/3)
	d.drain()
	assert.Len(t, r.arrivals("a"), l.events*2/3)

	r.start()
	mended.Store(true)
	r.await("a", l.events)
	requireOrdered(t, r.arrivals("a"), l.keys)
	r.awaitParked(false)
}

func TestOrderSurvivesFailuresAndCrashes(t *testing.T) {
	t.Parallel()
	r, l := newRig(t), overflow
	l.keys = 20
	var tries atomic.Int64
	r.answer = func(ctx context.Context, id string, e *wire.Event) bool {
		return slowly(ctx, id, e) && tries.Add(1)%50 != 0
	}
	r.put(&wire.Webhook{Id: "a", Ordered: true, MaxConcurrency: 8})
	for step := 1; step <= 3; step++ {
		d := r.start()
		r.publish(l, "a")
		r.await("a", step*l.events/2)
		d.crash()
	}
	r.start()
	r.await("a", 3*l.events)
	requireOrdered(t, r.firsts("a"), l.keys)
}

func TestAnEventInFlightStaysAheadOfItsParkedFollowers(t *testing.T) {
	t.Parallel()
	r, recovered := newRig(t), make(chan struct{})
	r.answer = hangUntil(recovered)
	r.put(&wire.Webhook{Id: "hanging", Ordered: true})
	d := r.start()
	r.publish(overflow, "hanging")
	r.awaitParked(true)
	d.crash()

	close(recovered)
	r.start()
	r.await("hanging", overflow.events)
	requireOrdered(t, r.firsts("hanging"), 1)
}
