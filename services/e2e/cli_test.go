package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// runJSON runs a command with --json, and decodes what it prints.
func runJSON[T any](t *testing.T, cli systest.CLI, args ...string) (answer T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(cli.Run(append(args, "--json")...)), &answer))
	return answer
}

func requireExit(t *testing.T, result systest.Result, code int, message string) {
	t.Helper()
	require.Equal(t, code, result.Code, result.Stderr)
	require.Contains(t, result.Stderr, message)
}

func TestCLIManagesTenantsAndKeys(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	cli := s.CLI()

	cli.Run("tenants", "create", "acme")
	cli.Run("tenants", "put", "acme", "Acme \u202eInc")
	require.Regexp(t, `name +Acme \\u202eInc\n`, cli.Run("tenant", "get", "acme"))
	s.Tenant("beta")
	s.Tenant("gamma")
	first := runJSON[api.TenantList](t, cli, "tenants", "list", "--limit=2")
	rest := runJSON[api.TenantList](t, cli, "tenants", "list", "--cursor", *first.NextCursor)
	require.Len(t, first.Data, 2)
	require.Equal(t, append(first.Data, rest.Data...), runJSON[api.TenantList](t, cli, "tenants", "list", "--all").Data)
	requireExit(t, cli.Try("tenants", "list", "--limit=2"), 0, "There are more")
	require.Contains(t, cli.Run("__complete", "tenants", "get", ""), "beta\n")

	viewer := runJSON[api.Key](t, cli, "keys", "create", "--role=viewer", "on call")
	require.Regexp(t, viewer.ID+` +viewer +- +on call`, cli.Run("keys", "list"))
	require.NotContains(t, cli.Run("keys", "get", viewer.ID), *viewer.Key)
	keyFile := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(keyFile, []byte("\uFEFF"+*viewer.Key+"\r\n"), 0o600))
	cli.Run("tenants", "list", "--key-file", keyFile)
	requireExit(t, cli.Try("tenants", "create", "delta", "--key-file", keyFile), 4, "")
	cli.Run("keys", "revoke", viewer.ID)
	require.NotContains(t, cli.Run("keys", "list"), viewer.ID)

	own := runJSON[api.Key](t, cli, "keys", "create", "--tenant=acme", "--mode=test")
	require.Contains(t, cli.Run("keys", "list", "--tenant=acme"), own.ID)
	hook := runJSON[api.Webhook](t, cli, "webhooks", "create", "--key", *own.Key, s.Receiver().URL, "a.*")
	require.True(t, hook.TestMode)
	cli.Run("webhooks", "delete", "--key", *own.Key, hook.ID)
	cli.Run("keys", "revoke", "--tenant=acme", own.ID)

	requireExit(t, cli.Try("tenants", "delete", "acme"), 2, "add --yes")
	cli.Run("tenants", "delete", "acme", "--yes")
	requireExit(t, cli.Try("tenants", "get", "acme"), 3, "not_found")
	require.Regexp(t, `tenant\.deleted +acme`, cli.Run("audit-log", "--since=1h"))
}

func TestCLIExitCodesTellScriptsWhatWentWrong(t *testing.T) {
	t.Parallel()
	var ports harness.Ports
	defer ports.Release()
	cli := systest.NewCLI(t, "HOOKLINE_KEY=any", "HOOKLINE_SERVER=http://"+ports.Reserve().String())
	for want, args := range map[string][]string{
		"unknown command":       {"webhooks", "lsit"},
		"WEBHOOK_ID is missing": {"webhooks", "get"},
		`cannot be ".."`:        {"webhooks", "delete", ".."},
		"--tenant needs --mode": {"webhooks", "list", "--tenant=acme"},
		"it is empty":           {"deliveries", "cancel", "--webhook="},
		"give a filter":         {"deliveries", "cancel"},
		"not an age":            {"events", "list", "--since=yesterday"},
		`"since" not set`:       {"webhooks", "replay", "id"},
		"DATA is not JSON":      {"publish", "a.b", `{}, "testMode": false`},
		"none of the others":    {"keys", "create", "--role=admin", "--tenant=acme"},
		"--server must be":      {"status", "--server=localhost:8080"},
	} {
		requireExit(t, cli.Try(args...), 2, want)
	}
	requireExit(t, cli.Try("status"), 5, "connection refused")
	require.Contains(t, cli.Run("__complete", "webhooks", "update", "id", ""), "retry.waits=\n")
	require.Contains(t, cli.Run("__complete", "deliveries", "list", "--status", ""), "dead\n")
}

