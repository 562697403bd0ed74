package lanes

import (
	"maps"
	"slices"
	"time"
)

const (
	// maxBuffered is the memory for a partition's tails. Past it, the largest go to disk.
	maxBuffered = 2 << 20
	// maxTailAge bounds how far back a new owner has to read, and so how much the deliveries stream keeps.
	maxTailAge = 4 * time.Second
	// maxAgedSpills keeps a pass of the journal short when many lanes are stuck at once.
	maxAgedSpills = 64
	// maxSpillBytes does so when many lanes share large payloads, each of which is written once for each.
	maxSpillBytes = 8 << 20
)

// buffer accounts for the tails of a partition's queues, and chooses those that go to disk.
type buffer struct {
	bytes int
	// queues holds at least those that have a tail, or anything taken.
	queues map[*queue]struct{}
}

func (b *buffer) full() bool { return b.bytes > maxBuffered }

func (b *buffer) halfFull() bool { return b.bytes > maxBuffered/2 }

func (b *buffer) watch(q *queue) { b.queues[q] = struct{}{} }

func (b *buffer) add(q *queue, it *item) {
	if it.buffered++; it.buffered == 1 {
		b.bytes += it.size()
	}
	b.bytes += itemBytes
	if len(q.tail) == 1 {
		b.watch(q)
	}
}

func (b *buffer) remove(it *item) {
	if it.buffered--; it.buffered == 0 {
		b.bytes -= it.size()
	}
	b.bytes -= itemBytes
}

// spills begins the spills that are needed now.
func (b *buffer) spills(now time.Time) (spills []*spill) {
	aged, budget := 0, maxSpillBytes
	for q := range b.queues {
		q.forgetSettled()
		oldest := slices.Concat(q.taken[:min(len(q.taken), 1)], q.tail[:min(len(q.tail), 1)])
		switch {
		case len(oldest) == 0:
			delete(b.queues, q)
		case q.depth == inRetry:
			spills = append(spills, q.beginSpill())
		case aged < maxAgedSpills && budget > 0 && now.Sub(oldest[0].queued) > maxTailAge:
			budget -= q.tailBytes
			spills, aged = append(spills, q.beginSpill()), aged+1
		}
	}
	if !b.full() {
		return spills
	}
	for _, q := range slices.SortedFunc(maps.Keys(b.queues), func(a, b *queue) int { return b.tailBytes - a.tailBytes }) {
		if !b.halfFull() || budget <= 0 {
			break
		}
		budget -= q.tailBytes
		spills = append(spills, q.beginSpill())
	}
	return spills
}
