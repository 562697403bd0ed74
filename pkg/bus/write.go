package bus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/health"
)

// Errors of a write.
var (
	// ErrConflict means that someone else wrote to the subject first. See [IfLast].
	ErrConflict = errors.New("the subject has a newer message")
	// ErrFull means that the stream, or the broker's disk, has no room.
	ErrFull = errors.New("the broker's storage is full")
	// ErrDuplicate means that an atomic write holds an id that the stream has seen.
	ErrDuplicate = errors.New("the batch holds a duplicate")
)

// The server's error codes that nats.go has no name for.
const (
	codeInsufficientResources jetstream.ErrorCode = 10023
	codeAccountResources      jetstream.ErrorCode = 10002
	codeStoreFailed           jetstream.ErrorCode = 10077
	codeDuplicateInProcess    jetstream.ErrorCode = 10158
	codeWrongLastConstant     jetstream.ErrorCode = 10164
	codeBatchDuplicate        jetstream.ErrorCode = 10201
)

// NewMessage encodes m for a subject.
func NewMessage(subject string, m proto.Message) *nats.Msg { return encode(subject, m, proto.Marshal) }

// NewJSONMessage encodes m for a subject that operators read.
func NewJSONMessage(subject string, m proto.Message) *nats.Msg {
	return encode(subject, m, protojson.Marshal)
}

func encode(subject string, m proto.Message, marshal func(proto.Message) ([]byte, error)) *nats.Msg {
	data, err := marshal(m)
	if err != nil {
		// Only a string that is not UTF-8 does this, and all text is checked where it enters.
		panic(fmt.Errorf("encode a message for %s: %w", subject, err))
	}
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{}}
}

// IfLast makes msg fail with [ErrConflict] unless its subject's last message has this sequence, or 0 for none.
func IfLast(msg *nats.Msg, sequence uint64) *nats.Msg {
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(sequence, 10))
	return msg
}

// Publish tries once to put msg on disk. After a time-out it may be there or not.
func (b *Bus) Publish(ctx context.Context, msg *nats.Msg) (*jetstream.PubAck, error) {
	return request(ctx, b, func(ctx context.Context) (*jetstream.PubAck, error) {
		for {
			ack, err := b.js.PublishMsg(ctx, msg)
			// A cluster that is still replicating the same id cannot yet say whether this is a repeat.
			if !errors.Is(err, &jetstream.APIError{ErrorCode: codeDuplicateInProcess}) || health.Sleep(ctx, 5*time.Millisecond) != nil {
				return ack, classify(err)
			}
		}
	})
}

// Append puts msg on disk once and returns its sequence. It waits out any fault of the broker:
// it fails only when ctx ends, with [ErrConflict], or because the broker was replaced.
func (b *Bus) Append(ctx context.Context, msg *nats.Msg) (sequence uint64, err error) {
	// Unless the caller has chosen one, the id is new. One from the content alone would drop a later, intended copy.
	if msg.Header.Get(jetstream.MsgIDHeader) == "" {
		msg.Header.Set(jetstream.MsgIDHeader, nuid.Next())
	}
	err = b.monitor.Retry(ctx, writeTask(msg), func(ctx context.Context) error {
		ack, err := b.Publish(ctx, msg)
		if errors.Is(err, ErrConflict) {
			sequence, err = b.findOwn(ctx, msg)
			return err
		}
		if err == nil {
			sequence = ack.Sequence
		}
		return err
	})
	return sequence, err
}

// findOwn looks behind a conflict: the broker checks the condition before the id, so a write
// that is tried again after a time-out conflicts with itself.
func (b *Bus) findOwn(ctx context.Context, msg *nats.Msg) (sequence uint64, err error) {
	last, err := b.Last(ctx, streamOf(msg.Subject), msg.Subject)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return 0, err
	}
	if last.Header.Get(jetstream.MsgIDHeader) != msg.Header.Get(jetstream.MsgIDHeader) {
		return 0, health.Permanent(ErrConflict)
	}
	return last.Sequence, nil
}

// AppendAll is [Bus.Append] for many messages of a stream that takes atomic batches.
// A fault may make it store some of them twice.
func (b *Bus) AppendAll(ctx context.Context, msgs iter.Seq[*nats.Msg]) error {
	// A group has to be stored within one request's time.
	const maxGroupBytes = 2 << 20
	var (
		group []*nats.Msg
		size  int
	)
	for msg := range msgs {
		if group, size = append(group, msg), size+len(msg.Data); len(group) < MaxAtomic && size < maxGroupBytes {
			continue
		}
		if err := b.appendGroup(ctx, group); err != nil {
			return err
		}
		group, size = nil, 0
	}
	return b.appendGroup(ctx, group)
}

func (b *Bus) appendGroup(ctx context.Context, group []*nats.Msg) error {
	if len(group) < MinAtomic {
		return b.AppendEach(ctx, group)
	}
	return b.monitor.Retry(ctx, writeTask(group[0]), func(ctx context.Context) error { return b.PublishAtomic(ctx, group) })
}

// AppendEach appends one message after another.
func (b *Bus) AppendEach(ctx context.Context, msgs []*nats.Msg) error {
	for _, msg := range msgs {
		if _, err := b.Append(ctx, msg); err != nil {
			return err
		}
	}
	return nil
}

func writeTask(msg *nats.Msg) string { return "write to " + string(streamOf(msg.Subject)) }

// An atomic batch takes several syncs, so fewer than MinAtomic messages are faster one by one.
// The broker refuses one of more than MaxAtomic.
const (
	MinAtomic = 8
	MaxAtomic = 1000
)

// PublishAtomic tries once to put all of msgs into one stream, or none.
func (b *Bus) PublishAtomic(ctx context.Context, msgs []*nats.Msg) error {
	_, err := request(ctx, b, func(ctx context.Context) (*jetstream.PubAck, error) {
		id, last := nuid.Next(), len(msgs)-1
		staged := func(i int) *nats.Msg {
			header := nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)}}
			maps.Copy(header, msgs[i].Header)
			return &nats.Msg{Subject: msgs[i].Subject, Data: msgs[i].Data, Header: header}
		}
		for i := range last {
			if err := b.conn.PublishMsg(staged(i)); err != nil {
				return nil, err
			}
		}
		commit := staged(last)
		commit.Header.Set("Nats-Batch-Commit", "1")
		return b.js.PublishMsg(ctx, commit)
	})
	return classify(err)
}

// Delete removes one message. It is no error if that is gone already.
func (b *Bus) Delete(ctx context.Context, s Stream, sequence uint64) error {
	_, err := request(ctx, b, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, b.streams[s].DeleteMsg(ctx, sequence)
	})
	if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
		// The refusal has no code to tell a missing message by.
		if _, err := b.Get(ctx, s, sequence); errors.Is(err, ErrNotFound) {
			return nil
		}
	}
	return err
}

// Purge removes all messages of a subject.
func (b *Bus) Purge(ctx context.Context, s Stream, subject string) error {
	_, err := request(ctx, b, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, b.streams[s].Purge(ctx, jetstream.WithPurgeSubject(subject))
	})
	return err
}

func classify(err error) error {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return err
	}
	switch refusal.ErrorCode {
	case jetstream.JSErrCodeStreamWrongLastSequence, codeWrongLastConstant:
		return ErrConflict
	case codeBatchDuplicate:
		return ErrDuplicate
	case codeInsufficientResources, codeAccountResources:
		return ErrFull
	case codeStoreFailed:
		if strings.Contains(refusal.Description, "maximum bytes") {
			return ErrFull
		}
	default:
	}
	return err
}
