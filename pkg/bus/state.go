package bus

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
)

// Key names a value in the state stream. That is no key-value bucket, whose reads may be stale.
type Key string

const (
	installationKey Key = "installation"
	// FilledKey is set, to a wire.Installation, once the registry has put all tenants and webhooks on the broker.
	FilledKey Key = "registry.filled"
	// HistoryKey holds a wire.Checkpoint: how much of the deliveries stream is in PostgreSQL.
	HistoryKey Key = "registry.history"
)

// LeasesKey holds a service's wire.LeaseTable.
func LeasesKey(service string) Key { return Key(service + ".leases") }

// FanoutKey holds fan-out's wire.Checkpoint in the events stream.
func FanoutKey(partition int) Key { return Key("fanout." + strconv.Itoa(partition)) }

// DispatcherKey holds the dispatcher's wire.Checkpoint in the deliveries stream.
func DispatcherKey(partition int) Key { return Key("dispatcher." + strconv.Itoa(partition)) }

func (k Key) subject() string { return statePrefix + string(k) }

// Message returns the write that sets the key to value, if the key still has this revision.
// The write's sequence is the new revision.
func (k Key) Message(value proto.Message, revision uint64) *nats.Msg {
	return IfLast(NewMessage(k.subject(), value), revision)
}

// Read returns a key's message, which also tells when it was set.
func (b *Bus) Read(ctx context.Context, key Key) (Message, error) {
	return b.Last(ctx, State, key.subject())
}

// Load reads a key into value and returns its revision, which is 0 if the key was never set.
func (b *Bus) Load(ctx context.Context, key Key, value proto.Message) (revision uint64, err error) {
	msg, err := b.Read(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return msg.Sequence, msg.Decode(value)
}

// Bookmark is a key that one owner writes again and again. It is not safe for concurrent use.
type Bookmark struct {
	bus      *Bus
	key      Key
	revision uint64
}

// OpenBookmark reads a key into value, and writes it back so that the owner before can write it no more.
func (b *Bus) OpenBookmark(ctx context.Context, key Key, value proto.Message) (*Bookmark, error) {
	revision, err := b.Load(ctx, key, value)
	if err != nil {
		return nil, err
	}
	m := &Bookmark{bus: b, key: key, revision: revision}
	return m, m.Save(ctx, value)
}

// Save waits until value is on disk. It fails with [ErrConflict] once another owner has opened the key.
func (m *Bookmark) Save(ctx context.Context, value proto.Message) (err error) {
	m.revision, err = m.bus.Append(ctx, m.key.Message(value, m.revision))
	return err
}
