package registry

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

// Reseal seals every secret again with the keyring's first key, while the services run. All of them must have
// that key first already. It counts webhooks for progress, and can be run again after any failure.
//
// Of cfg it needs Log, Monitor, Bus, DatabaseURL and Keyring.
func Reseal(ctx context.Context, cfg Config, progress func(done, total int)) error {
	if err := cfg.validateStorage(); err != nil {
		return err
	}
	err := connect(ctx, cfg, func(ctx context.Context, _ *bus.Bus, pool *pgxpool.Pool, f *feed.Feed) error {
		if err := (&webhooks.Service{Pool: pool, Feed: f, Keyring: cfg.Keyring}).Reseal(ctx, progress); err != nil {
			return err
		}
		return idempotency.New(pool, cfg.Keyring).Reseal(ctx)
	})
	if err == nil {
		// An interruption is a clean stop to the bus, but here it must not pass for success.
		return ctx.Err()
	}
	return err
}
