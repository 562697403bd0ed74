package bus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	watchEvery = 500 * time.Millisecond
	// peerSilence is how long the servers of a stream, which hear from each other every second, may be silent.
	peerSilence = 1500 * time.Millisecond
)

// watch is one pass of looking after the connection. A server that is cut off from its
// cluster keeps its clients and answers their pings, so they have to leave by themselves.
func (b *Bus) watch(ctx context.Context) error {
	if b.suspect.Swap(false) && b.conn.IsConnected() && b.conn.ConnectedClusterName() != "" && !b.reachesPeers(ctx) {
		return errors.Join(errors.New("the server does not reach its cluster, so another is tried"), b.conn.ForceReconnect())
	}
	return b.note(ctx, b.verify)
}

// note makes a request, and has the server looked into if nobody answered.
func (b *Bus) note(ctx context.Context, do func(context.Context) error) error {
	reconnects := b.conn.Stats().Reconnects
	err := do(ctx)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code != statusUnavailable {
		return err
	}
	unanswered := err != nil && !errors.Is(err, ErrConflict) && !errors.Is(err, ErrFull)
	if unanswered && b.conn.IsConnected() && b.conn.Stats().Reconnects == reconnects {
		b.suspect.Store(true)
	}
	return err
}

const statusUnavailable = 503

// reachesPeers reports whether any stream shows that the server is in touch with another.
// That tells a server that is cut off from one that is only waiting for an election.
func (b *Bus) reachesPeers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	inTouch := make(chan bool, len(b.streams))
	for _, stream := range b.streams {
		go func() {
			info, err := stream.Info(ctx)
			inTouch <- err == nil && info.Cluster != nil && info.Cluster.Leader != "" &&
				(info.Cluster.Leader != b.conn.ConnectedServerName() || info.Config.Replicas == 1 ||
					slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return peer.Current && peer.Active < peerSilence }))
		}()
	}
	for range b.streams {
		if <-inTouch {
			return true
		}
	}
	return false
}
