package bus

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ownMaxBytes bounds a message that Hookline writes, with its subject and headers.
	ownMaxBytes = 1<<20 + 16<<10
	// burstBytes is several of a producer's atomic batches. Each locks the stream, and a pull must gain on them.
	burstBytes = 4 << 20
	pullExpiry = 30 * time.Second
)

// Handler takes one message of a consumer.
type Handler func(context.Context, *nats.Msg, *nats.MsgMetadata) error

// Consume calls handle for one message after another. It returns when ctx ends, when handle fails, or at the
// first sign that the consumer may be gone, such as two missed heartbeats, so that the caller opens it again.
//
// It pulls by itself, once at a time. The client's own pulls overlap, and can all end up too small for a large
// message; and it takes an empty message with a header named Status for the server's.
func (b *Bus) Consume(ctx context.Context, consumer jetstream.Consumer, heartbeat time.Duration, handle Handler) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// What is on its way when the connection breaks is lost.
	broken := b.conn.StatusChanged(nats.RECONNECTING, nats.CLOSED)
	defer b.conn.RemoveStatusListener(broken)
	if b.verify(ctx) != nil {
		return
	}

	p := b.newPuller(consumer.CachedInfo(), heartbeat, handle)
	silence := time.AfterFunc(2*heartbeat, stop)
	defer silence.Stop()
	var handling sync.Mutex
	sub, err := b.conn.Subscribe(p.request.Reply, func(msg *nats.Msg) {
		handling.Lock()
		defer handling.Unlock()
		silence.Stop()
		if ctx.Err() != nil || p.receive(ctx, msg) != nil {
			stop()
			return
		}
		silence.Reset(2 * heartbeat)
	})
	if err != nil {
		return
	}
	if b.conn.PublishMsg(p.request) == nil {
		select {
		case <-ctx.Done():
		case <-broken:
		}
	}
	stop()
	handling.Lock()
	defer handling.Unlock()
	_ = sub.Unsubscribe() // It fails only if the subscription has ended.
}

type puller struct {
	conn    *nats.Conn
	request *nats.Msg
	handle  Handler
	// maxBytes is the size of each pull, and received how much of the present one has come.
	maxBytes, received int
}

func (b *Bus) newPuller(consumer *jetstream.ConsumerInfo, heartbeat time.Duration, handle Handler) *puller {
	p := &puller{conn: b.conn, handle: handle, maxBytes: ownMaxBytes}
	if Stream(consumer.Stream) == Events {
		p.maxBytes = int(b.conn.MaxPayload()) + burstBytes
	}
	p.request = &nats.Msg{
		Subject: b.apiPrefix + "CONSUMER.MSG.NEXT." + consumer.Stream + "." + consumer.Name, Reply: b.conn.NewInbox(),
		Data: fmt.Appendf(nil, `{"batch":%d,"max_bytes":%[1]d,"expires":%d,"idle_heartbeat":%d}`, p.maxBytes, pullExpiry, heartbeat),
	}
	return p
}

func (p *puller) receive(ctx context.Context, msg *nats.Msg) error {
	// Only the server's own messages have no subject for an acknowledgement.
	if msg.Reply == "" {
		switch status := msg.Header.Get("Status") + " " + msg.Header.Get("Description"); {
		case strings.HasPrefix(status, "100 "):
			return nil
		case status == "408 Request Timeout", status == "409 Message Size Exceeds MaxBytes":
			return p.pullAgain()
		default:
			return fmt.Errorf("the pull ended: %s", status)
		}
	}
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	// A pull that is filled exactly ends without a word.
	if p.received += msg.Size(); p.received == p.maxBytes {
		if err := p.pullAgain(); err != nil {
			return err
		}
	}
	return p.handle(ctx, msg, meta)
}

func (p *puller) pullAgain() error {
	p.received = 0
	return p.conn.PublishMsg(p.request)
}
