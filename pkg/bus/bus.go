// Package bus is how the services use NATS JetStream: the streams and their subjects,
// durable writes, in-order reads, and small pieces of shared state.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	// requestTimeout is short because a cluster that changes its leader drops requests without an answer.
	requestTimeout = 2 * time.Second
	connectTask    = "connect to NATS"
)

// Defaults of a new installation.
const (
	DefaultPartitions      = 4
	DefaultEventsMaxBytes  = 4 << 30
	DefaultDuplicateWindow = 10 * time.Minute
)

// ErrReplaced means that the broker came back empty. [Run] starts the service over on it.
var ErrReplaced = errors.New("the broker has lost its streams")

// Config says how to reach the broker, and how to shape the streams. A zero setting of
// the streams keeps what the broker has, or takes the default when they are created.
type Config struct {
	URL string
	// CredentialsFile is a NATS user's JWT and seed.
	CredentialsFile string
	// CAFile, CertFile and KeyFile are PEM files for TLS.
	CAFile, CertFile, KeyFile string
	// Domain is the JetStream domain.
	Domain string

	// Partitions is fixed at installation.
	Partitions      int
	Replicas        int
	EventsMaxBytes  int64
	DuplicateWindow time.Duration
}

func (c Config) validate() error {
	switch {
	case c.URL == "":
		return errors.New("the NATS URL is not set")
	case c.Partitions < 0 || c.Partitions > wire.MaxPartitions:
		return fmt.Errorf("partitions must be from 1 to %d", wire.MaxPartitions)
	case (c.CertFile == "") != (c.KeyFile == ""):
		return errors.New("the NATS certificate and key go together")
	}
	return nil
}

// Bus is one service's connection to one installation. It is safe for concurrent use.
type Bus struct {
	conn      *nats.Conn
	js        jetstream.JetStream
	apiPrefix string
	monitor   *health.Monitor
	streams   map[Stream]jetstream.Stream

	installation *wire.Installation
	// verified is the count of reconnections at which the installation was last found unchanged.
	verified atomic.Uint64
	abandon  context.CancelCauseFunc
	// suspect means that a request has gone unanswered.
	suspect atomic.Bool
}

// Run waits for the broker, creates the streams that are missing, and calls serve. If the broker
// comes back empty, serve's context ends, all use of that Bus fails, and serve is called again.
//
// When ctx ends the Bus stays usable until serve returns, so that serve can drain.
func Run(ctx context.Context, service string, cfg Config, monitor *health.Monitor, streams []Stream,
	serve func(context.Context, *Bus) error,
) error {
	if err := cfg.validate(); err != nil {
		return err
	}
	for {
		monitor.Starting()
		session, abandon := context.WithCancelCause(ctx)
		b := &Bus{monitor: monitor, streams: map[Stream]jetstream.Stream{}, abandon: abandon}
		err := b.run(session, service, cfg, streams, serve)
		replaced := errors.Is(context.Cause(session), ErrReplaced)
		abandon(nil)
		switch {
		case replaced && ctx.Err() == nil:
			monitor.Report(connectTask, ErrReplaced)
		case ctx.Err() != nil && errors.Is(err, ctx.Err()):
			return nil
		default:
			return err
		}
	}
}

func (b *Bus) run(ctx context.Context, service string, cfg Config, streams []Stream,
	serve func(context.Context, *Bus) error,
) error {
	// A prefix of its own lets the broker keep one service from reading another's replies.
	if err := b.connect(service, InboxPrefix(service), cfg); err != nil {
		return err
	}
	defer b.conn.Close()
	err := b.monitor.Retry(ctx, connectTask, func(ctx context.Context) error {
		if !b.conn.IsConnected() {
			return b.disconnected()
		}
		return b.install(ctx, cfg, streams)
	})
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error {
		b.monitor.Every(ctx, connectTask, watchEvery, b.watch)
		return nil
	})
	group.Go(func() error {
		defer stop()
		return serve(ctx, b)
	})
	return group.Wait()
}

func (b *Bus) connect(service, inboxPrefix string, cfg Config) error {
	options := []nats.Option{
		nats.Name("hookline-" + service),
		nats.CustomInboxPrefix(inboxPrefix),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(200 * time.Millisecond),
		// A write that waited out a reconnection could land on a broker that has been replaced.
		nats.ReconnectBufSize(-1),
		// A server that is cut off or frozen is given up within seconds.
		nats.PingInterval(2 * time.Second),
		nats.FlusherTimeout(3 * requestTimeout),
	}
	if cfg.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(cfg.CredentialsFile))
	}
	if cfg.CAFile != "" {
		options = append(options, nats.RootCAs(cfg.CAFile))
	}
	if cfg.CertFile != "" {
		options = append(options, nats.ClientCert(cfg.CertFile, cfg.KeyFile))
	}
	var err error
	if b.conn, err = nats.Connect(cfg.URL, options...); err != nil {
		return fmt.Errorf("%s: %w", connectTask, err)
	}
	if b.apiPrefix = jetstream.DefaultAPIPrefix; cfg.Domain != "" {
		b.apiPrefix = "$JS." + cfg.Domain + ".API."
	}
	b.js, err = jetstream.NewWithAPIPrefix(b.conn, b.apiPrefix)
	return err
}

func (b *Bus) disconnected() error {
	return fmt.Errorf("not connected: %w", cmp.Or(b.conn.LastError(), nats.ErrNoServers))
}

// verify fails unless the connection leads to the installation that the service started on.
// Sequences start again on an empty broker, so a position from before would skip or purge new work.
func (b *Bus) verify(ctx context.Context) error {
	if b.conn.IsClosed() {
		return health.Permanent(nats.ErrConnectionClosed)
	}
	if !b.conn.IsConnected() {
		return b.disconnected()
	}
	reconnects := b.conn.Stats().Reconnects
	// A [Producer] holds no position, and so belongs to no installation.
	if reconnects == b.verified.Load() || b.installation == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var found wire.Installation
	err := b.readInstallation(ctx, &found)
	switch {
	case err == nil && found.GetId() == b.installation.GetId():
		b.verified.Store(reconnects)
		return nil
	case err == nil, errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, jetstream.ErrMsgNotFound):
		b.abandon(ErrReplaced)
		b.conn.Close()
		return health.Permanent(ErrReplaced)
	default:
		return err
	}
}

// request makes one bounded request to the verified broker.
func request[T any](ctx context.Context, b *Bus, do func(context.Context) (T, error)) (T, error) {
	if err := b.verify(ctx); err != nil {
		var zero T
		return zero, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var answer T
	err := b.note(ctx, func(ctx context.Context) (err error) {
		answer, err = do(ctx)
		return err
	})
	return answer, err
}

// Installation identifies the broker's data. It changes when the broker comes back empty.
func (b *Bus) Installation() string { return b.installation.GetId() }

// Partitions returns how many partitions the installation has.
func (b *Bus) Partitions() int { return int(b.installation.GetPartitions()) }

// Conn is for core NATS: requests and replies that are not stored.
func (b *Bus) Conn() *nats.Conn { return b.conn }
