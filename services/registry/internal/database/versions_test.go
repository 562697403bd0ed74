package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

func TestVersionsKeepRisingAfterARestore(t *testing.T) {
	t.Parallel()
	pool := databasetest.Pool(t)
	next := func() int64 {
		version, err := query.New(pool).NextVersion(t.Context())
		require.NoError(t, err)
		return version
	}
	backedUp, lost := next(), next()
	_, err := pool.Exec(t.Context(), "SELECT setval('versions', $1)", backedUp)
	require.NoError(t, err)

	require.NoError(t, database.Migrate(t.Context(), pool))
	assert.Greater(t, next(), lost)
}
