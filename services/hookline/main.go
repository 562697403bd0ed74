// Hookline is a webhook delivery platform. This one binary is each of its services, and their client.
package main

//go:generate sh -c "go run . settings-page > ../../docs/settings.md"

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
	"github.com/hookline-dev/hookline/services/hookline/internal/terminal"
)

func main() {
	root := newRoot()
	cmd, err := root.ExecuteContextC(untilSignalled())
	if err != nil && !errors.Is(err, exit.ErrReported) {
		message := strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted")
		fmt.Fprintln(os.Stderr, "hookline:", terminal.Message(message))
	}
	if err != nil && !root.accepted {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
		os.Exit(exit.Invalid)
	}
	os.Exit(exit.Code(err))
}

// untilSignalled returns a context that the first signal ends, so that the command drains. A second one exits.
func untilSignalled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	// A closed terminal may send SIGHUP twice, which is no sign of impatience. Under nohup it stays ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, _ = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	go func() {
		<-signals
		cancel()
		<-signals
		os.Exit(exit.Interrupted)
	}()
	return ctx
}
