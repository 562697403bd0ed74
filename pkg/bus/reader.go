package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookline-dev/hookline/pkg/health"
)

const (
	// A reader's consumer lives on one server, and only its silence tells that that is gone.
	readerHeartbeat = time.Second
	// A consumer that nobody pulls from is removed after this long, and made again if it is still wanted.
	consumerLinger   = 5 * time.Second
	lookForMissEvery = 4 * time.Second
	// readAheadBytes is how much a Reader gathers while its caller is busy.
	readAheadBytes = 256 << 10
)

// Reader follows a stream in order, with nothing missed or repeated, through any fault of the broker.
// It acknowledges nothing: its owner keeps a checkpoint.
type Reader struct {
	stop    context.CancelFunc
	stopped chan struct{}
	err     error // why it stopped

	arrived chan struct{}
	taken   chan struct{}

	mu      sync.Mutex
	last    uint64
	pending []Message
	bytes   int
}

// Follow starts to read the messages after a sequence that match any of the filters.
// The caller must call [Reader.Close].
func (b *Bus) Follow(ctx context.Context, s Stream, after uint64, filters ...string) *Reader {
	ctx, stop := context.WithCancel(ctx)
	r := &Reader{
		stop: stop, stopped: make(chan struct{}), last: after,
		arrived: make(chan struct{}, 1), taken: make(chan struct{}, 1),
	}
	go func() {
		defer close(r.stopped)
		for r.err == nil {
			r.err = r.consume(ctx, b, s, filters)
		}
	}()
	return r
}

// Next waits for a message and returns all that have arrived. It fails only when a context ends
// or the broker was replaced.
func (r *Reader) Next(ctx context.Context) ([]Message, error) {
	for {
		if msgs := r.Take(); len(msgs) > 0 {
			return msgs, nil
		}
		select {
		case <-r.arrived:
		case <-r.stopped:
			return nil, r.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Take returns the messages that have arrived, which may be none.
func (r *Reader) Take() []Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	msgs := r.pending
	r.pending, r.bytes = nil, 0
	Signal(r.taken)
	return msgs
}

// Behind reports whether a good deal is waiting to be taken.
func (r *Reader) Behind() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bytes >= readAheadBytes/2
}

// Close stops the reader.
func (r *Reader) Close() {
	r.stop()
	<-r.stopped
}

// consume reads through one consumer, and returns nil when that needs replacing.
func (r *Reader) consume(ctx context.Context, b *Bus, s Stream, filters []string) error {
	var consumer jetstream.Consumer
	err := b.monitor.Retry(ctx, fmt.Sprint("read ", s, " ", filters), func(ctx context.Context) (err error) {
		consumer, err = request(ctx, b, func(ctx context.Context) (jetstream.Consumer, error) {
			return b.streams[s].CreateConsumer(ctx, r.consumerConfig(filters))
		})
		return err
	})
	if err != nil {
		return err
	}
	consuming, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		r.awaitMiss(consuming, b, s, filters)
	}()
	var delivered uint64
	b.Consume(consuming, consumer, readerHeartbeat, func(ctx context.Context, msg *nats.Msg, meta *nats.MsgMetadata) error {
		if delivered++; meta.Sequence.Consumer != delivered {
			return errors.New("messages were missed")
		}
		return r.add(ctx, Message{Subject: msg.Subject, Sequence: meta.Sequence.Stream, Time: meta.Timestamp, Header: msg.Header, Data: msg.Data})
	})
	return health.Sleep(ctx, 20*time.Millisecond)
}

// awaitMiss returns when the stream has a message that should have arrived. The gap that
// a lost message leaves shows only at the next one, which a quiet stream may never have.
func (r *Reader) awaitMiss(ctx context.Context, b *Bus, s Stream, filters []string) {
	idleAt := func() (last uint64, idle bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.last, len(r.pending) == 0
	}
	// All readers look at once, as periodic tasks do, but none before its consumer has had time to deliver.
	untilLook := func() time.Duration { return time.Until(time.Now().Round(lookForMissEvery).Add(lookForMissEvery)) }
	for before, _ := idleAt(); health.Sleep(ctx, untilLook()) == nil; {
		last, idle := idleAt()
		missed := idle && last == before && slices.ContainsFunc(filters, func(filter string) bool {
			_, err := b.Next(ctx, s, filter, last)
			return err == nil
		})
		if before, _ = idleAt(); missed && before == last {
			return
		}
	}
}

func (r *Reader) consumerConfig(filters []string) jetstream.ConsumerConfig {
	r.mu.Lock()
	defer r.mu.Unlock()
	cfg := jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.last + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: consumerLinger,
	}
	if len(filters) == 1 {
		cfg.FilterSubject = filters[0]
	} else {
		cfg.FilterSubjects = filters
	}
	return cfg
}

// add queues a message, and then holds the consumer back while too much is queued.
func (r *Reader) add(ctx context.Context, msg Message) error {
	r.mu.Lock()
	// A replica that is behind starts earlier than it was asked to.
	if msg.Sequence > r.last {
		r.last, r.pending, r.bytes = msg.Sequence, append(r.pending, msg), r.bytes+len(msg.Subject)+len(msg.Data)
		Signal(r.arrived)
	}
	for r.bytes >= readAheadBytes {
		r.mu.Unlock()
		select {
		case <-r.taken:
		case <-ctx.Done():
			return ctx.Err()
		}
		r.mu.Lock()
	}
	r.mu.Unlock()
	return nil
}

// Signal wakes whoever waits on a channel with a buffer of one, now or next.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
