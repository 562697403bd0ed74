package client

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

func eventsCommand() *cobra.Command {
	s := &session{}
	var params api.ListEventsParams
	events := listing[api.Event]{
		columns: "ID ACCEPTED TENANT MODE TYPE",
		row:     func(e api.Event) []any { return []any{e.ID, e.AcceptedAt, e.Tenant, event.Mode(e.TestMode), e.Type} },
		fetch: func(ctx context.Context, limit *int, cursor *string) (*http.Response, error) {
			params.Limit, params.Cursor = limit, cursor
			return s.api.ListEvents(ctx, &params)
		},
	}
	list := events.command(s, s.tenantCommand, "list", "List events, newest first")
	typeFlag(list, &params.Type)
	periodFlags(list, &params.Since, &params.Until)
	orderFlag(list, &params.Order)

	return group("events", "Read the events that were accepted", list,
		s.tenantCommand("get EVENT_ID", "Show an event with its data", func(ctx context.Context, args []string) error {
			return s.show(s.api.GetEvent(ctx, args[0]))
		}),
	)
}

func deliveriesCommand() *cobra.Command {
	s := &session{}
	return group("deliveries", "Read, replay and cancel deliveries",
		s.listDeliveries(), s.cancelDeliveries(),
		s.tenantCommand("get DELIVERY_ID", "Show a delivery with its attempts", func(ctx context.Context, args []string) error {
			return s.show(s.api.GetDelivery(ctx, args[0]))
		}),
		s.tenantCommand("replay DELIVERY_ID", "Send a finished delivery again", func(ctx context.Context, args []string) error {
			delivery, err := read[api.Delivery](s.api.GetDelivery(ctx, args[0]))
			if err != nil {
				return err
			}
			s.actFor(delivery.value.Tenant, delivery.value.TestMode)
			if delivery, err = read[api.Delivery](s.api.ReplayDelivery(ctx, args[0])); err == nil && !s.printedJSON(delivery.raw) {
				s.out.Printf("It is on its way again. See how it goes with: hookline trace %v\n", delivery.value.EventID)
			}
			return err
		}),
	)
}

func (s *session) listDeliveries() *cobra.Command {
	var params api.ListDeliveriesParams
	list := listing[api.Delivery]{
		columns: "ID ACCEPTED TENANT TYPE WEBHOOK STATUS ATTEMPTS LAST",
		row: func(d api.Delivery) []any {
			return []any{d.ID, d.AcceptedAt, d.Tenant, d.Type, d.WebhookID, d.Status, d.AttemptCount, outcome(d.LastStatusCode, d.LastError)}
		},
		fetch: func(ctx context.Context, limit *int, cursor *string) (*http.Response, error) {
			params.Limit, params.Cursor = limit, cursor
			return s.api.ListDeliveries(ctx, &params)
		},
	}
	cmd := list.command(s, s.tenantCommand, "list", "List deliveries, newest first")
	deliveryFilterFlags(cmd, &params)
	statusFlag(cmd, &params.Status, "only those with this status")
	orderFlag(cmd, &params.Order)
	return cmd
}

func deliveryFilterFlags(cmd *cobra.Command, filter *api.ListDeliveriesParams) {
	webhookFlag(cmd, &filter.WebhookID)
	textFlag(cmd, &filter.EventID, "event", "only the event with this id")
	typeFlag(cmd, &filter.Type)
	periodFlags(cmd, &filter.Since, &filter.Until)
}

func (s *session) cancelDeliveries() *cobra.Command {
	var filter api.ListDeliveriesParams
	var all bool
	cmd := s.tenantCommand("cancel", "End the pending deliveries that match", func(ctx context.Context, _ []string) error {
		if filter == (api.ListDeliveriesParams{}) && !all {
			return exit.Errorf(exit.Invalid, "give a filter such as --webhook, or --all to cancel all that the tenant has pending")
		}
		if err := s.actForFilter(ctx, filter); err != nil {
			return err
		}
		a, err := read[api.Cancelled](s.api.CancelDeliveries(ctx, nil, api.DeliveryFilter{
			WebhookID: filter.WebhookID, EventID: filter.EventID, Type: filter.Type,
			Since: (*api.Time)(filter.Since), Until: (*api.Time)(filter.Until),
		}))
		if err == nil && !s.printedJSON(a.raw) {
			s.out.Printf("Cancelled %v.\n", a.value.Cancelled)
		}
		return err
	})
	deliveryFilterFlags(cmd, &filter)
	cmd.Flags().BoolVar(&all, "all", false, "confirm that there is no filter")
	return cmd
}

func (s *session) actForFilter(ctx context.Context, filter api.ListDeliveriesParams) error {
	switch {
	case filter.WebhookID != nil:
		_, err := s.actForWebhook(ctx, *filter.WebhookID)
		return err
	case filter.EventID != nil:
		e, err := read[api.Event](s.api.GetEvent(ctx, *filter.EventID))
		s.actFor(e.value.Tenant, e.value.TestMode)
		return err
	case s.tenant == "" && !s.hasTenantKey():
		return exit.Errorf(exit.Invalid, "say whose deliveries they are with --tenant and --mode")
	default:
		return nil
	}
}

func auditLogCommand() *cobra.Command {
	s := &session{}
	var params api.ListAuditLogParams
	list := listing[api.AuditEntry]{
		columns: "AT ROLE KEY ACTOR TENANT ACTION TARGET DETAIL",
		row: func(e api.AuditEntry) []any {
			return []any{e.At, e.Role, e.KeyID, e.Actor, e.Tenant, e.Action, e.Target, e.Detail}
		},
		fetch: func(ctx context.Context, limit *int, cursor *string) (*http.Response, error) {
			params.Limit, params.Cursor = limit, cursor
			return s.api.ListAuditLog(ctx, &params)
		},
	}
	cmd := list.command(s, s.command, "audit-log", "List who changed what, newest first")
	s.tenantFilterFlag(cmd, &params.Tenant)
	periodFlags(cmd, &params.Since, &params.Until)
	return cmd
}
