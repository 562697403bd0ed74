// Package databasetest gives a test a real database with the registry's schema.
package databasetest

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/pgcluster/pgtest"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
)

// Pool returns a pool on a migrated database that lasts until the test ends.
func Pool(t testing.TB) *pgxpool.Pool {
	t.Helper()
	pool, err := database.Open(t.Context(), pgtest.URL(t))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	require.NoError(t, database.Migrate(t.Context(), pool))
	return pool
}
