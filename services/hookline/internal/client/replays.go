package client

import (
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

func replaysCommand() *cobra.Command {
	s := &session{}
	return group("replays", "Watch and stop bulk replays",
		s.tenantCommand("get REPLAY_ID", "Show a replay's progress", func(ctx context.Context, args []string) error {
			return s.show(s.api.GetReplay(ctx, args[0]))
		}),
		s.tenantCommand("wait REPLAY_ID", "Follow a replay until it ends", func(ctx context.Context, args []string) error {
			return s.followReplay(ctx)(s.api.GetReplay(ctx, args[0]))
		}),
		s.tenantCommand("stop REPLAY_ID", "Stop a replay", func(ctx context.Context, args []string) error {
			return s.confirm("Stopped replay %v.", args[0])(s.api.StopReplay(ctx, args[0]))
		}),
	)
}

func (s *session) detachFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.detach, "detach", false, "print the replay's id, and do not wait for its end")
}

// followReplay returns what takes the call that answers with a replay, and shows its progress to the end.
func (s *session) followReplay(ctx context.Context) func(*http.Response, error) error {
	return func(response *http.Response, err error) error {
		if s.detach {
			return s.show(response, err)
		}
		job, err := read[api.Replay](response, err)
		if err != nil {
			return err
		}
		id := job.value.ID
		for err == nil && job.value.Status == api.ReplayStatusRunning {
			s.notes.Progress("Replayed %v of %v, skipped %v", job.value.Replayed, job.value.Total, job.value.Skipped)
			job, err = poll[api.Replay](ctx, s, func() (*http.Response, error) { return s.api.GetReplay(ctx, id) })
		}
		s.notes.EndProgress()
		if err != nil {
			return fmt.Errorf("replay %s goes on, and `hookline replays wait %[1]s` follows it: %w", id, err)
		}
		if !s.printedJSON(job.raw) {
			s.out.Printf("Replayed %v of %v, skipped %v.\n", job.value.Replayed, job.value.Total, job.value.Skipped)
		}
		if job.value.Skipped > 0 {
			s.notes.Printf("A delivery is skipped if its webhook is off or deleted, and a message if it would be refused again.\n")
		}
		if job.value.Status == api.ReplayStatusStopped {
			return exit.Errorf(exit.Failed, "replay %s was stopped", id)
		}
		return nil
	}
}

// poll makes a call after a pause, and again for as long as the server is unavailable.
func poll[T any](ctx context.Context, s *session, call func() (*http.Response, error)) (answer[T], error) {
	for told := false; ; told = true {
		if err := health.Sleep(ctx, pollInterval); err != nil {
			return answer[T]{}, err
		}
		a, err := read[T](call())
		if exit.Code(err) != exit.Unavailable {
			return a, err
		}
		if !told {
			s.notes.EndProgress()
			s.notes.Printf("Waiting for the server: %v\n", err)
		}
	}
}
