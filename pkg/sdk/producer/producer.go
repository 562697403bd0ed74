// Package producer publishes events to Hookline over NATS.
package producer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"

	"github.com/hookline-dev/hookline/pkg/sdk"
)

// DefaultTimeout bounds a call whose context has no deadline.
const DefaultTimeout = time.Minute

// ErrFull means that Hookline's storage has no room, until deliveries have drained.
var ErrFull = errors.New("the broker's storage is full")

// Producer is safe for concurrent use, and runs nothing while it is idle. Share one in a process:
// each write costs the broker a sync, and all calls that arrive during one write share the next.
type Producer struct {
	js jetstream.JetStream

	mu      sync.Mutex
	waiting []*call
	writing bool
	// failure is why the last write failed, if it did.
	failure error
}

// New returns a producer. The connection needs only the right to publish to hookline.events.> and to get replies.
// Give it nats.MaxReconnects(-1), or it closes for good in an outage of two minutes.
func New(conn *nats.Conn) *Producer {
	js, _ := jetstream.New(conn) // Only an option can fail.
	return &Producer{js: js}
}

// Publish returns the event's id once the event is on disk. The trace in ctx runs on through every attempt to deliver it.
//
// It tries until ctx ends, and never stores the event twice by doing so. After an error other than [sdk.ErrInvalid]
// the event may still be delivered: to publish it again safely, give it a Key or an ID from the start.
func (p *Producer) Publish(ctx context.Context, event sdk.Event) (id string, err error) {
	ids, err := p.PublishAll(ctx, []sdk.Event{event})
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

// PublishAll is [Producer.Publish] for any number of events, which are accepted in the order given.
// If one is invalid, none is published. After any other error, ids holds those of the first events, which are on disk.
func (p *Producer) PublishAll(ctx context.Context, events []sdk.Event) (ids []string, err error) {
	if len(events) == 0 {
		return nil, nil
	}
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	c := &call{done: make(chan error, 1)}
	for i, event := range events {
		m, err := event.Encode()
		if err != nil {
			return nil, fmt.Errorf("publish event %d of %d: %w", i+1, len(events), err)
		}
		header := nats.Header{jetstream.MsgIDHeader: {m.MessageID}}
		if parent := trace.Get("traceparent"); parent != "" {
			header.Set("traceparent", parent)
		}
		c.unsent = append(c.unsent, &nats.Msg{Subject: m.Subject, Header: header, Data: m.Body})
		ids = append(ids, m.EventID)
	}

	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, DefaultTimeout)
		defer cancel()
	}
	if unsent, err := p.await(ctx, c); err != nil {
		stored := len(ids) - unsent
		return ids[:stored], fmt.Errorf("publish event %d of %d: %w", stored+1, len(events), err)
	}
	return ids, nil
}
