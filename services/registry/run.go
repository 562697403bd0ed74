// Package registry is the service with the HTTP API. It alone touches PostgreSQL.
package registry

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/services/registry/internal/cancel"
	"github.com/hookline-dev/hookline/services/registry/internal/catalogue"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
	"github.com/hookline-dev/hookline/services/registry/internal/history"
	"github.com/hookline-dev/hookline/services/registry/internal/httpapi"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/ingest"
	"github.com/hookline-dev/hookline/services/registry/internal/keys"
	"github.com/hookline-dev/hookline/services/registry/internal/replay"
	"github.com/hookline-dev/hookline/services/registry/internal/sessions"
	"github.com/hookline-dev/hookline/services/registry/internal/status"
	"github.com/hookline-dev/hookline/services/registry/internal/tenants"
	"github.com/hookline-dev/hookline/services/registry/internal/vitals"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

const (
	service      = "registry"
	databaseTask = "connect to PostgreSQL"
	pingTimeout  = 3 * time.Second
)

// Run serves until ctx ends, and then finishes the requests in flight.
// It waits for PostgreSQL and NATS, and answers 503 until it has both.
func Run(ctx context.Context, cfg Config) error {
	defer cfg.Listener.Close()
	cfg.setDefaults()
	if err := cfg.validate(); err != nil {
		return err
	}
	mountPages, err := cfg.Pages.prepare(cfg.Log)
	if err != nil {
		return err
	}
	front := openFront(cfg.Listener, cfg.Log, cfg.Monitor)
	defer front.close()
	return connect(ctx, cfg, func(session context.Context, b *bus.Bus, pool *pgxpool.Pool, f *feed.Feed) error {
		var background sync.WaitGroup
		defer background.Wait()
		session, stop := context.WithCancel(session)
		defer stop()

		services := assemble(cfg, b, pool, f)
		handler, err := httpapi.New(services)
		if err != nil {
			return err
		}
		handler.Pre(mountPages(services))
		gauges, err := services.Status.Observe(otel.GetMeterProvider())
		if err != nil {
			return err
		}
		defer gauges.Unregister() //nolint:errcheck // There is nothing left to do about it.
		background.Go(func() { lead(session, cfg, b, services) })
		background.Go(func() {
			cfg.Monitor.Every(session, "read the schemas", catalogue.RefreshEvery, services.Catalogue.Refresh)
		})
		background.Go(func() { cfg.Monitor.Every(session, databaseTask, time.Second, ping(pool)) })
		background.Go(func() {
			cfg.Monitor.Every(session, "expire idempotency keys", 10*time.Second, services.Idempotency.Expire)
		})
		background.Go(func() { cfg.Monitor.Every(session, "expire sessions", 10*time.Second, services.Sessions.Expire) })

		front.route(handler)
		cfg.Monitor.Started()
		<-session.Done()
		if ctx.Err() != nil {
			front.drain()
		}
		front.route(nil)
		return nil
	})
}

// connect calls serve with a current schema and a filled broker, and again if the broker comes back empty.
func connect(ctx context.Context, cfg Config, serve func(context.Context, *bus.Bus, *pgxpool.Pool, *feed.Feed) error) error {
	pool, err := database.Open(ctx, cfg.DatabaseURL)
	if err != nil {
		return err
	}
	defer pool.Close()
	return bus.Run(ctx, service, cfg.Bus, cfg.Monitor, bus.AllStreams(), func(ctx context.Context, b *bus.Bus) error {
		err := cfg.Monitor.Retry(ctx, databaseTask, func(ctx context.Context) error { return database.Migrate(ctx, pool) })
		if err != nil {
			return err
		}
		f, stop, err := feed.Start(ctx, pool, b, cfg.Monitor)
		if err != nil {
			return err
		}
		defer stop()
		return serve(ctx, b, pool, f)
	})
}

func assemble(cfg Config, b *bus.Bus, pool *pgxpool.Pool, f *feed.Feed) httpapi.Services {
	s := httpapi.Services{Log: cfg.Log, Pool: pool, Feed: f, Idempotency: idempotency.New(pool, cfg.Keyring)}
	s.Tenants = tenants.New(pool, f, cfg.AutoCreateTenants)
	rights := keys.Config{AdminKey: cfg.AdminKey, TenantRate: cfg.TenantRate, TenantsReadOnly: cfg.TenantAccess == ReadOnly}
	s.Keys = keys.New(pool, s.Tenants, rights)
	s.Sessions = sessions.New(sessions.Config{
		Pool: pool, Tenants: s.Tenants, Keys: s.Keys, Rights: rights, PublicURL: cfg.Pages.PublicURL, Ticket: cfg.Pages.ConsoleTicket,
	})
	s.Catalogue = catalogue.New(pool, f, cfg.StrictEventTypes)
	s.Webhooks = &webhooks.Service{
		Pool: pool, Feed: f, Keyring: cfg.Keyring, Conn: b.Conn(), Tenants: s.Tenants, Catalogue: s.Catalogue, Health: vitals.NewReader(pool),
		Policy: webhooks.Policy{Profiles: cfg.Profiles, AuthTypes: cfg.AuthTypes, Egress: cfg.Egress, MaxWebhooks: cfg.MaxWebhooks},
	}
	s.Ingest = ingest.New(b, s.Tenants, s.Catalogue)
	s.History, s.Replays, s.Status = history.New(pool), replay.New(pool), status.New(pool, b)
	s.Cancel = &cancel.Service{Pool: pool, Webhooks: s.Webhooks}
	return s
}

func ping(pool *pgxpool.Pool) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		return pool.Ping(ctx)
	}
}
