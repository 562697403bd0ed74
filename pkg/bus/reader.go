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
	consumerLinger   = 30 * time.Second
	lookForMissEvery = 4 * time.Second
	// readAheadBytes is how much a Reader gathers while its caller is busy.
	readAheadBytes = 256 << 10
	// ownMaxBytes bounds a message that Hookline writes, with its subject and headers.
	ownMaxBytes = 1<<20 + 16<<10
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
			if r.err = r.consume(ctx, b, s, filters); r.err == nil && s == Events {
				r.stepOver(ctx, b, filters[0])
			}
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
	b.Consume(consuming, consumer, readerHeartbeat, func(ctx context.Context, msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
		if delivered++; meta.Sequence.Consumer != delivered {
			return errors.New("messages were missed")
		}
		return r.add(ctx, Message{
			Subject: msg.Subject(), Sequence: meta.Sequence.Stream, Time: meta.Timestamp,
			Header: msg.Headers(), Data: msg.Data(),
		})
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
	for before, _ := idleAt(); health.Sleep(ctx, lookForMissEvery) == nil; {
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

// stepOver fetches the next event without a consumer. The client takes an empty message
// with a header named Status for the server's own, and would stop at it for ever.
func (r *Reader) stepOver(ctx context.Context, b *Bus, filter string) {
	if msg, err := b.Next(ctx, Events, filter, r.last); err == nil {
		_ = r.add(ctx, msg) // The next consumer sees the end of ctx.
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

// Consume calls handle for one message after another. It returns when ctx ends, when handle fails,
// or at the first sign that the consumer may be gone, such as two missed heartbeats, so that the caller opens it again.
func (b *Bus) Consume(ctx context.Context, consumer jetstream.Consumer, heartbeat time.Duration,
	handle func(context.Context, jetstream.Msg, *jetstream.MsgMetadata) error,
) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// What is on its way when the connection breaks is lost.
	broken := b.conn.StatusChanged(nats.RECONNECTING)
	defer b.conn.RemoveStatusListener(broken)
	if b.verify(ctx) != nil {
		return
	}
	largest := ownMaxBytes
	if Stream(consumer.CachedInfo().Stream) == Events {
		largest += int(b.conn.MaxPayload())
	}
	running, err := consumer.Consume(func(msg jetstream.Msg) {
		meta, err := msg.Metadata()
		if ctx.Err() != nil || err != nil || handle(ctx, msg, meta) != nil {
			stop()
		}
	},
		// A pull asks for what has been used up. If that is less than the next message, client and broker trade refusals.
		jetstream.PullMaxBytes(largest+readAheadBytes), jetstream.PullThresholdBytes(readAheadBytes),
		jetstream.PullHeartbeat(heartbeat),
		jetstream.ConsumeErrHandler(func(jetstream.ConsumeContext, error) { stop() }),
	)
	if err != nil {
		return
	}
	closed := running.Closed()
	select {
	case <-ctx.Done():
	case <-closed:
	case <-broken:
	}
	stop()
	running.Stop()
	<-closed
}

// Signal wakes whoever waits on a channel with a buffer of one, now or next.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
