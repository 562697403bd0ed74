package lanes

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/attempt"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/tiers"
)

const (
	// passEvery gathers outcomes into few messages. No delivery waits for it.
	passEvery = 100 * time.Millisecond
	// checkpointEvery bounds what a crash repeats.
	checkpointEvery  = time.Second
	concurrentWrites = 8
)

// journal puts on disk what follows from a partition's deliveries: outcomes, retries, dead letters and spills.
type journal struct {
	bookmark *bus.Bookmark
	entries  []entry
	// recorded follows an entry, and hurried a full buffer.
	recorded, hurried chan struct{}
}

type entry struct {
	attempt.Result
	lane *lane
	item *item
}

func newJournal(bookmark *bus.Bookmark) journal {
	return journal{
		bookmark: bookmark,
		recorded: make(chan struct{}, 1), hurried: make(chan struct{}, 1),
	}
}

func (j *journal) record(e entry) {
	if j.entries = append(j.entries, e); len(j.entries) == 1 {
		bus.Signal(j.recorded)
	}
}

func (j *journal) hurry() { bus.Signal(j.hurried) }

// keepJournal makes passes, and a last one when working ends.
func (p *partition) keepJournal(ctx, working context.Context) error {
	tick := time.NewTicker(checkpointEvery)
	defer tick.Stop()
	var soon <-chan time.Time
	for last := false; !last; {
		var checkpoint bool
		select {
		case <-p.recorded:
			if soon == nil {
				soon = time.After(passEvery)
			}
			continue
		case <-soon:
		case <-p.hurried:
		case <-tick.C:
			checkpoint = true
		case <-working.Done():
			checkpoint, last = true, true
		}
		// An owner that may have been replaced must not move deliveries to where the new one will not look.
		if err := p.lease.AwaitValid(ctx); err != nil {
			return err
		}
		again, err := p.pass(ctx)
		if err == nil && checkpoint {
			err = p.checkpoint(ctx)
		}
		if err != nil {
			return err
		}
		if soon = nil; again {
			soon = time.After(passEvery)
		}
	}
	return nil
}

// pass writes what has gathered, and settles it. It reports whether more spills may be waiting.
func (p *partition) pass(ctx context.Context) (again bool, err error) {
	var (
		entries []entry
		spills  []*spill
	)
	p.update(func(now time.Time) { entries, p.entries, spills = p.entries, nil, p.buffer.spills(now) })

	if err := p.write(ctx, entries, spills); err != nil {
		return false, err
	}

	p.update(func(time.Time) {
		for _, e := range entries {
			p.ledger.settle(e.item)
			if e.lane.unwritten--; e.lane.unwritten == maxUnwritten-1 {
				e.lane.wake()
			}
		}
		for _, s := range spills {
			s.finish(p.ledger)
		}
	})
	return len(spills) > 0, nil
}

func (p *partition) write(ctx context.Context, entries []entry, spills []*spill) error {
	retries := tiers.NewPlan(time.Now())
	for _, e := range entries {
		if e.Retry != nil {
			retries.Add(e.item.event, e.Retry)
		}
	}
	// Each holds a copy of its payload, so they are made only as they are written.
	deadLetters := func(yield func(*nats.Msg) bool) {
		for _, e := range entries {
			if e.Outcome.GetState() == wire.State_STATE_DEAD && !yield(deadLetter(e.item.event, e.Outcome)) {
				return
			}
		}
	}
	// Outcomes go first, so that history hears of an attempt before it can hear of the next.
	if err := p.Bus.AppendEach(ctx, outcomeMessages(entries)); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentWrites)
	group.Go(func() error { return p.Bus.AppendEach(ctx, retries.Messages()) })
	group.Go(func() error { return p.Bus.AppendAll(ctx, deadLetters) })
	for _, s := range spills {
		group.Go(func() error { return s.write(ctx, p.Bus) })
	}
	return group.Wait()
}

// checkpoint stores the ledger, and only then deletes chunks: storing it proves that there is no new owner.
func (p *partition) checkpoint(ctx context.Context) error {
	var (
		checkpoint *wire.Checkpoint
		spent      []uint64
	)
	p.update(func(now time.Time) {
		if p.sweep(now); p.ledger.dirty {
			checkpoint, spent = p.ledger.checkpoint()
		}
	})
	if checkpoint == nil {
		return nil
	}
	if err := p.bookmark.Save(ctx, checkpoint); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentWrites)
	for _, sequence := range spent {
		group.Go(func() error {
			return p.Monitor.Retry(ctx, "delete parked deliveries", func(ctx context.Context) error {
				return p.Bus.Delete(ctx, bus.Parked, sequence)
			})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	p.update(func(time.Time) { p.ledger.deleted(spent) })
	return nil
}

func outcomeMessages(entries []entry) (msgs []*nats.Msg) {
	for len(entries) > 0 {
		var batch wire.Outcomes
		for size := 0; len(entries) > 0 && size < wire.BatchBytes; entries = entries[1:] {
			batch.Outcomes = append(batch.Outcomes, entries[0].Outcome)
			size += proto.Size(entries[0].Outcome)
		}
		msgs = append(msgs, bus.NewMessage(bus.OutcomesSubject, &batch))
	}
	return msgs
}

func deadLetter(e *wire.Event, o *wire.Outcome) *nats.Msg {
	return bus.NewJSONMessage(bus.DeadLettersPrefix+"delivery."+e.GetTenant(), &wire.DeadLetter{
		Id: wire.DeliveryID(e.GetStamp(), o.GetWebhookId()), Kind: "delivery", Reason: o.GetAttempt().GetError(),
		DeadAt: wire.Millisecond(time.Now()), Tenant: e.GetTenant(), Body: e.GetData(), TestMode: e.GetTestMode(),
		EventId: e.GetId(), EventType: e.GetType(), WebhookId: o.GetWebhookId(), Attempts: o.GetAttempt().GetNumber(),
	})
}
