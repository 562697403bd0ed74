package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// awaitUnready waits until a process's /readyz fails with a text.
func awaitUnready(t *testing.T, p *harness.Process, text string) {
	t.Helper()
	systest.Await(t, func() error {
		if err := p.Ready(t.Context()); err == nil || !strings.Contains(err.Error(), text) {
			return errors.Join(fmt.Errorf("%s does not report %q", p.Name, text), err)
		}
		return nil
	})
}

func TestServicesStartInAnyOrderAndSayWhatTheyWaitFor(t *testing.T) {
	t.Parallel()
	s := systest.New(t, harness.Config{})
	get := func(p *harness.Process, path string) string {
		body, err := p.Ops(t.Context(), path)
		require.NoError(t, err)
		return body
	}
	require.NoError(t, s.Postgres.Stop())
	for _, p := range s.Services() {
		require.NoError(t, p.Start())
	}
	for _, p := range s.Services() {
		awaitUnready(t, p, "connect to NATS")
		require.Equal(t, "ok\n", get(p, "/healthz"))
		require.Contains(t, get(p, "/metrics"), `hookline_ready{service="`+p.Command[1]+`"} 0`)
	}
	s.Up(s.Brokers[0].Process)
	awaitUnready(t, s.Registries[0], "connect to PostgreSQL")
	require.NoError(t, s.Postgres.Start(t.Context()))
	s.Up(s.Services()...)

	receiver, acme := s.Receiver(), s.Tenant("acme")
	acme.Webhook(receiver.URL)
	receiver.AwaitIDs(acme.Publish("a.b", "{}"))

	require.NoError(t, s.Postgres.Pause(t.Context()))
	awaitUnready(t, s.Registries[0], "PostgreSQL")
	s.Postgres.Kill()
	require.NoError(t, s.Postgres.Start(t.Context()))
	s.Up(s.Services()...)

	for _, p := range s.Services() {
		require.Contains(t, get(p, "/metrics"), `hookline_ready{service="`+p.Command[1]+`"} 1`)
		require.NoError(t, p.Stop())
		for line := range strings.Lines(p.Log()) {
			require.True(t, json.Valid([]byte(line)), line)
		}
		require.NotContains(t, p.Log(), s.AdminKey)
	}
}

func TestASecondSignalDoesNotWaitForTheDrain(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	receiver, acme, dispatcher := s.Receiver(), s.Tenant("acme"), s.Dispatchers[0]
	receiver.Answer(harness.Hang)
	acme.Webhook(receiver.URL, harness.JSON{"timeout": "30s"})
	receiver.AwaitIDs(acme.Publish("a.b", "{}"))

	dispatcher.Signal(syscall.SIGTERM)
	awaitUnready(t, dispatcher, "draining")
	require.ErrorContains(t, dispatcher.Stop(), "exit status 130")
}

func TestServicesDeliverThroughABrokerCluster(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Brokers: 3})
	receiver := s.Receiver()
	s.Tenant("acme").Webhook(receiver.URL)
	s.NATS().Send("hookline.events.acme.live.a.b", `{"data":{}}`)
	receiver.Await(1)

	events, err := s.NATS().Stream(t.Context(), "HOOKLINE_EVENTS")
	require.NoError(t, err)
	require.Equal(t, 3, events.CachedInfo().Config.Replicas)
}

func TestServicesRefuseToStartOnBadSettings(t *testing.T) {
	t.Parallel()
	var ports harness.Ports
	defer ports.Release()
	nowhere, keys := ports.Reserve().String(), "--encryption-keys="+seal.GenerateKey()
	database := "--database-url=postgres://user:hush@" + nowhere
	cli := systest.NewCLI(t, "HOOKLINE_LISTEN=127.0.0.1:0", "HOOKLINE_OPS_LISTEN=127.0.0.1:0", "HOOKLINE_NATS_URL=nats://"+nowhere)
	for want, args := range map[string][]string{
		"HOOKLINE_ADMIN_KEY_FILE":      {"registry", keys, database},
		"--database-url is not set":    {"registry", keys, "--admin-key=hush"},
		"--encryption-keys is not set": {"dispatcher"},
		"encryption key 1":             {"dispatcher", "--encryption-keys=hush"},
		"--allow-networks":             {"dispatcher", keys, "--allow-networks=127.0.0.0/33"},
		"--nats-url is not":            {"fanout", "--nats-url=nats://user:hush/%@" + nowhere},
		"--events-max-bytes":           {"fanout", "--events-max-bytes=much"},
		"unknown flag":                 {"fanout", keys},
		"profile":                      {"registry", keys, database, "--admin-key=hush", "--profiles=gold"},
		"database URL":                 {"registry", keys, database + "/%", "--admin-key=hush"},
	} {
		result := cli.Try(args...)
		require.Positive(t, result.Code, args)
		require.Contains(t, result.Stderr, want)
		require.NotContains(t, result.Stderr, "hush")
	}
}
