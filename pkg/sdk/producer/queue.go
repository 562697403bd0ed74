package producer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// An atomic batch takes several syncs, so fewer than minBatch messages are faster one by one.
	minBatch = 8
	// maxBatch is the broker's limit.
	maxBatch      = 1000
	maxBatchBytes = 2 << 20

	firstBackoff = 10 * time.Millisecond
	maxBackoff   = time.Second
)

// call is the events of one caller. The producer's lock guards it.
type call struct {
	unsent []*nats.Msg
	done   chan error
}

// await queues a call, and returns when it is on disk, is refused, or ctx ends.
func (p *Producer) await(ctx context.Context, c *call) (unsent int, err error) {
	if err := ctx.Err(); err != nil {
		return len(c.unsent), err
	}
	p.mu.Lock()
	p.waiting = append(p.waiting, c)
	if !p.writing {
		p.writing = true
		go p.drain()
	}
	p.mu.Unlock()

	select {
	case err := <-c.done:
		return len(c.unsent), err
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = slices.DeleteFunc(p.waiting, func(other *call) bool { return other == c })
	switch {
	case len(c.unsent) == 0:
		return 0, nil
	case p.failure != nil:
		return len(c.unsent), fmt.Errorf("%w; the last try failed: %w", ctx.Err(), p.failure)
	default:
		return len(c.unsent), ctx.Err()
	}
}

// drain writes until no call waits. Only one write is ever under way, which is what keeps the order.
//
// The broker refuses a whole batch for one repeat in it, without saying which. So after a refusal the window
// closes: messages go one by one, and batches grow again with the count of those that were new.
func (p *Producer) drain() {
	window, backoff := maxBatch, firstBackoff
	for {
		msgs, owners := p.peek(window)
		if len(msgs) == 0 {
			return
		}
		repeat, err := p.write(msgs)
		refusal, refused := errors.AsType[refusalError](err)
		switch {
		case err == nil:
			p.advance(owners)
			window, backoff = min(window+len(msgs), maxBatch), firstBackoff
			if repeat {
				window = 0
			}
		case refused && len(msgs) > 1:
			window = 0
		case refused && refusal.final:
			p.fail(owners[0], err)
		default:
			p.mu.Lock()
			p.failure = err
			p.mu.Unlock()
			time.Sleep(backoff/2 + rand.N(backoff/2))
			backoff = min(2*backoff, maxBackoff)
		}
	}
}

// peek returns the messages of the next write, and the call of each. If there are none, the next call starts a new drain.
func (p *Producer) peek(window int) (msgs []*nats.Msg, owners []*call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := 0
fill:
	for _, c := range p.waiting {
		for _, msg := range c.unsent {
			msgs, owners = append(msgs, msg), append(owners, c)
			if size += len(msg.Data); len(msgs) >= window || size >= maxBatchBytes {
				break fill
			}
		}
	}
	p.writing = len(msgs) > 0
	if p.writing && len(msgs) < minBatch {
		return msgs[:1], owners[:1]
	}
	return msgs, owners
}

// advance notes that the next message of each of the owners is on disk.
func (p *Producer) advance(owners []*call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = nil
	for _, c := range owners {
		if c.unsent = c.unsent[1:]; len(c.unsent) == 0 {
			p.finish(c, nil)
		}
	}
}

func (p *Producer) fail(c *call, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finish(c, err)
}

// finish answers the first call, unless its caller has left.
func (p *Producer) finish(c *call, err error) {
	if len(p.waiting) > 0 && p.waiting[0] == c {
		p.waiting[0], p.waiting = nil, p.waiting[1:]
		c.done <- err
	}
}
