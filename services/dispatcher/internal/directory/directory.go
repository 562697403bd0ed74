// Package directory holds every webhook in memory, and knows whether that view is current.
package directory

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	confirmEvery = 250 * time.Millisecond
	// freshFor keeps the promise that no attempt starts later than a second after a deletion.
	freshFor = 950 * time.Millisecond
	// A view that is still behind after this long counts as failing.
	catchUpTimeout = 3 * time.Second
)

// Watcher hears of changes. No lock is held when it is called.
type Watcher interface {
	// Changed follows a new version of a webhook.
	Changed(webhookID string)
	// Confirmed follows each proof that the view is current.
	Confirmed()
}

// Directory is safe for concurrent use.
type Directory struct {
	bus        *bus.Bus
	monitor    *health.Monitor
	freshUntil atomic.Pointer[time.Time]
	applied    atomic.Uint64
	advanced   chan struct{}

	mu sync.RWMutex
	// Most webhooks are idle, and take a fraction of the memory while they stay encoded.
	encoded map[string][]byte
}

// New returns a directory that is empty and stale until it runs.
func New(b *bus.Bus, monitor *health.Monitor) *Directory {
	d := &Directory{bus: b, monitor: monitor, advanced: make(chan struct{}, 1), encoded: map[string][]byte{}}
	d.freshUntil.Store(&time.Time{})
	return d
}

// Fresh reports whether the view holds every change that was made more than a second before now.
func (d *Directory) Fresh(now time.Time) bool { return now.Before(*d.freshUntil.Load()) }

// AwaitFresh waits until the view is fresh, or returns ctx's error.
func (d *Directory) AwaitFresh(ctx context.Context) error {
	for !d.Fresh(time.Now()) {
		if err := health.Sleep(ctx, confirmEvery/25); err != nil {
			return err
		}
	}
	return nil
}

// Lookup returns the latest known version of a webhook, which may be a tombstone, or nil.
func (d *Directory) Lookup(id string) *wire.Webhook {
	d.mu.RLock()
	data, known := d.encoded[id]
	d.mu.RUnlock()
	var webhook wire.Webhook
	if !known || (bus.Message{Data: data}).Decode(&webhook) != nil {
		return nil
	}
	return &webhook
}

// Run keeps the view current until ctx ends.
func (d *Directory) Run(ctx context.Context, watcher Watcher) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.follow(ctx, watcher) })
	group.Go(func() error {
		d.monitor.Every(ctx, "follow webhooks", confirmEvery, func(ctx context.Context) error { return d.confirm(ctx, watcher) })
		return nil
	})
	return group.Wait()
}

func (d *Directory) follow(ctx context.Context, watcher Watcher) error {
	reader := d.bus.Follow(ctx, bus.Webhooks, 0, bus.WebhooksPrefix+">")
	defer reader.Close()
	for {
		msgs, err := reader.Next(ctx)
		if err != nil {
			return err
		}
		for _, msg := range msgs {
			id := strings.TrimPrefix(msg.Subject, bus.WebhooksPrefix)
			d.mu.Lock()
			d.encoded[id] = msg.Data
			d.mu.Unlock()
			watcher.Changed(id)
			d.applied.Store(msg.Sequence)
		}
		bus.Signal(d.advanced)
	}
}

// confirm asks the stream's leader where the stream ends, since silence proves nothing, and waits to get there.
func (d *Directory) confirm(ctx context.Context, watcher Watcher) error {
	asked := time.Now()
	info, err := d.bus.Info(ctx, bus.Webhooks)
	if err != nil {
		return err
	}
	for timeout := time.After(catchUpTimeout); d.applied.Load() < info.State.LastSeq; {
		select {
		case <-d.advanced:
		case <-timeout:
			return errors.New("the view of webhooks is behind, so no attempt starts")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	d.freshUntil.Store(new(asked.Add(freshFor)))
	watcher.Confirmed()
	return nil
}
