package client

import (
	"context"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

func webhooksCommand() *cobra.Command {
	s := &session{}
	return group("webhooks", "Manage webhooks",
		s.listWebhooks(), s.createWebhook(), s.updateWebhook(), s.rotateWebhook(), s.testWebhook(), s.replayWebhook(),
		s.tenantCommand("get WEBHOOK_ID", "Show a webhook and its health", func(ctx context.Context, args []string) error {
			return s.show(s.api.GetWebhook(ctx, args[0]))
		}),
		s.switchWebhook("enable", "Match new events again", api.WebhookSettings{Enabled: new(true)}),
		s.switchWebhook("disable", "Match no new events, and keep none for later", api.WebhookSettings{Enabled: new(false)}),
		s.switchWebhook("pause", "Keep deliveries without sending them", api.WebhookSettings{Paused: new(true)}),
		s.switchWebhook("resume", "Send what was kept during a pause", api.WebhookSettings{Paused: new(false)}),
		s.webhookCommand("delete WEBHOOK_ID", "Delete a webhook and cancel its deliveries", func(ctx context.Context, args []string) error {
			return s.confirm("Deleted webhook %v.", args[0])(s.api.DeleteWebhook(ctx, args[0]))
		}),
	)
}

// webhookCommand is a command that changes the webhook in its first argument, whichever tenant's it is.
func (s *session) webhookCommand(use, short string, do action) *cobra.Command {
	return s.tenantCommand(use, short, func(ctx context.Context, args []string) error {
		if _, err := s.actForWebhook(ctx, args[0]); err != nil {
			return err
		}
		return do(ctx, args)
	})
}

func (s *session) actForWebhook(ctx context.Context, id string) (api.Webhook, error) {
	webhook, err := read[api.Webhook](s.api.GetWebhook(ctx, id))
	s.actFor(webhook.value.Tenant, webhook.value.TestMode)
	return webhook.value, err
}

func (s *session) listWebhooks() *cobra.Command {
	var params api.ListWebhooksParams
	list := listing[api.Webhook]{
		columns: "ID TENANT MODE STATE BACKLOG TYPES URL",
		row: func(w api.Webhook) []any {
			return []any{w.ID, w.Tenant, event.Mode(w.TestMode), stateOf(w), orZero(w.Health).Backlog, w.EventTypes, w.URL}
		},
		fetch: func(ctx context.Context, limit *int, cursor *string) (*http.Response, error) {
			params.Limit, params.Cursor = limit, cursor
			return s.api.ListWebhooks(ctx, &params)
		},
	}
	cmd := list.command(s, s.tenantCommand, "list", "List webhooks")
	choiceFlag(cmd, &params.Health, "health", "only those in this state", api.HealthStatusHealthy, api.HealthStatusFailing)
	return cmd
}

func stateOf(w api.Webhook) string {
	switch {
	case !w.Enabled:
		return "off"
	case w.Paused:
		return "paused"
	default:
		return string(orZero(w.Health).Status)
	}
}

func (s *session) createWebhook() *cobra.Command {
	known := fieldsFor[api.NewWebhook]()
	return known.describe(s.tenantCommand("create URL TYPES [FIELD=VALUE...]", "Register a URL for event types",
		func(ctx context.Context, args []string) error {
			if s.tenant == "" && !s.hasTenantKey() {
				return exit.Errorf(exit.Invalid, "say whose webhook it is with --tenant and --mode")
			}
			body, err := known.body(map[string]any{"url": args[0], "eventTypes": splitList(args[1])}, args[2:])
			if err != nil {
				return err
			}
			return s.show(s.api.CreateWebhookWithBody(ctx, jsonType, body))
		}), `  hookline webhooks create --tenant acme --mode live https://example.com/hooks 'membership.*,invoice.paid' timeout=5s`)
}

func (s *session) updateWebhook() *cobra.Command {
	known := fieldsFor[api.WebhookSettings]()
	return known.describe(s.webhookCommand("update WEBHOOK_ID FIELD=VALUE...", "Change a webhook; auth and headers are replaced whole",
		func(ctx context.Context, args []string) error {
			body, err := known.body(map[string]any{}, args[1:])
			if err != nil {
				return err
			}
			return s.show(s.api.UpdateWebhookWithBody(ctx, args[0], jsonType, body))
		}), `  hookline webhooks update WEBHOOK_ID retry.waits=1m,10m,1h auth.type=hmac auth.secret=@secret.txt`)
}

func (s *session) switchWebhook(name, short string, change api.WebhookSettings) *cobra.Command {
	return s.webhookCommand(name+" WEBHOOK_ID", short, func(ctx context.Context, args []string) error {
		return s.show(s.api.UpdateWebhook(ctx, args[0], change))
	})
}

func (s *session) rotateWebhook() *cobra.Command {
	known := fieldsFor[api.Rotation]()
	return known.describe(s.webhookCommand("rotate WEBHOOK_ID [FIELD=VALUE...]", "Replace a webhook's secret or certificate",
		func(ctx context.Context, args []string) error {
			body, err := known.body(map[string]any{}, args[1:])
			if err != nil {
				return err
			}
			return s.show(s.api.RotateWebhookWithBody(ctx, args[0], jsonType, body))
		}), "  hookline webhooks rotate WEBHOOK_ID overlap=1h\n"+
		"  hookline webhooks rotate WEBHOOK_ID certificate=@chain.pem privateKey=@key.pem")
}

func (s *session) testWebhook() *cobra.Command {
	var request api.TestSend
	cmd := s.webhookCommand("test WEBHOOK_ID", "Send one test event now, and fail if it does", func(ctx context.Context, args []string) error {
		attempt, err := read[api.Attempt](s.api.TestWebhook(ctx, args[0], request))
		if err != nil {
			return err
		}
		if !s.printedJSON(attempt.raw) {
			s.printAttempt("", attempt.value)
		}
		if !attempt.value.Succeeded {
			return exit.Errorf(exit.Failed, "the test event was not delivered")
		}
		return nil
	})
	textFlag(cmd, &request.EventType, "event-type", "send the catalogue's example of this type, in test mode")
	return cmd
}

func (s *session) replayWebhook() *cobra.Command {
	var since, until *time.Time
	var status *api.DeliveryStatus
	cmd := s.tenantCommand("replay WEBHOOK_ID", "Send the deliveries of a period again", func(ctx context.Context, args []string) error {
		webhook, err := s.actForWebhook(ctx, args[0])
		if err != nil {
			return err
		}
		if webhook.Paused {
			s.notes.Printf("The replay waits while the webhook is paused: hookline webhooks resume %v\n", webhook.ID)
		}
		return s.followReplay(ctx)(s.api.ReplayWebhook(ctx, args[0],
			api.WebhookReplay{Since: api.Time(*since), Until: (*api.Time)(until), Status: status}))
	})
	cmd.Example = "  hookline webhooks replay WEBHOOK_ID --since 6h"
	periodFlags(cmd, &since, &until)
	statusFlag(cmd, &status, "only those with this status (default dead)")
	s.detachFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("since"))
	return cmd
}
