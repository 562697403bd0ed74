// Package lease shares partitions among the replicas of a service, so that each has one owner.
//
// The replicas rewrite one table by compare-and-set. Each judges the others by how long their
// entries have stood still on its own clock, so their clocks need not agree.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nuid"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	renewEvery = time.Second
	// An owner trusts its lease for a little less than the others wait, to allow for clocks that run apart.
	validFor   = 4500 * time.Millisecond
	evictAfter = 5 * time.Second
	// brokerSkew is how far apart the clocks of a cluster's servers may be.
	brokerSkew = time.Second
	// DrainTimeout allows the longest attempt to end and its outcome to be stored.
	DrainTimeout = 40 * time.Second
	renewTask    = "renew leases"
)

// Config names the table and this replica.
type Config struct {
	Service    string
	Partitions int
	// Replica must be unique among live processes, and is random by default. A process that can
	// prove its forerunner dead reuses the name, and so takes over without waiting.
	Replica string
	Log     *slog.Logger
	Monitor *health.Monitor
}

// Work runs one partition. It must stop at once when ctx ends, since the partition has another owner
// or the time to drain is up. If it fails while the lease holds, it is started again.
type Work func(ctx context.Context, lease *Lease) error

// Lease is the ownership of one partition.
type Lease struct {
	Partition int

	holder   *holder
	draining context.Context //nolint:containedctx // It is the lease's lifetime, handed out by Draining.
	drain    context.CancelFunc
	abort    context.CancelFunc
	done     chan struct{}
}

// Valid reports whether no other replica can own the partition now. It is false while renewals fail.
func (l *Lease) Valid() bool { return time.Now().Before(*l.holder.validUntil.Load()) }

// AwaitValid waits until the lease is valid, or returns ctx's error.
func (l *Lease) AwaitValid(ctx context.Context) error {
	for !l.Valid() {
		if err := health.Sleep(ctx, renewEvery/20); err != nil {
			return err
		}
	}
	return nil
}

// Draining returns a context that ends when Work should finish what it has begun, save its place and return.
func (l *Lease) Draining() context.Context { return l.draining }

type sighting struct {
	beat uint64
	at   time.Time
}

type holder struct {
	Config
	bus  *bus.Bus
	work Work

	validUntil atomic.Pointer[time.Time]
	leases     map[int]*Lease
	// seen is nil until the table has been read.
	seen     map[string]sighting
	finished chan struct{}
}

// Run owns this replica's share of the partitions until ctx ends. Then it drains them and hands them back.
func Run(ctx context.Context, b *bus.Bus, cfg Config, work Work) {
	cfg.Replica = cmp.Or(cfg.Replica, nuid.Next())
	h := &holder{
		Config: cfg, bus: b, work: work,
		leases: map[int]*Lease{}, finished: make(chan struct{}, 1),
	}
	h.validUntil.Store(&time.Time{})
	defer h.abortAll()
	defer cfg.Monitor.Report(renewTask, nil)

	alive := context.WithoutCancel(ctx)
	for stopping := ctx.Done(); ; {
		leaving := ctx.Err() != nil
		err := h.renew(alive, leaving)
		// With no broker there is nothing to drain to.
		if leaving && (len(h.leases) == 0 && err == nil || time.Now().After(*h.validUntil.Load()) || b.Conn().IsClosed()) {
			return
		}
		wait := renewEvery
		if errors.Is(err, bus.ErrConflict) {
			wait = rand.N(renewEvery / 20)
		} else {
			cfg.Monitor.Report(renewTask, err)
		}
		select {
		case <-time.After(wait):
		case <-h.finished:
		case <-stopping:
			stopping = nil
		}
	}
}

