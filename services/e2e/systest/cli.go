package systest

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// CLI runs the binary as one user would.
type CLI struct {
	// Command comes before the arguments.
	Command []string
	Env     []string
	Stdin   string

	t testing.TB
}

// NewCLI returns the command line of a user with an empty home directory.
func NewCLI(t testing.TB, env ...string) CLI {
	t.Helper()
	artifacts, err := harness.Build()
	require.NoError(t, err)
	return CLI{Command: []string{artifacts.Hookline}, Env: append([]string{"HOME=" + t.TempDir(), "XDG_STATE_HOME="}, env...), t: t}
}

// CLI returns the command line of the system's admin.
func (s *System) CLI(env ...string) CLI {
	s.t.Helper()
	return NewCLI(s.t, append([]string{"HOOKLINE_SERVER=" + s.Registries[0].URL, "HOOKLINE_KEY=" + s.AdminKey}, env...)...)
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Try runs a command to its end.
func (c CLI) Try(args ...string) Result {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), harness.Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, c.Command[0], slices.Concat(c.Command[1:], args)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = harness.Environment(c.Env...), strings.NewReader(c.Stdin), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(c.t, err)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Run runs a command that must succeed, and returns its standard output.
func (c CLI) Run(args ...string) string {
	c.t.Helper()
	result := c.Try(args...)
	require.Zero(c.t, result.Code, "hookline %q:\n%s%s", args, result.Stdout, result.Stderr)
	return result.Stdout
}

// Job is a command in the background.
type Job struct {
	*harness.Process

	t testing.TB
}

// Start runs a command in the background, until the test ends at the latest.
func (c CLI) Start(args ...string) Job {
	c.t.Helper()
	p := &harness.Process{
		Name: "hookline " + args[0], Command: slices.Concat(c.Command, args), Env: c.Env, LogFile: filepath.Join(c.t.TempDir(), "output"),
	}
	require.NoError(c.t, p.Start())
	c.t.Cleanup(func() {
		showLog(c.t, p.Name, p.Log())
		if p.Running() {
			_ = p.Stop() // A test that cares how it ends stops it itself.
		}
	})
	return Job{p, c.t}
}

// AwaitOutput waits until the job has printed a match of pattern, and returns it with its groups.
func (j Job) AwaitOutput(pattern string) (match []string) {
	j.t.Helper()
	expression := regexp.MustCompile(pattern)
	Await(j.t, func() error {
		running := j.Running()
		switch match = expression.FindStringSubmatch(j.Log()); {
		case match != nil:
			return nil
		case running:
			return fmt.Errorf("%s has not printed %q", j.Name, pattern)
		default:
			return fmt.Errorf("%w: %s ended without printing %q", harness.ErrHopeless, j.Name, pattern)
		}
	})
	return match
}
