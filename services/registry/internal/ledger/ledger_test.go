package ledger_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/history"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// TestWorkDoesNotGrowWithHistory counts what PostgreSQL reads, while its statistics are missing or wrong.
func TestWorkDoesNotGrowWithHistory(t *testing.T) {
	t.Parallel()
	const stored = 5000
	r := ht.Start(t)
	acme := r.Tenant("acme")
	hook := r.Webhook(acme)
	succeeded := r.Events(stored, acme, hook)
	r.Match(succeeded...)
	r.Report(ht.Outcomes(succeeded, ht.Pending)...)
	r.Sync()
	r.Report(ht.Outcomes(succeeded, ht.Succeeded)...)
	r.Sync()
	brief := r.Webhook(acme)
	r.Match(r.Event(acme, "order.paid", brief))
	_, err := r.Pool.Exec(t.Context(), `VACUUM ANALYZE undelivered, unattempted, replayed_deliveries`)
	require.NoError(t, err)
	failing := r.Events(stored, acme, hook)
	r.Match(failing...)
	r.Report(ht.Outcomes(failing, ht.Pending)...)
	r.Sync()
	// The first reader of a deleted row's index entry pays for it once.
	_, err = r.Pool.Exec(t.Context(), `VACUUM unattempted`)
	require.NoError(t, err)

	find := func(given api.DeliveryFilter) func(pgx.Tx) ([]ledger.Key, error) {
		return func(tx pgx.Tx) ([]ledger.Key, error) {
			filter, err := ledger.ParseFilter(acme, given)
			require.NoError(t, err)
			return ledger.Find(t.Context(), tx, filter, ledger.Window{Limit: 10})
		}
	}
	success, pending := new(api.DeliveryStatusSucceeded), new(api.DeliveryStatusPending)
	for name, work := range map[string]func(pgx.Tx) ([]ledger.Key, error){
		"all":             find(api.DeliveryFilter{}),
		"successes":       find(api.DeliveryFilter{Status: success, WebhookID: &hook}),
		"typed successes": find(api.DeliveryFilter{Status: success, Type: new("order.paid")}),
		"a short page":    find(api.DeliveryFilter{WebhookID: &brief, Type: new("order.paid")}),
		"of an event":     find(api.DeliveryFilter{Status: success, EventID: &succeeded[0].Event.Id}),
		"cancel and show": func(tx pgx.Tx) ([]ledger.Key, error) {
			keys, err := find(api.DeliveryFilter{Status: pending})(tx)
			require.NoError(t, err)
			require.NoError(t, ledger.Cancel(t.Context(), tx, keys))
			_, err = history.Delivery(t.Context(), tx, acme, ht.ID(succeeded[0]))
			return keys, err
		},
	} {
		require.NoError(t, ledger.Write(t.Context(), r.Pool, func(tx pgx.Tx) error {
			require.NoError(t, ledger.Analyze(t.Context(), tx))
			before := reads(t, tx)
			keys, err := work(tx)
			assert.NotEmpty(t, keys, name)
			assert.Less(t, reads(t, tx)-before, stored/4, name)
			return err
		}))
	}
}

// reads returns how many rows, index entries and pages the transaction has read.
func reads(t *testing.T, tx pgx.Tx) (count int) {
	t.Helper()
	require.NoError(t, tx.QueryRow(t.Context(), `SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_blocks_fetched(oid))
		FROM pg_class WHERE relnamespace = 'public'::regnamespace`).Scan(&count))
	return count
}
