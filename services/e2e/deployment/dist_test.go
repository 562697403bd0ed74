//go:build deploy

package deployment_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func TestDistArchive(t *testing.T) {
	t.Parallel()
	dist, elsewhere := t.TempDir(), t.TempDir()
	run(t, command("make", "dist", "DIST="+dist, "VERSION=v9.8.7", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH))
	check := command("shasum", "--check", "SHA256SUMS")
	check.Dir = dist
	name := "hookline_v9.8.7_" + runtime.GOOS + "_" + runtime.GOARCH
	require.Equal(t, name+".tar.gz: OK", run(t, check))

	run(t, command("tar", "-C", elsewhere, "-xzf", filepath.Join(dist, name+".tar.gz")))
	for _, file := range []string{"docs/deployment.md", "deploy/nats/accounts.conf", "deploy/helm/hookline/Chart.yaml"} {
		assert.FileExists(t, filepath.Join(elsewhere, name, file))
	}
	binary := filepath.Join(elsewhere, name, "hookline")
	assert.Contains(t, run(t, command(binary, "version")), "v9.8.7")
	deliverWith(t, binary)
}

// This installs the last commit, not the working tree.
func TestDistGoInstall(t *testing.T) {
	t.Parallel()
	const module = "github.com/hookline-dev/hookline"
	repository, bin := t.TempDir(), t.TempDir()
	run(t, command("git", "clone", "--quiet", "--bare", ".", repository))
	commit := run(t, command("git", "rev-parse", "HEAD"))

	// A module cache of its own keeps this commit out of the user's, which still serves the dependencies.
	install := command("go", "install", "-trimpath", "-modcacherw", module+"/services/hookline@"+commit)
	install.Dir = bin
	install.Env = append(install.Env, "CGO_ENABLED=0", "GOBIN="+bin, "GOMODCACHE="+t.TempDir(), "GOPRIVATE="+module,
		fmt.Sprintf("GOPROXY=file://%s/cache/download,%s", run(t, command("go", "env", "GOMODCACHE")), run(t, command("go", "env", "GOPROXY"))),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	run(t, install)

	binary := filepath.Join(bin, "hookline")
	assert.True(t, strings.HasPrefix(run(t, command(binary, "version")), "hookline v"), "the module's version")
	deliverWith(t, binary)
}

// deliverWith does the main job with a binary's dev command, which has nothing but itself to take its files from.
func deliverWith(t *testing.T, binary string) {
	t.Helper()
	cli := systest.NewCLI(t)
	cli.Command = []string{"sh", "-c", `cd / && exec "$0" "$@"`, binary}
	cli.Start("dev", "--listen=127.0.0.1:0", "--ops-listen=127.0.0.1:0", "--nats-listen=127.0.0.1:0").AwaitOutput(" publish ")
	listener := cli.Start("listen")
	listener.AwaitOutput("Listening on ")
	cli.Run("publish", "invoice.paid", `{"amount":1.10}`)
	listener.AwaitOutput(`signature verified.*\n.*"data":\{"amount":1\.10\}`)
}
