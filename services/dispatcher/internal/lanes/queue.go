package lanes

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// chunkBytes is small because each lane that is sending its backlog holds a chunk in memory.
const chunkBytes = 64 << 10

// queue is first in, first out: the head, then the chunks on its subject past the cursor, then the tail.
type queue struct {
	lane  *lane
	key   *key // nil for the lane's own queue
	name  string
	depth depth

	head, tail []*item
	tailBytes  int
	// cursor is the last chunk read, and written the last that this owner wrote.
	cursor, written uint64
	// inherited means that an earlier owner may have left chunks past the cursor.
	inherited                  bool
	loading, spilling, waiting bool
	// taken holds, where order matters, what has left the tail and is not settled. See [queue.beginSpill].
	taken []*item
}

func (q *queue) subject() string { return bus.ParkedSubject(q.lane.partition.lease.Partition, q.name) }

func (q *queue) onDisk() bool { return q.inherited || q.cursor < q.written }

func (q *queue) empty() bool {
	return len(q.head) == 0 && len(q.tail) == 0 && !q.onDisk() && !q.spilling && !q.loading
}

func (q *queue) push(it *item, now time.Time) {
	it.queued = now
	q.tail, q.tailBytes = append(q.tail, it), q.tailBytes+it.size()+itemBytes
	q.lane.partition.buffer.add(q, it)
}

// peek returns the first item, or nil if there is none or it is not in memory.
func (q *queue) peek() *item {
	switch {
	case len(q.head) > 0:
		return q.head[0]
	case len(q.tail) > 0 && !q.onDisk() && !q.spilling && !q.loading:
		return q.tail[0]
	default:
		return nil
	}
}

// pop removes the item that peek returned.
func (q *queue) pop() {
	if len(q.head) > 0 {
		q.head = shift(q.head)
		return
	}
	it := q.tail[0]
	q.tail, q.tailBytes = shift(q.tail), q.tailBytes-it.size()-itemBytes
	q.lane.partition.buffer.remove(it)
	if q.key != nil || q.lane.webhook.GetOrdered() {
		q.taken = append(q.taken, it)
		q.lane.partition.buffer.watch(q)
	}
}

// shift drops the first element, and lets go of it.
func shift[T any](s []T) []T {
	if len(s) == 1 {
		return nil
	}
	clear(s[:1])
	return s[1:]
}

// load returns the job that reads the next chunk, or nil if there is none to read now.
func (q *queue) load() job {
	if !q.onDisk() || q.loading || q.spilling {
		return nil
	}
	p, after, written := q.lane.partition, q.cursor, q.written
	if p.loading >= maxLoading {
		if !q.waiting {
			q.waiting, p.waitingToLoad = true, append(p.waitingToLoad, q)
		}
		return nil
	}
	q.loading, p.loading = true, p.loading+1
	return func(ctx context.Context) func(time.Time) {
		var (
			msg   bus.Message
			batch wire.Batch
		)
		err := p.Monitor.Retry(ctx, "read parked deliveries", func(ctx context.Context) (err error) {
			if msg, err = p.Bus.Next(ctx, bus.Parked, q.subject(), after); errors.Is(err, bus.ErrNotFound) {
				return health.Permanent(err)
			}
			return err
		})
		damaged := msg.Decode(&batch)
		if damaged != nil {
			p.Log.Error("a message of parked deliveries is damaged, and is kept", "error", damaged)
		}
		return func(time.Time) {
			q.loading, p.loading = false, p.loading-1
			switch {
			case errors.Is(err, bus.ErrNotFound):
				q.inherited, q.cursor = false, max(q.cursor, written)
			case err != nil: // The partition is ending.
			case damaged != nil:
				q.cursor = msg.Sequence
			default:
				q.head, q.cursor = append(q.head, p.ledger.enter(msg.Sequence, q.depth, &batch)...), msg.Sequence
			}
			if q.key != nil {
				q.lane.offerFirst(q.key)
			}
		}
	}
}

// unload lets go of the head, to read it again later, unless a part of its first chunk is under way.
func (q *queue) unload() {
	if len(q.head) == 0 || q.loading {
		return
	}
	first := q.head[0].source
	if first.open > len(q.head) || q.head[first.open-1].source != first {
		return
	}
	q.written, q.cursor, q.head = max(q.written, q.cursor), first.sequence-1, nil
}

func (q *queue) wake() {
	if q.key != nil {
		q.lane.offer(q.key)
	}
	q.lane.wake()
}

// spill is a queue's tail on its way to disk.
type spill struct {
	queue          *queue
	copied, parked []chunk
}

type chunk struct {
	batch    *wire.Batch
	items    []*item
	sequence uint64
}

// beginSpill takes the tail. Where order matters, what was taken from the tail earlier is
// copied to disk before it, or after a crash the tail would be sent first.
func (q *queue) beginSpill() *spill {
	q.forgetSettled()
	s := &spill{queue: q, copied: chunksOf(q.taken), parked: chunksOf(q.tail)}
	tail := q.tail
	q.taken, q.tail, q.tailBytes, q.spilling = nil, nil, 0, true
	for _, it := range tail {
		q.lane.partition.buffer.remove(it)
	}
	return s
}

// forgetSettled drops from taken what needs no copy any more.
func (q *queue) forgetSettled() {
	q.taken = slices.DeleteFunc(q.taken, func(it *item) bool { return it.source == nil || it.source.depth >= q.depth })
}

func chunksOf(items []*item) (chunks []chunk) {
	packer := wire.Packer{Limit: chunkBytes}
	for _, it := range items {
		packer.Add(it.event, it.delivery)
		if len(chunks) == 0 || chunks[len(chunks)-1].batch != packer.Last() {
			chunks = append(chunks, chunk{batch: packer.Last()})
		}
		last := &chunks[len(chunks)-1]
		last.items = append(last.items, it)
	}
	return chunks
}

// write runs without the lock.
func (s *spill) write(ctx context.Context, b *bus.Bus) (err error) {
	for _, chunks := range [][]chunk{s.copied, s.parked} {
		for i := range chunks {
			if chunks[i].sequence, err = b.Append(ctx, bus.NewMessage(s.queue.subject(), chunks[i].batch)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *spill) finish(l *ledger) {
	q := s.queue
	for _, c := range s.copied {
		l.rehome(c.items, c.sequence, q.depth)
	}
	for _, c := range s.parked {
		// This steps over the copies, and over chunks that are settled and not yet deleted.
		if !q.onDisk() {
			q.cursor = c.sequence - 1
		}
		q.written = c.sequence
		for _, it := range c.items {
			l.settle(it)
		}
	}
	q.spilling = false
	q.wake()
}
