package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
)

// Producer is a connection with no more rights than to publish events. It is safe for concurrent use.
type Producer struct{ bus Bus }

// NewProducer returns a producer that keeps trying to connect. The settings of the streams are ignored.
func NewProducer(service string, cfg Config) (*Producer, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	p := &Producer{}
	return p, p.bus.connect(service, "_INBOX", cfg)
}

// Check fails while there is no connection.
func (p *Producer) Check(ctx context.Context) error { return p.bus.verify(ctx) }

// Publish tries once to store up to [MaxAtomic] messages in order, leaving out those whose id the broker has seen.
func (p *Producer) Publish(ctx context.Context, msgs []*nats.Msg) error {
	if len(msgs) < MinAtomic {
		for _, msg := range msgs {
			if _, err := p.bus.Publish(ctx, msg); err != nil {
				return err
			}
		}
		return nil
	}
	if err := p.bus.PublishAtomic(ctx, msgs); !errors.Is(err, ErrDuplicate) {
		return err
	}
	if err := p.Publish(ctx, msgs[:len(msgs)/2]); err != nil {
		return err
	}
	return p.Publish(ctx, msgs[len(msgs)/2:])
}

// Close ends the connection.
func (p *Producer) Close() { p.bus.conn.Close() }
