// Package fanout is the service that matches accepted events to webhooks.
package fanout

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/lease"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/fanout/internal/partition"
)

const (
	service = "fanout"

	// DefaultBacklogMaxBytes is the default of [Config.BacklogMaxBytes].
	DefaultBacklogMaxBytes = 16 << 30
)

// Config is fan-out's settings. Log, Monitor and Bus are required.
type Config struct {
	Log     *slog.Logger
	Monitor *health.Monitor
	Bus     bus.Config
	// Replica is this process's name for its leases. See [lease.Config].
	Replica string

	// AutoCreateTenants accepts an event of an unknown tenant, which would else be a dead letter.
	AutoCreateTenants bool
	// BacklogMaxBytes is how much unfinished work the broker may hold before fan-out pauses.
	BacklogMaxBytes int64
}

// Run serves until ctx ends, and then hands its partitions over.
func Run(ctx context.Context, cfg Config) error {
	if cfg.BacklogMaxBytes < 0 {
		return errors.New("the backlog's size must not be negative")
	}
	cfg.BacklogMaxBytes = cmp.Or(cfg.BacklogMaxBytes, DefaultBacklogMaxBytes)
	streams := []bus.Stream{bus.Events, bus.Rules, bus.Deliveries, bus.Waiting, bus.Parked, bus.DeadLetters}
	return bus.Run(ctx, service, cfg.Bus, cfg.Monitor, streams, func(ctx context.Context, b *bus.Bus) error {
		return serve(ctx, cfg, b)
	})
}

func serve(ctx context.Context, cfg Config, b *bus.Bus) error {
	if err := awaitRules(ctx, b, cfg.Monitor); err != nil {
		return err
	}
	room := partition.NewRoom(b, cfg.BacklogMaxBytes)
	worker, err := partition.NewWorker(partition.Config{
		Bus: b, Log: cfg.Log, Monitor: cfg.Monitor, Room: room, AutoCreateTenants: cfg.AutoCreateTenants,
	})
	if err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { cfg.Monitor.Every(ctx, "find room for deliveries", time.Second, room.Measure) })

	cfg.Monitor.Started()
	lease.Run(ctx, b, lease.Config{
		Service: service, Partitions: b.Partitions(), Replica: cfg.Replica, Log: cfg.Log, Monitor: cfg.Monitor,
	}, func(ctx context.Context, l *lease.Lease) error {
		if l.Partition == 0 {
			defer b.StartTrimming(ctx, bus.Events, b.FanoutCursors())()
		}
		return worker.Run(ctx, l)
	})
	return nil
}

// awaitRules holds fan-out back on an empty broker, where every tenant would seem unknown.
func awaitRules(ctx context.Context, b *bus.Bus, monitor *health.Monitor) error {
	return monitor.Retry(ctx, "wait for the registry", func(ctx context.Context) error {
		revision, err := b.Load(ctx, bus.FilledKey, &wire.Installation{})
		if err == nil && revision == 0 {
			return errors.New("no registry has put its tenants on this broker yet")
		}
		return err
	})
}
