package bus

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

// ErrNotFound means that a stream has no such message.
var ErrNotFound = jetstream.ErrMsgNotFound

// Message is a stored message.
type Message struct {
	Subject  string
	Sequence uint64
	// Time is when the broker accepted it.
	Time   time.Time
	Header nats.Header
	Data   []byte
}

// Decode reads the message's protobuf.
func (m Message) Decode(into proto.Message) error {
	if err := proto.Unmarshal(m.Data, into); err != nil {
		return fmt.Errorf("decode message %d on %s: %w", m.Sequence, m.Subject, err)
	}
	return nil
}

// Get returns the message with a sequence.
func (b *Bus) Get(ctx context.Context, s Stream, sequence uint64) (Message, error) {
	return b.get(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return b.streams[s].GetMsg(ctx, sequence)
	})
}

// Next returns the first message after a sequence that matches a filter.
func (b *Bus) Next(ctx context.Context, s Stream, filter string, after uint64) (Message, error) {
	return b.get(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return b.streams[s].GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(filter))
	})
}

// Last returns the last message that matches a filter.
func (b *Bus) Last(ctx context.Context, s Stream, filter string) (Message, error) {
	return b.get(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return b.streams[s].GetLastMsgForSubject(ctx, filter)
	})
}

func (b *Bus) get(ctx context.Context, do func(context.Context) (*jetstream.RawStreamMsg, error)) (Message, error) {
	raw, err := request(ctx, b, do)
	if err != nil {
		return Message{}, err
	}
	return Message{Subject: raw.Subject, Sequence: raw.Sequence, Time: raw.Time, Header: raw.Header, Data: raw.Data}, nil
}
