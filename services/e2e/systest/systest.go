// Package systest is the harness for tests: what goes wrong fails the test, and a failed test shows the logs.
// Call its methods from the test's own goroutine, and the harness's from any other.
package systest

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// System lasts until the test ends.
type System struct {
	*harness.System

	t testing.TB
}

// Start returns a system that is ready.
func Start(t testing.TB, cfg harness.Config) *System {
	t.Helper()
	s := New(t, cfg)
	require.NoError(t, s.StartAll(t.Context()))
	return s
}

// New returns a system in which only PostgreSQL is running.
func New(t testing.TB, cfg harness.Config) *System {
	t.Helper()
	system, err := harness.New(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, p := range system.Processes() {
			showLog(t, p.Name, p.Log())
		}
		showLog(t, "PostgreSQL", system.Postgres.Log())
		assert.NoError(t, system.Close())
	})
	return &System{system, t}
}

func showLog(t testing.TB, name, log string) {
	t.Helper()
	const shown = 40
	if t.Failed() {
		lines := strings.Split(strings.TrimSpace(log), "\n")
		t.Logf("the end of the log of %s:\n%s", name, strings.Join(lines[max(0, len(lines)-shown):], "\n"))
	}
}

// For returns the same system for a subtest.
func (s *System) For(t testing.TB) *System { return &System{s.System, t} }

// Up starts those of the processes that are not running, and waits until all of them are ready.
func (s *System) Up(processes ...*harness.Process) {
	s.t.Helper()
	require.NoError(s.t, harness.StartProcesses(s.t.Context(), processes...))
}

// Await waits until check succeeds.
func Await(t testing.TB, check func() error) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), check))
}

// Database returns connections to the registry's database.
func (s *System) Database() *pgxpool.Pool {
	s.t.Helper()
	pool, err := pgxpool.New(s.t.Context(), s.Postgres.URL)
	require.NoError(s.t, err)
	s.t.Cleanup(pool.Close)
	return pool
}

// NATS is a plain client of the brokers.
type NATS struct {
	jetstream.JetStream

	t testing.TB
}

// NATS returns a new connection.
func (s *System) NATS(options ...nats.Option) NATS {
	s.t.Helper()
	conn, err := s.ConnectNATS(options...)
	require.NoError(s.t, err)
	s.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(s.t, err)
	return NATS{js, s.t}
}

// Send publishes a message and waits for its acknowledgement. The headers are names and values in turn.
func (n NATS) Send(subject, body string, headers ...string) *jetstream.PubAck {
	n.t.Helper()
	msg := nats.NewMsg(subject)
	msg.Data = []byte(body)
	for i := 0; i < len(headers); i += 2 {
		msg.Header.Set(headers[i], headers[i+1])
	}
	ack, err := n.PublishMsg(n.t.Context(), msg)
	require.NoError(n.t, err)
	return ack
}

// Receiver is a receiver that a test can wait on.
type Receiver struct {
	*harness.Receiver

	t testing.TB
}

// Receiver returns a new receiver that answers 200.
func (s *System) Receiver(adjustments ...func(*httptest.Server)) Receiver {
	return Receiver{s.NewReceiver(adjustments...), s.t}
}

// Await waits for at least count requests, and returns all that have arrived.
func (r Receiver) Await(count int) (requests []harness.Request) {
	r.t.Helper()
	Await(r.t, func() error {
		if requests = r.Requests(); len(requests) < count {
			return fmt.Errorf("%d of %d requests have arrived", len(requests), count)
		}
		return nil
	})
	return requests
}

// AwaitIDs waits until each of the events has arrived, and returns how often every event has.
func (r Receiver) AwaitIDs(ids ...string) (arrivals map[string]int) {
	r.t.Helper()
	Await(r.t, func() error {
		arrivals = map[string]int{}
		for _, request := range r.Requests() {
			arrivals[request.ID()]++
		}
		missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return arrivals[id] > 0 })
		if len(missing) > 0 {
			return fmt.Errorf("%d of %d events have not arrived, such as %s", len(missing), len(ids), missing[0])
		}
		return nil
	})
	return arrivals
}
