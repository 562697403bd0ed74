package pgtest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/pgcluster/pgtest"
)

func TestDatabasesAreSeparateAndNotInUTC(t *testing.T) {
	t.Parallel()
	for range 2 {
		pool := pgtest.Pool(t)
		_, err := pool.Exec(t.Context(), "CREATE TABLE only_once ()")
		require.NoError(t, err)

		var offset int
		require.NoError(t, pool.QueryRow(t.Context(), "SELECT extract(timezone FROM now())::int").Scan(&offset))
		require.NotZero(t, offset)
	}
}