// renew makes one pass over the table, and then starts and drains work to match it.
func (h *holder) renew(ctx context.Context, leaving bool) error {
	began := time.Now()
	table, stored, err := h.read(ctx)
	if err != nil {
		// The others could not have renewed either.
		clear(h.seen)
		return err
	}
	h.dropEnded(table)
	h.evictSilent(table, h.firstSighting(ctx, stored.Time))

	var surplus []int
	if markLeaving(table, h.Replica, leaving); leaving {
		for _, l := range h.leases {
			l.drain()
		}
		h.leave(table)
	} else {
		table.Beats[h.Replica] = stored.Sequence + 1
		surplus = balance(table, h.Replica)
	}
	if _, err := h.bus.Publish(ctx, bus.LeasesKey(h.Service).Message(table, stored.Sequence)); err != nil {
		return err
	}
	h.validUntil.Store(new(began.Add(validFor)))

	for p, owner := range table.GetOwners() {
		if owner == h.Replica && h.leases[p] == nil {
			h.leases[p] = h.start(ctx, p)
		}
		if slices.Contains(surplus, p) {
			h.leases[p].drain()
		}
	}
	return nil
}

// read returns the table, and the message that it is from unless it is new.
func (h *holder) read(ctx context.Context) (*wire.LeaseTable, bus.Message, error) {
	table := &wire.LeaseTable{}
	stored, err := h.bus.Read(ctx, bus.LeasesKey(h.Service))
	if errors.Is(err, bus.ErrNotFound) {
		table.Owners, err = make([]string, h.Partitions), nil
	} else if err == nil {
		err = stored.Decode(table)
	}
	if table.Beats == nil {
		table.Beats = map[string]uint64{}
	}
	return table, stored, err
}

// dropEnded aborts work on partitions that went to another replica, and frees those that have drained.
func (h *holder) dropEnded(table *wire.LeaseTable) {
	for p, l := range h.leases {
		if table.GetOwners()[p] != h.Replica {
			h.Log.Warn("lost a partition", "partition", p)
			l.abort()
			<-l.done
		}
		select {
		case <-l.done:
			delete(h.leases, p)
		default:
		}
	}
	for p, owner := range table.GetOwners() {
		if owner == h.Replica && h.leases[p] == nil {
			table.Owners[p] = ""
		}
	}
}

// firstSighting returns since when an entry that is new to this replica counts as unchanged. A replica that
// has just started asks the broker for the table's age, or a restart of everything would wait out the dead.
func (h *holder) firstSighting(ctx context.Context, written time.Time) time.Time {
	if h.seen == nil {
		if info, err := h.bus.Info(ctx, bus.State); err == nil {
			// The living still get time to renew, in case it was the broker that was away.
			return time.Now().Add(-min(max(0, info.TimeStamp.Sub(written)-brokerSkew), evictAfter-2*renewEvery))
		}
	}
	return time.Now()
}

func (h *holder) evictSilent(table *wire.LeaseTable, since time.Time) {
	seen := map[string]sighting{}
	for replica, beat := range table.GetBeats() {
		last := h.seen[replica]
		if last.beat != beat {
			last = sighting{beat: beat, at: since}
		}
		seen[replica] = last
		if replica != h.Replica && time.Since(last.at) >= evictAfter {
			evict(table, replica)
		}
	}
	h.seen = seen
}

// leave keeps the replica in the table only for as long as it is draining.
func (h *holder) leave(table *wire.LeaseTable) {
	table.Beats[h.Replica]++
	if len(h.leases) == 0 {
		evict(table, h.Replica)
	}
}

func (h *holder) start(ctx context.Context, partition int) *Lease {
	l := &Lease{Partition: partition, holder: h, done: make(chan struct{})}
	ctx, l.abort = context.WithCancel(ctx)
	l.draining, l.drain = context.WithCancel(ctx)
	context.AfterFunc(l.draining, func() {
		_ = health.Sleep(ctx, DrainTimeout) // Ends early once the work has returned.
		l.abort()
	})
	go func() {
		defer bus.Signal(h.finished)
		defer close(l.done)
		defer l.abort()
		h.Log.Info("took a partition", "partition", partition)
		task := fmt.Sprint("run partition ", partition)
		for {
			err := h.work(ctx, l)
			if l.draining.Err() != nil {
				h.Log.Info("gave up a partition", "partition", partition, "drained", err == nil)
				return
			}
			h.Monitor.Report(task, cmp.Or(err, errors.New("ended early")))
			_ = health.Sleep(l.draining, renewEvery) // Work sees the drain and returns.
			h.Monitor.Report(task, nil)
		}
	}()
	return l
}

func (h *holder) abortAll() {
	for _, l := range h.leases {
		l.abort()
	}
	for _, l := range h.leases {
		<-l.done
	}
}
