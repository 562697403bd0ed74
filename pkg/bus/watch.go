package bus

import (
	"context"
	"errors"
	"time"
)

// stuckAfter is how long nothing may be stored before another server is tried.
const stuckAfter = requestTimeout + time.Second

// watch is one pass of looking after the connection. A server that is cut off from its
// cluster keeps its clients and answers their pings, so they have to leave by themselves.
func (b *Bus) watch(ctx context.Context) error {
	if since := b.stuckSince.Load(); since != nil && time.Since(*since) > stuckAfter {
		b.stuckSince.Store(nil)
		if b.conn.IsConnected() && b.conn.ConnectedClusterName() != "" {
			return errors.Join(errors.New("the server stores nothing, so another is tried"), b.conn.ForceReconnect())
		}
	}
	began := time.Now()
	err := b.verify(ctx)
	if b.conn.IsConnected() {
		b.noteFailure(began, err)
	}
	return err
}

// noteFailure starts the clock, unless err is an ordinary answer. Only a write stops it,
// since a leader that is cut off still answers reads for a while.
func (b *Bus) noteFailure(began time.Time, err error) {
	if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrFull) && !errors.Is(err, context.Canceled) {
		b.stuckSince.CompareAndSwap(nil, &began)
	}
}
