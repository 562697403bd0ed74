package deployment_test

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// This follows "Restore from a dump" in docs/operations.md.
func TestRestoreFromADump(t *testing.T) {
	t.Parallel()
	old := systest.Start(t, harness.Config{})
	acme := old.Tenant("acme")
	deliverOne(t, acme, old.Receiver())
	receiver := old.Receiver()
	webhook := acme.Webhook(receiver.URL, harness.JSON{"paused": true})
	pending := acme.Publish("a.b", `{"n":1}`)
	awaitDeliveries(acme, webhook, "pending", 1)
	dump := filepath.Join(t.TempDir(), "hookline.dump")
	run(t, command(postgresProgram(t, old, "pg_dump"), "--format=custom", "--file", dump, old.Postgres.URL))

	restored := systest.New(t, harness.Config{
		Env: []string{"HOOKLINE_ENCRYPTION_KEYS=" + old.EncryptionKey, "HOOKLINE_EXTRA_CA_FILE=" + old.CAFile()},
	})
	run(t, command(postgresProgram(t, old, "pg_restore"), "--no-owner", "--exit-on-error", "--dbname", restored.Postgres.URL, dump))
	require.NoError(t, restored.StartAll(t.Context()))
	acme = systest.NewAPI(t, restored.Admin(0).As("acme", false))

	awaitDeliveries(acme, webhook, "dead", 1)
	setPaused(acme, webhook, false)
	restored.API().Must(http.MethodPost, "/v1/dead-letters/replay", harness.JSON{"kind": "delivery"})
	assert.Equal(t, pending, receiver.Await(1)[0].ID())
	fresh := acme.Publish("a.b", `{"n":2}`)
	requests := receiver.Await(2)
	assert.Equal(t, fresh, requests[1].ID())
	for _, request := range requests {
		verify(t, webhook, request.Header, request.Body)
	}
	awaitDeliveries(acme, webhook, "succeeded", 2)
}

// postgresProgram returns a program of the server's own version, since pg_dump refuses a newer server.
func postgresProgram(t *testing.T, s *systest.System, name string) string {
	t.Helper()
	var dir string
	require.NoError(t, s.Database().QueryRow(t.Context(), "SELECT setting FROM pg_config WHERE name = 'BINDIR'").Scan(&dir))
	return filepath.Join(dir, name)
}
