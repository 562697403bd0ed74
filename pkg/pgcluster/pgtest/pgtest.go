// Package pgtest gives a test a real PostgreSQL database of its own.
//
// The tests of a binary share a cluster, which runs while any of them has a database. Its files stay
// in the user's cache directory, so that only the first run on a machine pays for initdb.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/pgcluster"
)

var shared struct {
	sync.Mutex
	cluster *pgcluster.Cluster
	users   int
}

// URL returns the connection string of an empty database that lasts until the test ends.
// Its time zone is not UTC, so that code which assumes so fails.
func URL(t testing.TB) string {
	t.Helper()
	cluster := acquire(t)
	name := "test_" + strings.ToLower(rand.Text())
	execute(t, cluster, "CREATE DATABASE "+name)
	t.Cleanup(func() { execute(t, cluster, "DROP DATABASE "+name+" WITH (FORCE)") })
	return cluster.URL(name)
}

// Pool returns a pool of connections to a database from [URL].
func Pool(t testing.TB) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), URL(t))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func acquire(t testing.TB) *pgcluster.Cluster {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.users == 0 {
		cluster, err := startCached(t.Context())
		require.NoError(t, err)
		shared.cluster = cluster
	}
	shared.users++
	t.Cleanup(func() {
		shared.Lock()
		defer shared.Unlock()
		if shared.users--; shared.users == 0 {
			require.NoError(t, shared.cluster.Stop())
		}
	})
	return shared.cluster
}

// startCached starts the first cached cluster that no other test binary is using.
func startCached(ctx context.Context) (*pgcluster.Cluster, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	for slot := 0; ; slot++ {
		cluster, err := pgcluster.Start(ctx, pgcluster.Config{
			Dir:        filepath.Join(cache, "hookline", "pgtest", strconv.Itoa(slot)),
			Disposable: true,
			Settings:   map[string]string{"timezone": "Asia/Kathmandu", "max_connections": "300", "max_wal_size": "128MB"},
		})
		if !errors.Is(err, pgcluster.ErrInUse) {
			return cluster, err
		}
	}
}

func execute(t testing.TB, cluster *pgcluster.Cluster, statement string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context()) // Clean-up runs after the test's context has ended.
	conn, err := pgx.Connect(ctx, cluster.URL("postgres"))
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	require.NoError(t, err)
}
