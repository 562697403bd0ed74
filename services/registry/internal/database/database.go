// Package database opens the registry's PostgreSQL database and keeps its schema current.
package database

//go:generate sqlc generate

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

const (
	// defaultConnections replaces pgx's four, with which a few waits for a lock would stall all requests.
	defaultConnections = 16
	connectTimeout     = 5 * time.Second
	// migrationWaitSeconds is how long a replica waits for another one's migration before it asks again.
	migrationWaitSeconds = 60
)

//go:embed migrations/*.sql
var migrations embed.FS

// Open returns a pool that connects when it is first used.
func Open(ctx context.Context, url string) (*pgxpool.Pool, error) {
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("the database URL: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		cfg.MaxConns = defaultConnections
	}
	if cfg.ConnConfig.ConnectTimeout == 0 {
		cfg.ConnConfig.ConnectTimeout = connectTimeout
	}
	// Queries are traced only within a request that is sampled, and never with their parameters.
	cfg.ConnConfig.Tracer = otelpgx.NewTracer(otelpgx.WithDisableAcquireTracer())
	return pgxpool.NewWithConfig(ctx, cfg)
}

// Migrate brings the schema up to date. Of replicas that start together, one migrates while the others wait.
func Migrate(ctx context.Context, pool *pgxpool.Pool) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, migrationWaitSeconds))
	if err != nil {
		return err
	}
	// The connection is not the pool's, so that its lock cannot outlive a failure.
	db := stdlib.OpenDB(*pool.Config().ConnConfig)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files,
		goose.WithSessionLocker(locker), goose.WithAllowOutofOrder(true))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return advanceVersions(ctx, pool)
}

// advanceVersions moves the sequence up to the clock. A database that was restored from a backup
// would else give out versions that the broker has seen, and its changes would be ignored as old.
func advanceVersions(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, `SELECT pg_advisory_xact_lock('versions'::regclass::bigint);
		SELECT setval('versions', micros) FROM versions, CAST(extract(epoch FROM clock_timestamp()) * 1e6 AS bigint) AS micros
		WHERE last_value < micros`)
	return err
}
