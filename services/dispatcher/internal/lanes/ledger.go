package lanes

import (
	"github.com/hookline-dev/hookline/pkg/wire"
)

// maxPartlySettled keeps a checkpoint within one message. A chunk that is left out is repeated by the next owner.
const maxPartlySettled = 20_000

// ledger knows which of a partition's stored deliveries are settled: sent, or safe somewhere else.
type ledger struct {
	// read is the last sequence taken from the deliveries stream.
	read uint64
	// open holds messages of the deliveries stream, and chunks those of the parked stream.
	open, chunks map[uint64]*source
	// spent holds the chunks that are all settled and not yet deleted.
	spent []uint64
	dirty bool
}

func newLedger(checkpoint *wire.Checkpoint) *ledger {
	inherit := func(list []*wire.Progress) map[uint64]*source {
		sources := map[uint64]*source{}
		for _, progress := range list {
			s := &source{sequence: progress.GetSequence(), open: unread}
			s.settled.SetBytes(progress.GetSettled())
			sources[s.sequence] = s
		}
		return sources
	}
	return &ledger{read: checkpoint.GetSequence(), open: inherit(checkpoint.GetOpen()), chunks: inherit(checkpoint.GetParked())}
}

// resumeAfter returns where a new owner starts to read.
func (l *ledger) resumeAfter() uint64 {
	after := l.read
	for sequence := range l.open {
		after = min(after, sequence-1)
	}
	return after
}

// wants reports whether a message of the deliveries stream has anything left to do.
func (l *ledger) wants(sequence uint64) bool { return sequence > l.read || l.open[sequence] != nil }

// enter returns the unsettled items of a message.
func (l *ledger) enter(sequence uint64, at depth, batch *wire.Batch) []*item {
	s := l.source(sequence, at)
	if s.open == 0 {
		return nil
	}
	items := s.unpack(batch)
	s.open = len(items)
	if at == inDeliveries {
		l.read, l.dirty = max(l.read, sequence), true
	}
	l.closeIfSettled(s)
	return items
}

func (l *ledger) source(sequence uint64, at depth) *source {
	sources := l.chunks
	if at == inDeliveries {
		sources = l.open
	}
	if sources[sequence] == nil {
		sources[sequence] = &source{sequence: sequence, open: unread}
	}
	sources[sequence].depth = at
	return sources[sequence]
}

// settle records that all that follows from an item is on disk.
func (l *ledger) settle(it *item) {
	if it.source != nil {
		l.settlePlace(it.source, it.place)
		it.source = nil
	}
}

func (l *ledger) settlePlace(s *source, place int) {
	s.settled.SetBit(&s.settled, place, 1)
	s.open--
	l.dirty = true
	l.closeIfSettled(s)
}

func (l *ledger) closeIfSettled(s *source) {
	switch {
	case s.open > 0:
	case s.depth == inDeliveries:
		delete(l.open, s.sequence)
	default:
		l.spent, l.dirty = append(l.spent, s.sequence), true
	}
}

// rehome records that a chunk holds copies of items that stay in memory. Each item keeps the deeper of its two places.
func (l *ledger) rehome(items []*item, sequence uint64, at depth) {
	chunk := l.source(sequence, at)
	chunk.open = len(items)
	for place, it := range items {
		if it.source == nil || it.source.depth >= at {
			l.settlePlace(chunk, place)
			continue
		}
		l.settle(it)
		it.source, it.place = chunk, place
	}
}

// checkpoint returns what a new owner needs, and the chunks to delete once that is stored.
func (l *ledger) checkpoint() (checkpoint *wire.Checkpoint, spent []uint64) {
	checkpoint = &wire.Checkpoint{Sequence: l.read}
	for _, s := range l.open {
		checkpoint.Open = append(checkpoint.Open, s.progress())
	}
	for _, s := range l.chunks {
		if s.open != 0 && s.settled.Sign() != 0 && len(checkpoint.GetParked()) < maxPartlySettled {
			checkpoint.Parked = append(checkpoint.Parked, s.progress())
		}
	}
	spent, l.spent, l.dirty = l.spent, nil, false
	return checkpoint, spent
}

// deleted forgets chunks that the broker no longer has.
func (l *ledger) deleted(spent []uint64) {
	for _, sequence := range spent {
		delete(l.chunks, sequence)
	}
}
