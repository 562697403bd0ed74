// Package relay is the service that publishes the rows of a producer's outbox table.
// It runs beside the producer, with its database and its rights on NATS.
package relay

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
)

// Schema creates the outbox table unless it exists.
//
//go:embed schema.sql
var Schema string

// DefaultPollInterval is the default of [Config.PollInterval].
const DefaultPollInterval = 100 * time.Millisecond

// Config is the relay's settings. All but PollInterval are required.
type Config struct {
	Log     *slog.Logger
	Monitor *health.Monitor
	Bus     bus.Config
	// DatabaseURL leads to the producer's database, in which the search path finds the table.
	DatabaseURL string
	// PollInterval is the wait after finding the outbox empty. A NOTIFY would spare it, but makes the producer's commits take turns.
	PollInterval time.Duration
}

// Run relays until ctx ends, and then finishes the rows that it has taken. Any number may run on one table.
func Run(ctx context.Context, cfg Config) error {
	switch {
	case cfg.DatabaseURL == "":
		return errors.New("the database URL is not set")
	case cfg.PollInterval < 0:
		return errors.New("the poll interval must not be negative")
	}
	database, err := pgxpool.ParseConfig(cfg.DatabaseURL)
	if err != nil {
		return fmt.Errorf("the database URL: %w", err)
	}
	database.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	o := &outbox{log: cfg.Log}
	if o.pool, err = pgxpool.NewWithConfig(ctx, database); err != nil {
		return err
	}
	defer o.pool.Close()
	if o.producer, err = bus.NewProducer("relay", cfg.Bus); err != nil {
		return err
	}
	defer o.producer.Close()
	o.rows, err = otel.Meter("github.com/hookline-dev/hookline/services/relay").Int64Counter("hookline.outbox.rows",
		metric.WithDescription("Rows of the outbox that were published, or set aside as invalid."))
	if err != nil {
		return err
	}
	o.count(ctx, 0, 0) // A counter that has never moved is not exported.

	const task = "relay the outbox"
	firstPass := func(ctx context.Context) error {
		_, err := o.pass(ctx)
		return err
	}
	if cfg.Monitor.Retry(ctx, task, firstPass) == nil {
		cfg.Monitor.Started()
		cfg.Monitor.Every(ctx, task, cmp.Or(cfg.PollInterval, DefaultPollInterval), o.empty)
	}
	return nil
}
