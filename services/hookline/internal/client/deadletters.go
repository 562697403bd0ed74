package client

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

func deadLettersCommand() *cobra.Command {
	s := &session{}
	var filter api.ListDeadLettersParams
	letters := listing[api.DeadLetter]{
		columns: "ID DEAD KIND TENANT TYPE REASON",
		row:     func(d api.DeadLetter) []any { return []any{d.ID, d.DeadAt, d.Kind, d.Tenant, d.Type, d.Reason} },
		fetch: func(ctx context.Context, limit *int, cursor *string) (*http.Response, error) {
			filter.Limit, filter.Cursor = limit, cursor
			return s.api.ListDeadLetters(ctx, &filter)
		},
	}
	list := letters.command(s, s.command, "list", "List dead letters, newest first")

	var all bool
	replay := s.command("replay [DEAD_LETTER_ID]", "Replay one, or those that match", func(ctx context.Context, args []string) error {
		if len(args) == 0 && filter == (api.ListDeadLettersParams{}) && !all {
			return exit.Errorf(exit.Invalid, "give an id, a filter such as --tenant, or --all to replay the dead letters of every tenant")
		}
		return s.followReplay(ctx)(s.api.ReplayDeadLetters(ctx, api.DeadLetterFilter{
			ID: optionalArgument(args, 0), Kind: filter.Kind, Tenant: filter.Tenant, WebhookID: filter.WebhookID, Type: filter.Type,
			Since: (*api.Time)(filter.Since), Until: (*api.Time)(filter.Until),
		}))
	})
	replay.Flags().BoolVar(&all, "all", false, "confirm that there is no filter")
	s.detachFlag(replay)

	for _, cmd := range []*cobra.Command{list, replay} {
		choiceFlag(cmd, &filter.Kind, "kind", "only this kind", api.DeadLetterKindDelivery, api.DeadLetterKindUnreadable)
		s.tenantFilterFlag(cmd, &filter.Tenant)
		webhookFlag(cmd, &filter.WebhookID)
		typeFlag(cmd, &filter.Type)
		periodFlags(cmd, &filter.Since, &filter.Until)
	}
	return group("dead-letters", "Read, replay and discard what could not be delivered or read", list, replay,
		s.command("get DEAD_LETTER_ID", "Show a dead letter", func(ctx context.Context, args []string) error {
			return s.show(s.api.GetDeadLetter(ctx, args[0]))
		}),
		s.command("body DEAD_LETTER_ID", "Print a dead letter's original bytes", func(ctx context.Context, args []string) error {
			letter, err := read[api.DeadLetter](s.api.GetDeadLetter(ctx, args[0]))
			s.out.Exact(orZero(letter.value.Body))
			if orZero(letter.value.Truncated) {
				s.notes.Printf("\nThe message was too large to keep whole: this is its start.\n")
			}
			return err
		}),
		s.command("discard DEAD_LETTER_ID", "Discard a dead letter", func(ctx context.Context, args []string) error {
			return s.confirm("Discarded dead letter %v.", args[0])(s.api.DiscardDeadLetter(ctx, args[0]))
		}),
	)
}
