package sdktest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/pgcluster/pgtest"
	"github.com/hookline-dev/hookline/pkg/sdk"
	"github.com/hookline-dev/hookline/pkg/sdk/outbox"
	"github.com/hookline-dev/hookline/pkg/traceparent"
	"github.com/hookline-dev/hookline/services/relay"
)

// application is a producer's database, and a broker on which it may only publish events.
type application struct {
	t       *testing.T
	pool    *pgxpool.Pool
	bus     *bus.Bus
	natsURL string
}

func newApplication(t *testing.T) *application {
	t.Helper()
	a := &application{t: t, pool: pgtest.Pool(t)}
	a.bus, a.natsURL = accounts(t)
	a.exec(outbox.Schema)
	return a
}

func (a *application) relay() *health.Monitor {
	log := bustest.Logger(a.t)
	cfg := relay.Config{
		Log: log, Monitor: health.NewMonitor(log), Bus: bus.Config{URL: a.natsURL},
		DatabaseURL: a.pool.Config().ConnString(), PollInterval: 10 * time.Millisecond,
	}
	bustest.Go(a.t, func(ctx context.Context) { assert.NoError(a.t, relay.Run(ctx, cfg)) })
	return cfg.Monitor
}

func (a *application) exec(statement string, args ...any) {
	_, err := a.pool.Exec(a.t.Context(), statement, args...)
	require.NoError(a.t, err)
}

// begin enqueues events in a transaction, which it leaves open.
func (a *application) begin(events ...sdk.Event) (tx pgx.Tx, ids []string) {
	tx, err := a.pool.Begin(a.t.Context())
	require.NoError(a.t, err)
	a.t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	for _, e := range events {
		id, err := outbox.Enqueue(traceparent.Resume(a.t.Context(), parent), tx, e)
		require.NoError(a.t, err)
		ids = append(ids, id)
	}
	return tx, ids
}

func (a *application) commit(events ...sdk.Event) []string {
	tx, ids := a.begin(events...)
	require.NoError(a.t, tx.Commit(a.t.Context()))
	return ids
}

// relayed waits until no committed row is left to publish.
func (a *application) relayed() []string {
	bustest.Await(a.t, "the outbox is empty", func() (empty bool) {
		require.NoError(a.t, a.pool.QueryRow(a.t.Context(), `SELECT count(*) = 0 FROM hookline_outbox WHERE error IS NULL`).Scan(&empty))
		return empty
	})
	return storedIDs(a.t, a.bus)
}

func TestTheSDKAndTheRelayDefineTheSameTable(t *testing.T) {
	t.Parallel()
	assert.Equal(t, relay.Schema, outbox.Schema)
}

func TestOutboxPublishesWhatCommitsAndNothingElse(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	a.relay()
	undone, _ := a.begin(numbered(0, 3)...)
	require.NoError(t, undone.Rollback(t.Context()))

	tx, ids := a.begin(fullEvent())
	_, err := outbox.Enqueue(t.Context(), tx, sdk.Event{})
	require.ErrorIs(t, err, sdk.ErrInvalid)
	require.NoError(t, tx.Commit(t.Context()))

	require.Equal(t, ids, a.relayed())
	events, _ := stored(t, a.bus)
	assertFullEvent(t, ids[0], events[0])
}

func TestOutboxFindsARowThatCommitsAfterLaterOnes(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	a.relay()
	slow, slowIDs := a.begin(numbered(0, 1)...)
	quickIDs := a.commit(numbered(1, 10)...)
	require.Equal(t, quickIDs, a.relayed())
	require.NoError(t, slow.Commit(t.Context()))
	assert.Equal(t, append(quickIDs, slowIDs...), a.relayed())
}

func TestTwoRelaysKeepTheOrderAndPublishEachRowOnce(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	// The broker would hide a row that is published twice. A subscriber does not.
	seen, err := a.bus.Conn().SubscribeSync(bus.EventsPrefix + ">")
	require.NoError(t, err)
	require.NoError(t, a.bus.Conn().Flush())
	want := a.commit(numbered(0, 1100)...)
	a.relay()
	a.relay()
	for round := range 20 {
		want = append(want, a.commit(numbered(2000+10*round, 10)...)...)
	}
	assert.Equal(t, want, a.relayed())
	require.NoError(t, a.bus.Conn().Flush())
	published, _, err := seen.Pending()
	require.NoError(t, err)
	assert.Equal(t, len(want), published)
}

func TestARelayThatDiesBetweenPublishingAndDeletingRepeatsNoEvent(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	want := a.commit(numbered(0, 30)...)
	// The relay can read locked rows, and publishes them, but waits to delete them.
	lock, _ := a.begin()
	_, err := lock.Exec(t.Context(), `SELECT FROM hookline_outbox FOR UPDATE`)
	require.NoError(t, err)
	a.relay()
	bustest.Await(t, "the relay's session is killed at its DELETE", func() (killed bool) {
		err := a.pool.QueryRow(t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'DELETE%'`).Scan(&killed)
		require.True(t, err == nil || errors.Is(err, pgx.ErrNoRows), err)
		return killed
	})
	require.Equal(t, want, storedIDs(t, a.bus))

	want = append(want, a.commit(numbered(30, 30)...)...)
	require.NoError(t, lock.Rollback(t.Context()))
	assert.Equal(t, want, a.relayed())
}

func TestARowThatIsNoEventIsSetAsideUntilItIsMended(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	faults := [][2]string{
		{`tenant = 'acme.test'`, "tenant: must be"},
		{`type = E'a b\r\n>'`, "type: must be"},
		{`type = 'hookline.test'`, "reserved"},
		{`data = '[]'`, "must be a JSON object"},
		{`data = json_build_object('a', repeat('x', 3 << 20))`, "512 KiB"},
		{`id = '00000000-0000-0000-0000-000000000000'`, "UUIDv4"},
		{`created_at = 'infinity'`, "createdAt"},
		{`scopes = '{{a},{b}}'`, "scopes"},
	}
	ids := a.commit(numbered(0, len(faults)+1)...)
	for i, fault := range faults {
		a.exec(`UPDATE hookline_outbox SET `+fault[0]+` WHERE position = $1`, i+1)
	}
	a.exec(`UPDATE hookline_outbox SET traceparent = E'x\r\nNats-Rollup: all'`)
	a.relay()
	require.Equal(t, ids[len(faults):], a.relayed())

	rows, _ := a.pool.Query(t.Context(), `SELECT error FROM hookline_outbox ORDER BY position`)
	reasons, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	require.Len(t, reasons, len(faults))
	for i, fault := range faults {
		assert.Contains(t, reasons[i], fault[1])
	}
	a.exec(`UPDATE hookline_outbox SET tenant = 'acme', error = NULL WHERE position = 1`)
	assert.Equal(t, []string{ids[len(faults)], ids[0]}, a.relayed())
}

func TestARelayIsNotReadyWithoutItsTable(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	a.exec(`DROP TABLE hookline_outbox`)
	monitor := a.relay()
	bustest.Await(t, "it names the table", func() bool { return strings.Contains(fmt.Sprint(monitor.Problems()), "hookline_outbox") })
	a.exec(relay.Schema)
	a.exec(`INSERT INTO hookline_outbox (tenant, test_mode, type, data) VALUES ('acme', false, 'a.b', '{}')`)
	assert.Len(t, a.relayed(), 1)
	bustest.Await(t, "it is ready", func() bool { return len(monitor.Problems()) == 0 })
}
