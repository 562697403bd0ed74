package pgcluster_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/pgcluster"
)

const ownerVariable = "PGCLUSTER_TEST_OWNER"

// TestMain lets the test binary stand in for an owner that gets killed.
func TestMain(m *testing.M) {
	if dir := os.Getenv(ownerVariable); dir != "" {
		cluster, err := pgcluster.Start(context.Background(), pgcluster.Config{Dir: dir})
		if err != nil {
			panic(err)
		}
		fmt.Println(cluster.URL("postgres"), cluster.Process().Pid())
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	m.Run()
}

// privateDir lies below a directory that only its owner may search, as root's home is.
func privateDir(t *testing.T) string {
	t.Helper()
	parent := t.TempDir()
	require.NoError(t, os.Chmod(parent, 0o700))
	return filepath.Join(parent, "with space")
}

func start(t *testing.T, cfg pgcluster.Config) *pgcluster.Cluster {
	t.Helper()
	cluster, err := pgcluster.Start(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = cluster.Stop() })
	return cluster
}

func execute(ctx context.Context, url, statement string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

func TestClusterIsPrivateAndKeepsItsData(t *testing.T) {
	t.Parallel()
	cfg := pgcluster.Config{Dir: privateDir(t), Disposable: true}
	require.NoError(t, os.MkdirAll(filepath.Join(cfg.Dir, "data.new", "left by a killed initdb"), 0o700))
	cluster := start(t, cfg)
	url := cluster.URL("postgres")
	require.NoError(t, execute(t.Context(), url, "CREATE TABLE kept ()"))

	_, address, _ := strings.Cut(url, "@")
	require.ErrorContains(t, execute(t.Context(), "postgres://hookline@"+address, ""), "password authentication failed")
	password, err := os.Stat(filepath.Join(cfg.Dir, "password"))
	require.NoError(t, err)
	require.Zero(t, password.Mode().Perm()&0o077)

	_, err = pgcluster.Start(t.Context(), cfg)
	require.ErrorIs(t, err, pgcluster.ErrInUse)
	require.NoError(t, cluster.Stop())

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	_, err = pgcluster.Start(t.Context(), pgcluster.Config{Dir: cfg.Dir, Port: taken.Addr().(*net.TCPAddr).Port})
	require.ErrorContains(t, err, "Address already in use")

	cluster = start(t, cfg)
	require.NoError(t, execute(t.Context(), cluster.URL("postgres"), "SELECT FROM kept"))

	cluster.Process().Signal(syscall.SIGKILL)
	require.Error(t, cluster.Stop())
	require.ErrorContains(t, execute(t.Context(), start(t, cfg).URL("postgres"), "SELECT FROM kept"), "does not exist",
		"data that was never synced cannot be trusted after a crash")
}

func TestClusterSurvivesKills(t *testing.T) {
	t.Parallel()
	cfg := pgcluster.Config{Dir: privateDir(t)}
	killOwner := func(before func(url string, server int)) {
		owner := exec.Command(os.Args[0])
		owner.Env, owner.Stderr = append(os.Environ(), ownerVariable+"="+cfg.Dir), t.Output()
		stdin, err := owner.StdinPipe()
		require.NoError(t, err)
		defer stdin.Close()
		stdout, err := owner.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, owner.Start())
		var url string
		var server int
		_, err = fmt.Fscanln(bufio.NewReader(stdout), &url, &server)
		require.NoError(t, err)
		before(url, server)
		require.NoError(t, owner.Process.Kill())
		require.Error(t, owner.Wait())
	}

	var orphanURL string
	killOwner(func(url string, _ int) {
		orphanURL = url
		require.NoError(t, execute(t.Context(), url, "CREATE TABLE kept ()"))
	})
	if runtime.GOOS == "linux" {
		require.Eventually(t, func() bool { return execute(t.Context(), orphanURL, "") != nil }, time.Minute, 10*time.Millisecond,
			"the server outlived its owner")
	}
	killOwner(func(_ string, server int) { require.NoError(t, syscall.Kill(server, syscall.SIGSTOP)) })
	killOwner(func(_ string, server int) { require.NoError(t, syscall.Kill(server, syscall.SIGKILL)) })

	cluster := start(t, cfg)
	require.NoError(t, execute(t.Context(), cluster.URL("postgres"), "SELECT FROM kept"))
	require.NoError(t, cluster.Stop())

	// After a reboot, the id in a stale file may be any process's: here, this test's.
	require.NoError(t, os.WriteFile(filepath.Join(cfg.Dir, "data", "postmaster.pid"), fmt.Appendln(nil, os.Getpid()), 0o600))
	require.NoError(t, execute(t.Context(), start(t, cfg).URL("postgres"), "SELECT FROM kept"))
}

func TestDataOfAnotherVersionIsNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "data"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data", "PG_VERSION"), []byte("7\n"), 0o600))
	_, err := pgcluster.Start(t.Context(), pgcluster.Config{Dir: dir})
	require.ErrorContains(t, err, "written by PostgreSQL 7, which is not installed")
}
