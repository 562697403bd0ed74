package e2e_test

import (
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/pgcluster/pgtest"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func TestTheSDKsExamplesAndTheRelayDeliverToEachOther(t *testing.T) {
	t.Parallel()
	s, programs := systest.Start(t, harness.Config{RetrySpeedup: 1000}), t.TempDir()
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", programs, "../../pkg/sdk/examples/...").CombinedOutput()
	require.NoError(t, err, "%s", output)
	example := func(name string, env ...string) systest.CLI {
		program := systest.NewCLI(t, env...)
		program.Command = []string{filepath.Join(programs, name)}
		return program
	}
	database, address := pgtest.Pool(t), s.Ports.Reserve().String()
	databaseURL, demo := database.Config().ConnString(), s.Tenant("demo").InTestMode()
	hook := demo.Webhook(s.ServeTLS(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})).URL)
	received := example("receive", "LISTEN="+address, "WEBHOOK_SECRETS="+*hook.Secret).Start("example")

	id := strings.TrimSpace(example("publish", "NATS_URL="+s.NATSURL()).Run())
	received.AwaitOutput(regexp.QuoteMeta(id + ` invoice.paid {"object": {"id": 42, "total": 10.50}}`))
	repeat, err := harness.Call[harness.JSON](t.Context(), s.Admin(0).WithHeader("Idempotency-Key", "invoice-42-paid"),
		"POST", "/v1/tenants/demo/events", `{"type":"invoice.paid","testMode":true,"data":{}}`)
	require.NoError(t, err)
	assert.Equal(t, id, repeat["id"], "a key names one event, by either way")

	_, err = database.Exec(t.Context(), s.CLI().Run("relay", "schema"))
	require.NoError(t, err)
	id = strings.TrimSpace(example("enqueue", "DATABASE_URL="+databaseURL).Run())
	// The lock stops the relay between publishing the row and deleting it.
	lock, err := database.Begin(t.Context())
	require.NoError(t, err)
	defer lock.Rollback(t.Context())
	_, err = lock.Exec(t.Context(), `SELECT FROM hookline_outbox FOR UPDATE`)
	require.NoError(t, err)
	relay := s.CLI().Start("relay", "--database-url", databaseURL, "--nats-url", s.NATSURL(), "--ops-listen", s.Ports.Reserve().String())
	received.AwaitOutput(id + " invoice.created")
	relay.Kill()
	require.NoError(t, lock.Rollback(t.Context()))

	var last string
	require.NoError(t, database.QueryRow(t.Context(), `INSERT INTO hookline_outbox (tenant, test_mode, type, data)
		VALUES ('demo', true, 'invoice.sent', '{"b": 1.10,  "a": 2}') RETURNING id::text`).Scan(&last))
	require.NoError(t, relay.Start())
	received.AwaitOutput(regexp.QuoteMeta(last + ` invoice.sent {"b": 1.10,  "a": 2}`))
	require.NoError(t, relay.Stop())
	assert.Equal(t, 3, strings.Count(received.Log(), "\n"), received.Log())
	require.ErrorIs(t, database.QueryRow(t.Context(), `SELECT FROM hookline_outbox`).Scan(), pgx.ErrNoRows)
}
