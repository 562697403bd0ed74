package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

const (
	batchRows = 500
	// writers is how many writes wait for the broker at once.
	writers = 32
)

// batch is some rows of the outbox, in order.
type batch struct {
	versions []int64
	// webhooks has the newest version of each.
	webhooks map[string]*wire.Webhook
	// changes are by partition.
	changes map[int][]*wire.Change
}

// relay publishes the outbox in order and empties it. While the events stream is full the rows stay,
// but dispatchers still hear of them all: an unpause or a deletion may be what makes room.
func (f *Feed) relay(ctx context.Context) error {
	var (
		held  error
		after int64
	)
	for {
		// Dispatchers come first, so that no delivery is made of a version that they cannot find.
		b, err := f.tellDispatchers(ctx, after)
		if err != nil || len(b.versions) == 0 {
			return cmp.Or(err, held)
		}
		if held == nil {
			if err := f.tellFanout(ctx, b); errors.Is(err, bus.ErrFull) {
				held = errors.Join(ErrRulesWait, err)
			} else if err != nil {
				return err
			}
		}
		if len(b.versions) < batchRows {
			return held
		}
		if held != nil {
			after = b.versions[batchRows-1]
		}
	}
}

// tellDispatchers publishes the webhooks in the batch that follows a version, and returns the batch.
func (f *Feed) tellDispatchers(ctx context.Context, after int64) (batch, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	rows, err := query.New(f.pool).ReadOutbox(ctx, after, batchRows)
	if err != nil {
		return batch{}, err
	}
	b := batch{webhooks: map[string]*wire.Webhook{}, changes: map[int][]*wire.Change{}}
	for _, row := range rows {
		change, webhook := &wire.Change{}, &wire.Webhook{}
		if err := errors.Join(proto.Unmarshal(row.Change, change), proto.Unmarshal(row.Webhook, webhook)); err != nil {
			return batch{}, fmt.Errorf("read version %d in the outbox: %w", row.Version, err)
		}
		if change.GetRule() != nil {
			b.webhooks[webhook.GetId()] = webhook
		}
		for _, partition := range f.partitionsOf(change) {
			b.changes[partition] = append(b.changes[partition], change)
		}
		b.versions = append(b.versions, row.Version)
	}
	return b, each(ctx, slices.Collect(maps.Values(b.webhooks)), f.publishWebhook)
}

// tellFanout publishes a batch's changes, and takes it out of the outbox.
func (f *Feed) tellFanout(ctx context.Context, b batch) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	err := each(ctx, slices.Collect(maps.Keys(b.changes)), func(ctx context.Context, partition int) error {
		return f.publishChanges(ctx, partition, b.changes[partition])
	})
	if err != nil {
		return err
	}
	return query.New(f.pool).ClearOutbox(ctx, b.versions)
}

// publishWebhook replaces what the broker has of a webhook, unless that is as new.
func (f *Feed) publishWebhook(ctx context.Context, w *wire.Webhook) error {
	subject := bus.WebhooksPrefix + w.GetId()
	// Assuming that the webhook is new saves an import one read for each.
	var last bus.Message
	for {
		_, err := f.bus.Publish(ctx, bus.IfLast(bus.NewMessage(subject, w), last.Sequence))
		if !errors.Is(err, bus.ErrConflict) {
			return err
		}
		// In a cluster, the write that came first may not be readable yet.
		if last, err = f.bus.Last(ctx, bus.Webhooks, subject); err != nil && !errors.Is(err, bus.ErrNotFound) {
			return err
		}
		var stored wire.Webhook
		if err := last.Decode(&stored); err != nil || stored.GetVersion() >= w.GetVersion() {
			return err
		}
	}
}

func (f *Feed) publishChanges(ctx context.Context, partition int, changes []*wire.Change) error {
	for len(changes) > 0 {
		n := fitting(changes)
		if _, err := f.bus.Publish(ctx, bus.NewMessage(bus.IntakeSubject(partition), &wire.Intake{Changes: changes[:n]})); err != nil {
			return err
		}
		changes = changes[n:]
	}
	return nil
}

// fitting returns how many of the first changes go in one message.
func fitting(changes []*wire.Change) int {
	size := 0
	for i := range changes {
		if size += proto.Size(&wire.Intake{Changes: changes[i : i+1]}); size > wire.BatchBytes && i > 0 {
			return i
		}
	}
	return len(changes)
}

// each calls do concurrently for all items. One failure does not stop the others.
func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	var group errgroup.Group
	group.SetLimit(writers)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}
