package registry

import (
	"context"
	"sync"
	"time"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/lease"
	"github.com/hookline-dev/hookline/services/registry/internal/activity"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/httpapi"
	"github.com/hookline-dev/hookline/services/registry/internal/notices"
	"github.com/hookline-dev/hookline/services/registry/internal/recorder"
	"github.com/hookline-dev/hookline/services/registry/internal/replay"
	"github.com/hookline-dev/hookline/services/registry/internal/retention"
	"github.com/hookline-dev/hookline/services/registry/internal/tenants"
)

// lead does the work that one replica does for all, whenever this one holds the lease, until ctx ends.
func lead(ctx context.Context, cfg Config, b *bus.Bus, s httpapi.Services) {
	replays := &replay.Runner{Pool: s.Pool, Bus: b, Monitor: cfg.Monitor, Tenants: s.Tenants, Schemas: s.Catalogue}
	cleaner := &retention.Cleaner{Pool: s.Pool, Bus: b, Log: cfg.Log, Retention: cfg.Retention}
	notifier := &notices.Notifier{Pool: s.Pool, Bus: b, Log: cfg.Log, Tenants: s.Tenants, Webhooks: s.Webhooks, Tenant: cfg.NoticeTenant}

	leases := lease.Config{Service: service, Partitions: 1, Replica: cfg.Replica, Log: cfg.Log, Monitor: cfg.Monitor}
	lease.Run(ctx, b, leases, func(_ context.Context, l *lease.Lease) error {
		// All of it is transactions, which the next leader repeats, so there is nothing to drain.
		ctx := l.Draining()
		var work sync.WaitGroup
		every := func(task string, interval time.Duration, pass func(context.Context) error) {
			work.Go(func() { cfg.Monitor.Every(ctx, task, interval, pass) })
		}
		meter := &activity.Meter{}
		work.Go(func() { meter.Run(ctx, s.Pool, cfg.Monitor) })
		work.Go(func() {
			recorder.Run(ctx, recorder.Config{
				Pool: s.Pool, Bus: b, Log: cfg.Log, Monitor: cfg.Monitor, Retention: cfg.Retention, Adopt: tenants.Adopt, Meter: meter,
			})
		})
		work.Go(func() { replays.Run(ctx) })
		every("send notices", time.Second, func(ctx context.Context) error { return notifier.Pass(ctx, time.Now()) })
		every("expire history", cleaner.Interval(), func(ctx context.Context) error { return cleaner.Expire(ctx, time.Now()) })
		every("expire the sums for charts", cleaner.Interval(), func(ctx context.Context) error {
			return activity.Expire(ctx, s.Pool, time.Now(), cfg.Retention)
		})
		every("expire the audit log", min(cfg.AuditRetention, time.Minute), func(ctx context.Context) error {
			return audit.Expire(ctx, s.Pool, cfg.AuditRetention)
		})
		every("erase history", time.Second, cleaner.Erase)
		every("forget cancellations", 2*time.Second, s.Cancel.Forget)
		work.Wait()
		return nil
	})
}
