package lanes

import (
	"context"
	"time"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	// backlogged is the size of tail from which a lane may fall into arrears.
	backlogged = 16 << 10
	// Past either of these, arrears are parked after all: they are in each checkpoint, and a new owner reads them first.
	maxArrears    = 5000
	maxArrearsAge = 30 * time.Second

	// A lane joins the arrears only while they are this small, since it may have to wait until they are parked.
	maxArrearsToJoin = 4 << 20

	lookEvery = 4 * time.Millisecond
)

// arrears is what the reader has left in the deliveries stream. When a burst outruns lanes that are
// sending well, to park their deliveries would write each payload again for every webhook. Instead
// the reader passes over them, from a lane's leftFrom to its leftTo, and a second one follows at their pace.
type arrears struct {
	// messages is in order, and caughtUp is the last that has been read again.
	messages []leftMessage
	caughtUp uint64
	bytes    int
	// starving holds lanes in arrears that ran out of work, and must not wait for slower ones,
	// and those that are stuck, and have to be parked anyway.
	starving map[*lane]struct{}
	begun    chan struct{}
}

type leftMessage struct {
	sequence uint64
	bytes    int
	at       time.Time
}

func (l *lane) inArrears() bool { return l.leftTo > l.partition.arrears.caughtUp }

func (l *lane) stuck() bool { return l.standing == stalled || l.webhook.GetPaused() }

// read puts the deliveries stream into lanes. It waits only for the disk.
func (p *partition) read(ctx context.Context, after uint64) error {
	return p.follow(ctx, after, func(msg bus.Message) (more bool, err error) {
		// Its limit is the higher one, so that it does not wait while the arrears are parked.
		return true, p.admit(ctx, msg, 2*maxBuffered, func(batch *wire.Batch, now time.Time) {
			if p.ledger.wants(msg.Sequence) {
				p.distribute(msg, p.ledger.enter(msg.Sequence, inDeliveries, batch), now)
			}
		})
	})
}

func (p *partition) distribute(msg bus.Message, items []*item, now time.Time) {
	sequence, anyLeft := msg.Sequence, false
	for _, it := range items {
		l := p.lane(it.delivery.GetWebhookId(), now)
		if l.seen != sequence {
			l.seen = sequence
			if l.inArrears() {
				l.leftTo = sequence
			} else if p.buffer.halfFull() && l.queue.tailBytes >= backlogged && p.arrears.bytes < maxArrearsToJoin {
				l.leftFrom, l.leftTo = sequence, sequence
			}
		}
		if l.leftTo == sequence {
			if anyLeft = true; l.stuck() {
				p.arrears.starving[l] = struct{}{}
			}
			continue
		}
		l.queue.push(it, now)
		l.wake()
	}
	if anyLeft {
		p.arrears.messages = append(p.arrears.messages, leftMessage{sequence, len(msg.Data), now})
		p.arrears.bytes += len(msg.Data)
		bus.Signal(p.arrears.begun)
	}
}

// catchUp reads the arrears again, whenever there are any.
func (p *partition) catchUp(ctx context.Context) error {
	for {
		select {
		case <-p.arrears.begun:
		case <-ctx.Done():
			return ctx.Err()
		}
		next, some := p.nextArrear()
		if !some {
			continue
		}
		err := p.follow(ctx, next-1, func(msg bus.Message) (more bool, err error) {
			if msg.Sequence < next {
				return true, nil
			}
			if err := p.await(ctx, p.wantsArrears); err != nil {
				return false, err
			}
			err = p.admit(ctx, msg, maxBuffered, func(batch *wire.Batch, now time.Time) { p.makeUp(msg.Sequence, batch, now) })
			next, more = p.nextArrear()
			return more, err
		})
		if err != nil {
			return err
		}
	}
}

func (p *partition) nextArrear() (sequence uint64, some bool) {
	p.update(func(time.Time) {
		if some = len(p.arrears.messages) > 0; some {
			sequence = p.arrears.messages[0].sequence
		}
	})
	return sequence, some
}

func (p *partition) wantsArrears(now time.Time) bool {
	a := &p.arrears
	for l := range a.starving {
		if !l.inArrears() || !l.queue.empty() && !l.stuck() {
			delete(a.starving, l)
		}
	}
	return !p.buffer.halfFull() || len(a.starving) > 0 || len(a.messages) > maxArrears || now.Sub(a.messages[0].at) > maxArrearsAge
}

// makeUp gives lanes what was left of the first message in arrears.
func (p *partition) makeUp(sequence uint64, batch *wire.Batch, now time.Time) {
	if s := p.ledger.open[sequence]; s != nil {
		for _, it := range s.unpack(batch) {
			if l := p.lanes[it.delivery.GetWebhookId()]; l != nil && l.leftFrom <= sequence && sequence <= l.leftTo {
				l.queue.push(it, now)
				l.wake()
			}
		}
	}
	p.arrears.bytes -= p.arrears.messages[0].bytes
	p.arrears.caughtUp, p.arrears.messages = sequence, shift(p.arrears.messages)
}

// follow calls handle for each of the partition's messages after a sequence, while it asks for more.
func (p *partition) follow(ctx context.Context, after uint64, handle func(bus.Message) (more bool, err error)) error {
	reader := p.Bus.Follow(ctx, bus.Deliveries, after, bus.DeliveriesFilter(p.lease.Partition))
	defer reader.Close()
	for {
		msgs, err := reader.Next(ctx)
		if err != nil {
			return err
		}
		for ; len(msgs) > 0; msgs = shift(msgs) {
			if more, err := handle(msgs[0]); !more || err != nil {
				return err
			}
		}
	}
}

// admit calls take under the lock, and then waits until the buffer is within a limit.
func (p *partition) admit(ctx context.Context, msg bus.Message, limit int, take func(*wire.Batch, time.Time)) error {
	var batch wire.Batch
	if err := msg.Decode(&batch); err != nil {
		// To go on would lose its deliveries for good, so the partition fails, in plain sight.
		return err
	}
	p.update(func(now time.Time) { take(&batch, now) })
	return p.await(ctx, func(time.Time) bool {
		if p.buffer.full() {
			p.hurry()
		}
		return p.buffer.bytes <= limit
	})
}

// await waits until a condition holds under the lock.
func (p *partition) await(ctx context.Context, condition func(now time.Time) bool) error {
	for {
		p.mu.Lock()
		holds := condition(time.Now())
		p.mu.Unlock()
		if holds {
			return nil
		}
		if err := health.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
}
