// Package bustest gives a test a real NATS server of its own.
package bustest

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
)

// Broker is a JetStream server on loopback that stops when the test ends.
type Broker struct {
	t      testing.TB
	dir    string
	port   int
	server *server.Server
}

// NewBroker starts a broker.
func NewBroker(t testing.TB) *Broker {
	t.Helper()
	b := &Broker{t: t, dir: t.TempDir(), port: server.RANDOM_PORT}
	b.Start()
	t.Cleanup(b.Stop)
	return b
}

// Config returns the settings that reach the broker.
func (b *Broker) Config() bus.Config {
	return bus.Config{URL: b.server.ClientURL(), EventsMaxBytes: 256 << 20}
}

// Start starts a stopped broker again, on the same port.
func (b *Broker) Start() {
	b.t.Helper()
	var err error
	b.server, err = server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: b.port, JetStream: true, StoreDir: b.dir, NoSigs: true, NoLog: true,
	})
	require.NoError(b.t, err)
	b.server.Start()
	require.True(b.t, b.server.ReadyForConnections(30*time.Second), "the broker did not start")
	address, ok := b.server.Addr().(*net.TCPAddr)
	require.True(b.t, ok)
	b.port = address.Port
}

// Stop stops the broker and keeps its data.
func (b *Broker) Stop() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// Wipe makes a stopped broker start empty.
func (b *Broker) Wipe() { b.dir = b.t.TempDir() }

// Logger writes to the test's log.
func Logger(t testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

// Connect returns a Bus, with all streams, that lasts until the test ends.
func Connect(t testing.TB, cfg bus.Config) *bus.Bus {
	t.Helper()
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	connected, ended := make(chan *bus.Bus), make(chan error, 1)
	go func() {
		ended <- bus.Run(ctx, "test", cfg, health.NewMonitor(Logger(t)), bus.AllStreams(),
			func(ctx context.Context, b *bus.Bus) error {
				select {
				case connected <- b:
					<-ctx.Done()
				case <-ctx.Done():
				}
				return nil
			})
	}()
	select {
	case b := <-connected:
		t.Cleanup(func() {
			stop()
			require.NoError(t, <-ended)
		})
		return b
	case err := <-ended:
		stop()
		require.FailNow(t, "connect to the broker", err)
		return nil
	}
}

// Append stores a message.
func Append(t testing.TB, b *bus.Bus, subject string, m proto.Message) uint64 {
	t.Helper()
	sequence, err := b.Append(t.Context(), bus.NewMessage(subject, m))
	require.NoError(t, err)
	return sequence
}

// Count returns how many messages a stream holds.
func Count(t testing.TB, b *bus.Bus, s bus.Stream) int {
	t.Helper()
	info, err := b.Info(t.Context(), s)
	require.NoError(t, err)
	return int(info.State.Msgs)
}

// Await fails the test unless condition comes to hold. It allows for a machine that is very busy.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out waiting until %s", what)
	}
}

// Go runs a service until the test ends, or until stop is called, which waits for it.
func Go(t testing.TB, run func(context.Context)) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
