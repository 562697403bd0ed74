package bus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookline-dev/hookline/pkg/wire"
)

// Cursor is one reader of a stream: where its checkpoint is, and what it reads.
type Cursor struct {
	Key    Key
	Filter string
}

// FanoutCursors returns the readers of the events stream, by partition.
func (b *Bus) FanoutCursors() []Cursor { return b.cursors(FanoutKey, EventsFilter) }

// DispatcherCursors returns the dispatchers' readers of the deliveries stream, by partition.
func (b *Bus) DispatcherCursors() []Cursor { return b.cursors(DispatcherKey, DeliveriesFilter) }

// HistoryCursors returns the registry's reader of the deliveries stream, once for each subject that it reads.
func HistoryCursors() []Cursor {
	return []Cursor{{Key: HistoryKey, Filter: AllMatchedSubjects}, {Key: HistoryKey, Filter: OutcomesSubject}}
}

func (b *Bus) cursors(key func(int) Key, filter func(int) string) []Cursor {
	cursors := make([]Cursor, b.Partitions())
	for p := range cursors {
		cursors[p] = Cursor{Key: key(p), Filter: filter(p)}
	}
	return cursors
}

// Unread returns a reader's checkpoint and the first message past it, whose Sequence is 0 if there is none.
// Checkpoints are stored about once a second, so the reader may be that much further.
func (b *Bus) Unread(ctx context.Context, s Stream, c Cursor) (*wire.Checkpoint, Message, error) {
	var checkpoint wire.Checkpoint
	if _, err := b.Load(ctx, c.Key, &checkpoint); err != nil {
		return nil, Message{}, err
	}
	msg, err := b.Next(ctx, s, c.Filter, checkpoint.GetSequence())
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return &checkpoint, msg, err
}

const trimEvery = time.Second

type trimmer struct {
	bus     *Bus
	stream  Stream
	cursors []Cursor
	// ends is where the stream ended at earlier passes, oldest first.
	ends []streamEnd
}

type streamEnd struct {
	at       time.Time
	sequence uint64
}

// StartTrimming purges the start of a stream that has exactly these readers, whenever all are past it.
// It goes on until ctx ends or stop is called.
func (b *Bus) StartTrimming(ctx context.Context, s Stream, cursors []Cursor) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	t := &trimmer{bus: b, stream: s, cursors: cursors}
	var running sync.WaitGroup
	running.Go(func() { b.monitor.Every(ctx, "trim "+string(s), trimEvery, t.trim) })
	return func() {
		cancel()
		running.Wait()
	}
}

// trim makes one pass. It never purges what was written since the pass before.
func (t *trimmer) trim(ctx context.Context) error {
	info, err := t.bus.Info(ctx, t.stream)
	if err != nil {
		return err
	}
	keep := t.oldEnough(info) + 1
	for _, cursor := range t.cursors {
		if keep <= max(info.State.FirstSeq, 1) {
			return nil
		}
		checkpoint, unread, err := t.bus.Unread(ctx, t.stream, cursor)
		if err != nil {
			return err
		}
		if unread.Sequence != 0 {
			keep = min(keep, unread.Sequence)
		}
		for _, open := range checkpoint.GetOpen() {
			keep = min(keep, open.GetSequence())
		}
	}
	_, err = request(ctx, t.bus, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, t.bus.streams[t.stream].Purge(ctx, jetstream.WithPurgeSequence(keep))
	})
	return err
}

// oldEnough returns the last sequence that need not be kept for its age.
func (t *trimmer) oldEnough(info *jetstream.StreamInfo) (sequence uint64) {
	// After a restart the broker knows only the ids of the events that it still has, so they stay for
	// the duplicate window. Room for new events matters more.
	var age time.Duration
	if t.stream == Events && int64(info.State.Bytes) < info.Config.MaxBytes/2 {
		age = info.Config.Duplicates
	}
	for len(t.ends) > 1 && time.Since(t.ends[1].at) >= age {
		t.ends = slices.Delete(t.ends, 0, 1)
	}
	if len(t.ends) > 0 && time.Since(t.ends[0].at) >= age {
		sequence = t.ends[0].sequence
	}
	t.ends = append(t.ends, streamEnd{at: time.Now(), sequence: info.State.LastSeq})
	return sequence
}
