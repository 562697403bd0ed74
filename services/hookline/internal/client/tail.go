package client

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
)

func tailCommand() *cobra.Command {
	s := &session{}
	params := api.FollowAttemptsParams{Limit: new(maxPageSize)}
	var failedOnly bool
	cmd := s.tenantCommand("tail", "Follow attempts as they happen", func(ctx context.Context, _ []string) error {
		next := func() (*http.Response, error) { return s.api.FollowAttempts(ctx, &params) }
		feed, err := read[page](next())
		if err == nil {
			s.notes.Printf("Following attempts. Ctrl-C stops.\n")
		}
		for err == nil {
			if err = s.printAttempts(feed.value.Data, failedOnly); err != nil {
				break
			}
			params.Cursor = feed.value.NextCursor
			if len(feed.value.Data) >= maxPageSize {
				feed, err = read[page](next())
			} else {
				feed, err = poll[page](ctx, s, next)
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
	webhookFlag(cmd, &params.WebhookID)
	cmd.Flags().BoolVar(&failedOnly, "failed", false, "only attempts that failed")
	return cmd
}

func (s *session) printAttempts(items []json.RawMessage, failedOnly bool) error {
	for _, item := range items {
		var n api.AttemptNotice
		if err := json.Unmarshal(item, &n); err != nil {
			return err
		}
		if (failedOnly && n.Attempt.Succeeded) || s.printedJSON(item) {
			continue
		}
		s.out.Printf("%v  %v/%v  %v  event %v  webhook %v  #%v  %v  %v  %v\n",
			n.Attempt.StartedAt, n.Tenant, event.Mode(n.TestMode), n.Type, n.EventID, n.WebhookID,
			n.Attempt.Number, outcome(n.Attempt.StatusCode, n.Attempt.Error), took(n.Attempt), n.Status)
	}
	return s.out.Err()
}
