package lanes_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/lease"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/attempt"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/directory"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/lanes"
)

// rig runs lanes on a real broker, with endpoints that are functions.
type rig struct {
	t   *testing.T
	cfg bus.Config
	bus *bus.Bus
	// answer reports whether an attempt succeeds. One that fails is due again shortly.
	answer     func(ctx context.Context, webhook string, e *wire.Event) bool
	maxSockets int
	stamp      int64

	mu sync.Mutex
	// arrived holds the stamps that succeeded, by webhook, in order.
	arrived        map[string][]int64
	inFlight, peak map[string]int
}

func newRig(t *testing.T) *rig {
	t.Helper()
	cfg := bustest.NewBroker(t).Config()
	cfg.Partitions = 1
	return &rig{
		t: t, cfg: cfg, bus: bustest.Connect(t, cfg), maxSockets: 4096,
		answer:  func(context.Context, string, *wire.Event) bool { return true },
		arrived: map[string][]int64{}, inFlight: map[string]int{}, peak: map[string]int{},
	}
}

// dispatcher is one process.
type dispatcher struct {
	// drain hands over as after SIGTERM, and crash stops with nothing more written.
	drain, crash func()
}

func (r *rig) start() dispatcher {
	b, log := bustest.Connect(r.t, r.cfg), bustest.Logger(r.t)
	monitor := health.NewMonitor(log)
	webhooks := directory.New(b, monitor)
	scheduler := lanes.NewScheduler(lanes.Config{
		Bus: b, Log: log, Monitor: monitor, Directory: webhooks, MaxSockets: r.maxSockets,
		Open: func(*wire.Webhook) (lanes.Target, error) { return r, nil },
	})
	bustest.Go(r.t, func(ctx context.Context) { assert.Error(r.t, webhooks.Run(ctx, scheduler)) })
	drain := bustest.Go(r.t, func(ctx context.Context) {
		lease.Run(ctx, b, lease.Config{Service: "dispatcher", Partitions: 1, Replica: "only", Log: log, Monitor: monitor}, scheduler.Run)
	})
	crash := func() {
		b.Conn().Close()
		drain()
	}
	r.t.Cleanup(crash)
	return dispatcher{drain: drain, crash: crash}
}

func (r *rig) Try(ctx context.Context, e *wire.Event, d *wire.Delivery) attempt.Result {
	id := d.GetWebhookId()
	assert.GreaterOrEqual(r.t, time.Now().UnixMicro(), d.GetDueMicros(), "a retry is early")
	r.locked(func() {
		r.inFlight[id]++
		r.peak[id] = max(r.peak[id], r.inFlight[id])
	})
	succeeded := r.answer(ctx, id, e)
	result := attempt.Result{Outcome: &wire.Outcome{Stamp: e.GetStamp(), WebhookId: id, State: wire.State_STATE_SUCCEEDED}}
	if !succeeded {
		result.Outcome.State = wire.State_STATE_PENDING
		result.Retry = &wire.Delivery{
			WebhookId: id, WebhookVersion: d.GetWebhookVersion(), DueMicros: time.Now().Add(50 * time.Millisecond).UnixMicro(),
		}
	}
	r.locked(func() {
		if r.inFlight[id]--; succeeded {
			r.arrived[id] = append(r.arrived[id], e.GetStamp())
		}
	})
	return result
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// put stores a webhook, at version 1 and with the default concurrency unless it says otherwise.
func (r *rig) put(w *wire.Webhook) {
	w.Version = max(w.GetVersion(), 1)
	if w.GetMaxConcurrency() == 0 {
		w.MaxConcurrency = 64
	}
	bustest.Append(r.t, r.bus, bus.WebhooksPrefix+w.GetId(), w)
}

// load is a run of events. Their stamps count on from 1, and an event's ordering key is its stamp modulo keys.
type load struct {
	events, bytes, keys int
	version             int64
}

func (r *rig) publish(l load, webhooks ...string) {
	var packer wire.Packer
	for range l.events {
		r.stamp++
		e := &wire.Event{Stamp: r.stamp, Data: make([]byte, l.bytes), OrderingKey: strconv.Itoa(int(r.stamp) % max(l.keys, 1))}
		for _, id := range webhooks {
			packer.Add(e, &wire.Delivery{WebhookId: id, WebhookVersion: max(l.version, 1)})
		}
	}
	for _, batch := range packer.Take() {
		bustest.Append(r.t, r.bus, bus.MatchedSubject(0), batch)
	}
}

func (r *rig) arrivals(webhook string) (stamps []int64) {
	r.locked(func() { stamps = r.arrived[webhook] })
	return stamps
}

// firsts returns a webhook's arrivals without the repeats.
func (r *rig) firsts(webhook string) (stamps []int64) {
	seen := map[int64]bool{}
	for _, stamp := range r.arrivals(webhook) {
		if !seen[stamp] {
			seen[stamp], stamps = true, append(stamps, stamp)
		}
	}
	return stamps
}

func (r *rig) await(webhook string, events int) {
	r.t.Helper()
	bustest.Await(r.t, webhook+" has "+strconv.Itoa(events), func() bool { return len(r.firsts(webhook)) >= events })
}

func (r *rig) awaitParked(some bool) {
	r.t.Helper()
	bustest.Await(r.t, "the parked stream changes", func() bool { return bustest.Count(r.t, r.bus, bus.Parked) > 0 == some })
}

// awaitCancelled reads the outcomes until that many are cancellations.
func (r *rig) awaitCancelled(n int) {
	r.t.Helper()
	reader := r.bus.Follow(r.t.Context(), bus.Deliveries, 0, bus.OutcomesSubject)
	defer reader.Close()
	bustest.Await(r.t, "deliveries are cancelled", func() bool {
		for _, msg := range reader.Take() {
			var outcomes wire.Outcomes
			require.NoError(r.t, msg.Decode(&outcomes))
			for _, o := range outcomes.GetOutcomes() {
				if o.GetState() == wire.State_STATE_CANCELLED {
					n--
				}
			}
		}
		return n <= 0
	})
	assert.Zero(r.t, n)
}
