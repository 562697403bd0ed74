package lanes

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/lease"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// phase is how far a partition is from being handed over.
type phase uint8

const (
	running phase = iota
	// windingDown waits for the slow requests, while quick endpoints are still served.
	windingDown
	stopped
)

// partition is the state of one ownership.
type partition struct {
	*Scheduler
	lease      *lease.Lease
	ctx        context.Context //nolint:containedctx // Any goroutine of the scheduler may run this partition's jobs.
	phase      phase
	phaseBegan time.Time
	// jobs counts those that began in this phase.
	jobs *sync.WaitGroup

	lanes   map[string]*lane
	ledger  *ledger
	buffer  buffer
	arrears arrears
	journal
}

// Run is the [lease.Work] of a dispatcher.
func (s *Scheduler) Run(ctx context.Context, l *lease.Lease) error {
	var checkpoint wire.Checkpoint
	// This comes first: once it is open, the owner before can delete no chunk that is not settled for good.
	bookmark, err := s.Bus.OpenBookmark(l.Draining(), bus.DispatcherKey(l.Partition), &checkpoint)
	if err != nil {
		return err
	}
	parked, err := s.Bus.Info(ctx, bus.Parked, jetstream.WithSubjectFilter(bus.ParkedSubject(l.Partition, ">")))
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	p := &partition{
		Scheduler: s, lease: l, ctx: ctx, jobs: &sync.WaitGroup{},
		lanes: map[string]*lane{}, ledger: newLedger(&checkpoint), buffer: buffer{queues: map[*queue]struct{}{}},
		journal: newJournal(bookmark), arrears: arrears{begun: make(chan struct{}, 1), starving: map[*lane]struct{}{}},
	}
	after := p.ledger.resumeAfter()
	s.update(func(now time.Time) {
		s.partitions[p] = struct{}{}
		for subject := range parked.State.Subjects {
			p.inherit(strings.TrimPrefix(subject, bus.ParkedSubject(l.Partition, "")), now)
		}
	})
	defer s.update(func(time.Time) { p.close() })

	working, stopWork := context.WithCancel(ctx)
	group.Go(func() error {
		defer stopWork()
		select {
		case <-l.Draining().Done():
		case <-ctx.Done():
		}
		p.enter(windingDown)
		p.enter(stopped)
		return nil
	})
	group.Go(func() error { return unlessEnded(working, p.read(working, after)) })
	group.Go(func() error { return unlessEnded(working, p.catchUp(working)) })
	group.Go(func() error { return p.keepJournal(ctx, working) })
	return group.Wait()
}

func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// close stops the timers, each of which would keep the partition in memory.
func (p *partition) close() {
	delete(p.partitions, p)
	for _, l := range p.lanes {
		l.offerAll()
	}
	p.Monitor.Report(p.openTask(), nil)
}

// enter moves to a phase, and waits for the jobs that began before it.
func (p *partition) enter(next phase) {
	var earlier *sync.WaitGroup
	p.update(func(now time.Time) { p.phase, p.phaseBegan, earlier, p.jobs = next, now, p.jobs, &sync.WaitGroup{} })
	earlier.Wait()
}

// admits reports whether a lane may start anything, as far as the partition is concerned.
func (p *partition) admits(l *lane) bool {
	if p.phase == windingDown {
		const timeToWrite = 3 * time.Second
		left := lease.DrainTimeout - timeToWrite - time.Since(p.phaseBegan)
		if l.standing == untried || l.took >= time.Second || l.webhook.GetTimeout().AsDuration() > left {
			return false
		}
	}
	return (p.phase == running || p.phase == windingDown) && p.lease.Valid() && p.ctx.Err() == nil
}

// inherit notes that an earlier owner parked deliveries under a queue's name.
func (p *partition) inherit(name string, now time.Time) {
	webhookID, rest, isKey := strings.Cut(name, ".")
	l := p.lane(webhookID, now)
	q := &l.queue
	if hash, _, isRetry := strings.Cut(rest, "."); isRetry {
		q = &l.key(hash).retry
	} else if isKey {
		q = &l.key(hash).followers
	}
	q.inherited = true
	q.wake()
}

func (p *partition) lane(webhookID string, now time.Time) *lane {
	l := p.lanes[webhookID]
	if l == nil {
		l = &lane{partition: p, standing: untried, active: now}
		l.queue = queue{lane: l, name: webhookID, depth: inLane}
		l.configure(p.Directory.Lookup(webhookID))
		p.lanes[webhookID] = l
	}
	return l
}

// after calls f under the lock, later.
func (p *partition) after(wait time.Duration, f func()) *time.Timer {
	return time.AfterFunc(wait, func() { p.update(func(time.Time) { f() }) })
}

// sweep drops idle lanes, and wakes the others in case the lease or the buffer held them back.
func (p *partition) sweep(now time.Time) {
	var broken error
	for id, l := range p.lanes {
		if l.broken != nil && !l.queue.empty() {
			broken = l.broken
		}
		switch {
		case l.tidy(now):
			delete(p.lanes, id)
		case !l.queue.empty() || len(l.offered) > 0 || l.inArrears():
			l.wake()
		}
	}
	p.Monitor.Report(p.openTask(), broken)
}

func (p *partition) openTask() string {
	return "open the credentials of partition " + strconv.Itoa(p.lease.Partition)
}
