// Package pgcluster runs a private PostgreSQL cluster from the installed binaries, as root or not.
// The cluster listens on loopback only, and demands a password that only its owner can read.
package pgcluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/hookline-dev/hookline/pkg/child"
)

const (
	host      = "127.0.0.1"
	superuser = "hookline"

	pollInterval = 5 * time.Millisecond
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
)

// Config describes a cluster.
type Config struct {
	// Dir holds the data, the password and the log. It is created if it is missing.
	Dir string
	// Port is any free port if zero.
	Port int
	// Disposable turns off syncing to disk. Data that was not shut down cleanly is thrown away.
	Disposable bool
	// Settings are the server's parameters, such as "max_connections".
	Settings map[string]string
}

// Cluster is a running server.
type Cluster struct {
	home     *home
	server   *child.Process
	port     int
	password string
	release  func()
}

// Start creates the cluster if need be, and returns once it takes connections. It first clears
// away whatever an earlier owner that was killed left behind. The context bounds only the start.
func Start(ctx context.Context, cfg Config) (*Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	h, err := openHome(ctx, cfg.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{home: h, release: sync.OnceFunc(h.close)}
	if err := c.start(ctx, cfg); err != nil {
		c.release()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, cfg Config) error {
	data := c.home.path(dataDir)
	crashed := os.Remove(c.home.path(pidFile)) == nil
	binaries, err := binariesFor(data)
	if cfg.Disposable && (crashed || err != nil) {
		if err := c.discard(); err != nil {
			return err
		}
		binaries, err = binariesFor(data)
	}
	if err != nil {
		return err
	}
	if _, err := os.Stat(data); errors.Is(err, os.ErrNotExist) {
		if err := c.create(ctx, binaries, cfg); err != nil {
			return err
		}
	}
	password, err := os.ReadFile(c.home.path(passwordFile))
	if err != nil {
		return err
	}
	c.password = string(password)

	for {
		if c.port = cfg.Port; c.port == 0 {
			if c.port, err = freePort(ctx); err != nil {
				return err
			}
		}
		// Another process may take a free port before the server binds it.
		err := c.serve(ctx, binaries, cfg)
		if err == nil || cfg.Port != 0 || !strings.Contains(err.Error(), "Address already in use") {
			return err
		}
	}
}

// discard moves the data aside in one step, for create to remove.
func (c *Cluster) discard() error {
	if err := os.Rename(c.home.path(dataDir), c.home.path(newDataDir)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// create runs initdb under another name, so that the data directory is either whole or absent.
func (c *Cluster) create(ctx context.Context, binaries string, cfg Config) error {
	h := c.home
	err := errors.Join(
		os.RemoveAll(h.path(newDataDir)),
		os.Mkdir(h.path(newDataDir), 0o700),
		h.handOver(newDataDir),
		renameio.WriteFile(h.path(passwordFile), []byte(rand.Text()), 0o600),
		h.handOver(passwordFile),
	)
	if err != nil {
		return err
	}
	args := []string{
		"--pgdata", h.childPath(newDataDir), "--encoding", "UTF8", "--locale", "C",
		"--username", superuser, "--pwfile", h.childPath(passwordFile), "--auth", "scram-sha-256",
	}
	if cfg.Disposable {
		args = append(args, "--no-sync")
	}
	initdb, err := h.start(filepath.Join(binaries, "initdb"), args...)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { initdb.Signal(syscall.SIGTERM) })()
	if err := initdb.Wait(); err != nil {
		return h.failure("initdb", cmp.Or(ctx.Err(), err))
	}
	return os.Rename(h.path(newDataDir), h.path(dataDir))
}

func (c *Cluster) serve(ctx context.Context, binaries string, cfg Config) (err error) {
	args := []string{"-D", c.home.childPath(dataDir), "-h", host, "-p", strconv.Itoa(c.port), "-k", ""}
	if cfg.Disposable {
		args = append(args, "--fsync=off", "--full_page_writes=off")
	}
	for name, value := range cfg.Settings {
		args = append(args, "-c", name+"="+value)
	}
	if c.server, err = c.home.start(filepath.Join(binaries, "postgres"), args...); err != nil {
		return err
	}
	for {
		if _, ready := c.home.server(); ready {
			return nil
		}
		select {
		case <-time.After(pollInterval):
		case <-c.server.Done():
			return c.Wait()
		case <-ctx.Done():
			return errors.Join(ctx.Err(), c.server.Stop(syscall.SIGQUIT, stopTimeout))
		}
	}
}

func freePort(ctx context.Context) (int, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", host+":0")
	if err != nil {
		return 0, fmt.Errorf("find a port for PostgreSQL: %w", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil //nolint:forcetypeassert // The network is TCP.
}

// URL returns the connection string of a database, password included. A new cluster has one, "postgres".
func (c *Cluster) URL(database string) string {
	u := url.URL{
		Scheme: "postgres", User: url.UserPassword(superuser, c.password),
		Host: net.JoinHostPort(host, strconv.Itoa(c.port)), Path: database, RawQuery: "sslmode=disable",
	}
	return u.String()
}

// Process returns the server's main process.
func (c *Cluster) Process() *child.Process { return c.server }

// Wait waits for the server to end, and says why it did.
func (c *Cluster) Wait() error { return c.home.failure("PostgreSQL", c.server.Wait()) }

// Stop shuts the server down cleanly and frees the directory. Call it after a crash too.
func (c *Cluster) Stop() error {
	defer c.release()
	if err := c.server.Stop(syscall.SIGINT, stopTimeout); err != nil {
		return c.home.failure("PostgreSQL", err)
	}
	return nil
}
