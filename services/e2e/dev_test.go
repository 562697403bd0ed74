package e2e_test

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// dev is a running `hookline dev`, with what it printed.
type dev struct {
	systest.Job

	url, key, data string
}

func startDev(cli systest.CLI, flags ...string) dev {
	job := cli.Start(append([]string{"dev", "--listen=:0", "--ops-listen=:0", "--nats-listen=:0"}, flags...)...)
	printed := job.AwaitOutput(`(?s)API +(\S+).*Admin key +([^\n]+)\n +Data +([^\n]+)\n.* publish `)
	return dev{job, printed[1], printed[2], printed[3]}
}

// postgresRuns reports whether any process of the dev's PostgreSQL is left. Each shares a lock on its directory.
func (d dev) postgresRuns(t *testing.T) bool {
	t.Helper()
	dir, err := os.Open(filepath.Join(d.data, "postgres"))
	require.NoError(t, err)
	defer dir.Close()
	defer syscall.Flock(int(dir.Fd()), syscall.LOCK_UN) //nolint:errcheck // It only forestalls a fork that shares the file.
	return syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

// asUnprivilegedUser returns the command line of a user other than root.
func asUnprivilegedUser(t *testing.T) systest.CLI {
	t.Helper()
	cli := systest.NewCLI(t)
	if os.Geteuid() != 0 {
		return cli
	}
	const nobody = 65534
	home, err := os.MkdirTemp("", "hookline-home-") //nolint:usetesting // Only root may search the test's own directory.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(home)) })
	require.NoError(t, os.Chown(home, nobody, nobody))
	binary, err := os.ReadFile(cli.Command[0])
	require.NoError(t, err)
	// A fork in between would keep the file open for writing, and so from being run.
	syscall.ForkLock.RLock()
	err = os.WriteFile(filepath.Join(home, "hookline"), binary, 0o755)
	syscall.ForkLock.RUnlock()
	require.NoError(t, err)

	id := strconv.Itoa(nobody)
	cli.Command = []string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--pdeathsig", "keep", filepath.Join(home, "hookline")}
	cli.Env = append(cli.Env, "HOME="+home)
	return cli
}

func TestANewcomerGetsAVerifiedDeliveryInThreeCommands(t *testing.T) {
	t.Parallel()
	cli := asUnprivilegedUser(t)
	d := startDev(cli)
	listen := cli.Start("listen")
	address := listen.AwaitOutput(`Listening on (\S+)`)[1]

	const data = `{"z":9007199254740993, "a":1.10,"s":"R&D <b> \u001B"}`
	id := strings.TrimSpace(cli.Run("publish", "membership.created", data))
	listen.AwaitOutput(`membership.created  ` + id + `  signature verified.*\n.*"testMode":true,"data":` + regexp.QuoteMeta(data))

	cli.Stdin = "\uFEFF{\"raw\":\"\u009b2J\"}\r\n"
	cli.Run("publish", "raw.control", "-")
	listen.AwaitOutput(`"data":\{"raw":"\\u009b2J"\}\}`)

	forged := systest.NewAPI(t, harness.Client{URL: address}).Do(http.MethodPost, "%1b", "{}")
	require.Equal(t, http.StatusUnauthorized, forged.Status)
	listen.AwaitOutput(`REFUSED POST /\\u001b`)

	require.Contains(t, cli.Run("webhooks", "list"), address)
	require.NoError(t, listen.Stop())
	require.JSONEq(t, `{"data":[],"nextCursor":null}`, cli.Run("webhooks", "list", "--json"))

	d.Signal(syscall.SIGINT)
	require.NoError(t, d.Wait())
	require.False(t, d.postgresRuns(t))
	require.NotContains(t, d.Log(), "level=", "a run without faults logs nothing")
}

func TestDevKeepsItsDataAndSurvivesKill(t *testing.T) {
	t.Parallel()
	var open atomic.Bool
	var delivered sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if open.Load() {
			delivered.Store(r.Header.Get("Webhook-Id"), true)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer receiver.Close()
	cli := systest.NewCLI(t)
	flags := []string{"--data", filepath.Join(t.TempDir(), "data"), "--retry-speedup=3600"}

	first := startDev(cli, flags...)
	require.Contains(t, first.Log(), "export HOOKLINE_SERVER="+first.url+" HOOKLINE_KEY="+first.key)
	acme := systest.NewAPI(t, harness.Client{URL: first.url, Key: first.key}).Tenant("acme")
	acme.Webhook(receiver.URL, harness.JSON{"retry": harness.JSON{"waits": slices.Repeat([]string{"1h"}, 100)}})
	require.Contains(t, cli.Try(append([]string{"dev"}, flags...)...).Stderr, "another hookline dev is using")
	require.True(t, first.postgresRuns(t))
	require.NoError(t, first.Stop())
	require.False(t, first.postgresRuns(t))

	second := startDev(cli, flags...)
	acme.Client.URL = second.url
	id := acme.Publish("a.b", "{}")
	second.Kill()
	systest.Await(t, func() error {
		if runtime.GOOS == "linux" && second.postgresRuns(t) {
			return errors.New("PostgreSQL outlived dev")
		}
		return nil
	})

	open.Store(true)
	startDev(cli, flags...)
	systest.Await(t, func() error {
		if _, found := delivered.Load(id); !found {
			return errors.New("the event from before the kill has not arrived")
		}
		return nil
	})
}

func TestDevKeyGoesToNoOtherServer(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	stranger := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) }))
	defer stranger.Close()
	var ports harness.Ports
	defer ports.Release()
	address := ports.Reserve()

	const key = "a-key-that-the-user-chose-and-keeps"
	cli := systest.NewCLI(t, "HOOKLINE_ADMIN_KEY="+key)
	d := startDev(cli, "--listen", address.String())
	require.NotContains(t, d.Log()+cli.Run("dev", "--help"), key)
	cli.Run("tenants", "list", "--server", d.url+"/")
	require.Contains(t, cli.Try("tenants", "list", "--server", stranger.URL).Stderr, "--key is not set")

	d.Kill()
	squatter, err := net.ListenTCP("tcp", address)
	require.NoError(t, err)
	defer squatter.Close()
	go func() { _ = stranger.Config.Serve(squatter) }()
	require.Contains(t, cli.Try("tenants", "list").Stderr, "no hookline dev of yours is running")
	require.Zero(t, asked.Load())
}

func TestDevNamesAnAddressThatItCannotUse(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	cli := systest.NewCLI(t, "HOOKLINE_LISTEN=:0", "HOOKLINE_OPS_LISTEN=:0", "HOOKLINE_NATS_LISTEN=:0")
	for _, flag := range []string{"--listen", "--ops-listen", "--nats-listen"} {
		result := cli.Try("dev", flag, taken.Addr().String())
		require.Equal(t, 1, result.Code)
		require.Regexp(t, taken.Addr().String()+" is in use.* "+flag, result.Stderr)
		require.Contains(t, cli.Try("dev", flag, "0.0.0.0:0").Stderr, flag+": dev listens only on loopback")
	}
}