func TestCLIManagesAWebhookByItsIDAlone(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	cli, receiver := s.CLI(), s.Receiver()
	s.Tenant("acme")

	hook := runJSON[api.Webhook](t, cli, "webhooks", "create", "--tenant=acme", "--mode=live", receiver.URL, "a.*,b.c", "timeout=5s")
	require.Equal(t, []string{"a.*", "b.c"}, hook.EventTypes)
	updated := cli.Run("webhooks", "update", hook.ID, "timeout=", "retry.waits=1m,1h", "headers.X-Team=blue")
	require.Regexp(t, `timeout +10s\n`, updated)
	require.Regexp(t, `retry.waits +1m,1h\n`, updated)
	requireExit(t, cli.Try("webhooks", "update", hook.ID, "timeout=1h"), 2, "timeout")
	require.NotEqual(t, *hook.Secret, *runJSON[api.Webhook](t, cli, "webhooks", "rotate", hook.ID, "overlap=1h").Secret)

	for _, step := range [][2]string{{"pause", "paused"}, {"disable", "off"}, {"enable", "paused"}, {"resume", "healthy"}} {
		cli.Run("webhooks", step[0], hook.ID)
		require.Regexp(t, hook.ID+` +acme +live +`+step[1], cli.Run("webhooks", "list"))
	}

	require.Contains(t, cli.Run("webhooks", "test", hook.ID), "200 OK")
	require.Equal(t, "blue", receiver.Await(1)[0].Header.Get("X-Team"))
	receiver.Answer(harness.Statuses(http.StatusTeapot))
	requireExit(t, cli.Try("webhooks", "test", hook.ID), 1, "not delivered")

	cli.Run("webhooks", "delete", hook.ID)
	requireExit(t, cli.Try("webhooks", "get", hook.ID), 3, "not_found")
}

func TestResealLetsTheOldEncryptionKeyGo(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	receiver, acme, next := s.Receiver(), s.Tenant("acme"), seal.GenerateKey()
	acme.Webhook(receiver.URL)
	require.Contains(t, s.CLI().Run("reseal", "--nats-url", s.NATSURL(), "--database-url", s.Postgres.URL,
		"--encryption-keys", next+","+s.EncryptionKey), "Resealed 1 ")

	dispatcher := s.Dispatchers[0]
	require.NoError(t, dispatcher.Stop())
	dispatcher.Command = append(dispatcher.Command, "--encryption-keys", next)
	s.Up(dispatcher)
	receiver.AwaitIDs(acme.Publish("a.b", "{}"))
}

func TestCLIPublishesAFileAndPagesThroughItByteForByte(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	cli := s.CLI()
	s.Tenant("acme")
	const count, data = 1100, `{"z":9007199254740993, "a":1.10,"s":"<b> \u001B"}`
	line := `{"tenant":"acme","type":"a.b","testMode":true,"data":` + data + "}\r\n"
	cli.Stdin = "\uFEFF" + strings.Repeat(line, count) + `{"tenant":"acme","type":"a b","testMode":true,"data":{}}`

	result := cli.Try("publish-batch", "-")
	requireExit(t, result, 2, fmt.Sprint("event ", count+1, ": "))
	require.Equal(t, "Published 1100 of 1101.\n", result.Stdout)

	systest.Await(t, func() error {
		all := cli.Run("events", "list", "--all", "--json")
		require.True(t, json.Valid([]byte(all)))
		if found := strings.Count(all, data); found != count {
			return fmt.Errorf("%d events are listed with their data", found)
		}
		return nil
	})

	publish := []string{"publish", "--tenant=acme", "--idempotency-key=once", "--scopes=eu", "--user-name=Kim", "c.d", data}
	id := strings.TrimSpace(cli.Run(publish...))
	require.Equal(t, id, runJSON[api.Accepted](t, cli, publish...).ID)
	require.Contains(t, cli.Run("trace", id, "--json"), data)
	require.Regexp(t, `user.name +Kim\n`, cli.Run("events", "get", id))
	require.Contains(t, cli.Run("events", "list", "--type=c.d", "--tenant=acme", "--mode=test"), id)
}
