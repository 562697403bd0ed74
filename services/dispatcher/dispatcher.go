// Package dispatcher is the service that sends deliveries, retries them, and dead-letters those that never arrive.
package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/lease"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/attempt"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/directory"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/lanes"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/tiers"
)

const (
	service = "dispatcher"

	// DefaultMaxSockets is the default of [Config.MaxSockets].
	DefaultMaxSockets = 4096
	minSockets        = 16
)

// Config is a dispatcher's settings. Log, Monitor, Bus and Keyring are required.
type Config struct {
	Log     *slog.Logger
	Monitor *health.Monitor
	Bus     bus.Config
	// Replica is this process's name for its leases. See [lease.Config].
	Replica string

	Keyring *seal.Keyring
	Egress  egress.Policy
	// ProxyURL is an HTTP proxy for all outbound requests.
	ProxyURL string
	// ExtraCAFile holds roots to trust beside the system's.
	ExtraCAFile string
	// The platform's client certificate, and the one before it. The files are read again when they change.
	CertificateFile, KeyFile                 string
	PreviousCertificateFile, PreviousKeyFile string
	UserAgent                                string

	// MaxSockets bounds the requests in flight.
	MaxSockets int
	// RetrySpeedup divides every retry wait.
	RetrySpeedup int
}

// Run serves until ctx ends. Then it lets the attempts in flight finish, and hands its partitions over.
func Run(ctx context.Context, cfg Config) error {
	cfg.MaxSockets, cfg.RetrySpeedup = cmp.Or(cfg.MaxSockets, DefaultMaxSockets), cmp.Or(cfg.RetrySpeedup, 1)
	switch {
	case cfg.Keyring == nil:
		return errors.New("the encryption keys are not set")
	case cfg.MaxSockets < minSockets:
		return errors.New("the socket limit must be at least 16")
	case cfg.RetrySpeedup < 1:
		return errors.New("the retry speed-up must be at least 1")
	}
	sender, err := send.New(send.Config{
		Log: cfg.Log, Keyring: cfg.Keyring, Egress: cfg.Egress, ProxyURL: cfg.ProxyURL, ExtraCAFile: cfg.ExtraCAFile,
		CertificateFile: cfg.CertificateFile, KeyFile: cfg.KeyFile, UserAgent: cfg.UserAgent,
		PreviousCertificateFile: cfg.PreviousCertificateFile, PreviousKeyFile: cfg.PreviousKeyFile,
	})
	if err != nil {
		return err
	}
	defer sender.Close()
	if err := observeCertificates(sender); err != nil {
		return err
	}
	maker, err := attempt.NewMaker(sender, cfg.RetrySpeedup, cfg.Log)
	if err != nil {
		return err
	}

	streams := []bus.Stream{bus.Webhooks, bus.Deliveries, bus.Waiting, bus.Parked, bus.DeadLetters}
	return bus.Run(ctx, service, cfg.Bus, cfg.Monitor, streams, func(ctx context.Context, b *bus.Bus) error {
		return serve(ctx, cfg, b, sender, maker)
	})
}

func serve(ctx context.Context, cfg Config, b *bus.Bus, sender *send.Sender, maker *attempt.Maker) error {
	webhooks := directory.New(b, cfg.Monitor)
	scheduler := lanes.NewScheduler(lanes.Config{
		Bus: b, Log: cfg.Log, Monitor: cfg.Monitor, Directory: webhooks, MaxSockets: cfg.MaxSockets,
		Open: func(w *wire.Webhook) (lanes.Target, error) { return maker.Open(w) },
	})

	group, ctx := errgroup.WithContext(ctx)
	// The directory outlives ctx, because a drain still starts attempts.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error {
		if err := webhooks.Run(following, scheduler); following.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error { return answerProbes(ctx, b, sender, cfg.Log) })
	group.Go(func() error {
		tiers.Mover{Bus: b, Log: cfg.Log, Monitor: cfg.Monitor}.Run(ctx)
		return nil
	})
	group.Go(func() error {
		defer stopFollowing()
		// A replica that took partitions before it knew the webhooks would hold them up.
		if err := webhooks.AwaitFresh(ctx); err != nil {
			return err
		}
		cfg.Monitor.Started()
		lease.Run(ctx, b, lease.Config{
			Service: service, Partitions: b.Partitions(), Replica: cfg.Replica, Log: cfg.Log, Monitor: cfg.Monitor,
		}, func(ctx context.Context, l *lease.Lease) error {
			if l.Partition == 0 {
				defer b.StartTrimming(ctx, bus.Deliveries, append(b.DispatcherCursors(), bus.HistoryCursors()...))()
			}
			return scheduler.Run(ctx, l)
		})
		return nil
	})
	return group.Wait()
}
