package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/hookline-dev/hookline/pkg/pgcluster"
)

const module = "github.com/hookline-dev/hookline"

// Artifacts are what every system is made from. They are kept in bin/e2e, and brought up to date once a process.
type Artifacts struct {
	// Root is the repository.
	Root string
	// Hookline and NATSServer are programs. Hookline has the race detector if this process does.
	Hookline, NATSServer string

	// emptyCluster is copied for each system, which is ten times faster than initdb.
	emptyCluster string
}

// Build returns the artifacts.
func Build() (Artifacts, error) { return buildOnce() }

var buildOnce = sync.OnceValues(func() (Artifacts, error) {
	ctx := context.Background()
	root, err := run(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return Artifacts{}, err
	}
	dir, race := filepath.Join(root, "bin", "e2e"), "-race=false"
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir, race = filepath.Join(dir, "race"), "-race"
	}
	a := Artifacts{
		Root: root, Hookline: filepath.Join(dir, "hookline"),
		NATSServer:   filepath.Join(root, "bin", "e2e", "nats-server"),
		emptyCluster: filepath.Join(root, "bin", "e2e", "postgres"),
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return a, err
	}
	lock := a.lock()
	if err := lock.Lock(); err != nil {
		return a, err
	}
	defer lock.Close()
	if _, err := run(ctx, "go", "build", race, "-o", a.Hookline, module+"/services/hookline"); err != nil {
		return a, err
	}
	if _, err := run(ctx, "go", "build", "-o", a.NATSServer, "github.com/nats-io/nats-server/v2"); err != nil {
		return a, err
	}
	cluster, err := pgcluster.Start(ctx, pgcluster.Config{Dir: a.emptyCluster, Disposable: true})
	if err != nil {
		return a, err
	}
	return a, cluster.Stop()
})

// lock keeps other processes from changing the artifacts.
func (a Artifacts) lock() *flock.Flock { return flock.New(a.NATSServer + ".lock") }

func (a Artifacts) copyCluster(ctx context.Context, dir string) error {
	lock := a.lock()
	if err := lock.RLock(); err != nil {
		return err
	}
	defer lock.Close()
	// Unlike os.CopyFS, cp keeps the owner, which is not root when this process is.
	_, err := run(ctx, "cp", "-Rp", a.emptyCluster, dir)
	return err
}

func run(ctx context.Context, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}
