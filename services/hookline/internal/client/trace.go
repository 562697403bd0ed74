package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

const (
	// historyPatience is how long an event that was just published may take to reach history.
	historyPatience = 2 * time.Second
	parallelReads   = 8
)

func traceCommand() *cobra.Command {
	s := &session{}
	return s.tenantCommand("trace EVENT_ID", "Tell an event's story, and what comes next", func(ctx context.Context, args []string) error {
		e, err := s.findEvent(ctx, args[0])
		if err != nil {
			return err
		}
		story, err := s.gather(ctx, e)
		if err != nil {
			return err
		}
		if !s.printedJSON(story.json()) {
			s.tell(story)
		}
		return nil
	})
}

func (s *session) findEvent(ctx context.Context, id string) (answer[api.Event], error) {
	if uuid.Validate(id) != nil {
		return answer[api.Event]{}, exit.Errorf(exit.Invalid,
			"%q is not an event's id, which is a UUID: `hookline events list` shows them, and `hookline deliveries get` a delivery's", id)
	}
	for deadline := time.Now().Add(historyPatience); ; {
		e, err := read[api.Event](s.api.GetEvent(ctx, id))
		if exit.Code(err) != exit.NotFound {
			return e, err
		}
		if time.Now().After(deadline) {
			return e, fmt.Errorf("%w: `hookline status` shows whether history lags, "+
				"and `hookline dead-letters list --kind unreadable` what could not be read", err)
		}
		if err := health.Sleep(ctx, pollInterval); err != nil {
			return e, err
		}
	}
}

// story is an event with all that it refers to.
type story struct {
	event      answer[api.Event]
	deliveries []answer[api.Delivery]
	// webhooks has those of the deliveries, and then those that were skipped. One that is deleted is nil.
	webhooks []*api.Webhook
}

func (st story) json() []byte {
	deliveries := make([]string, len(st.deliveries))
	for i, delivery := range st.deliveries {
		deliveries[i] = strings.TrimSpace(string(delivery.raw))
	}
	return fmt.Appendf(nil, `{"event":%s,"deliveries":[%s]}`, strings.TrimSpace(string(st.event.raw)), strings.Join(deliveries, ","))
}

func (s *session) gather(ctx context.Context, e answer[api.Event]) (story, error) {
	deliveries := orZero(e.value.Deliveries)
	var webhookIDs []string
	for _, delivery := range deliveries {
		webhookIDs = append(webhookIDs, delivery.WebhookID)
	}
	for _, skipped := range orZero(e.value.Skipped) {
		webhookIDs = append(webhookIDs, skipped.WebhookID)
	}
	st := story{e, make([]answer[api.Delivery], len(deliveries)), make([]*api.Webhook, len(webhookIDs))}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, delivery := range deliveries {
		group.Go(func() (err error) {
			st.deliveries[i], err = read[api.Delivery](s.api.GetDelivery(ctx, delivery.ID))
			return err
		})
	}
	for i, id := range webhookIDs {
		group.Go(func() error {
			webhook, err := read[*api.Webhook](s.api.GetWebhook(ctx, id))
			if st.webhooks[i] = webhook.value; exit.Code(err) == exit.NotFound {
				return nil
			}
			return err
		})
	}
	return st, group.Wait()
}

func (s *session) tell(st story) {
	e := st.event.value
	rows := [][]any{{"Event", e.ID}, {"Type", e.Type}, {"Tenant", e.Tenant + ", " + event.Mode(e.TestMode)}, {"Accepted", e.AcceptedAt}}
	if e.TraceID != nil {
		rows = append(rows, []any{"Trace", e.TraceID})
	}
	s.out.Table(rows)
	if len(st.webhooks) == 0 {
		s.out.Printf("\nThe tenant had no webhook in %v mode, so nothing was sent.\n", event.Mode(e.TestMode))
	}
	for i, delivery := range st.deliveries {
		d := delivery.value
		s.out.Printf("\n%v  %v\n  webhook %v, delivery %v\n", strings.ToUpper(string(d.Status)), urlOf(st.webhooks[i]), d.WebhookID, d.ID)
		for _, attempt := range orZero(d.Attempts) {
			s.printAttempt("  ", attempt)
		}
		if next := nextStep(d, st.webhooks[i]); next != "" {
			s.out.Printf("  %v\n", next)
		}
	}
	for i, skipped := range orZero(e.Skipped) {
		s.out.Printf("\nSKIPPED  %v\n  webhook %v\n  %v: %v\n",
			urlOf(st.webhooks[len(st.deliveries)+i]), skipped.WebhookID, skipped.Reason, skipped.Detail)
	}
}

func urlOf(w *api.Webhook) string { return cmp.Or(orZero(w).URL, "(deleted)") }

func (s *session) printAttempt(indent string, a api.Attempt) {
	const shownResponse = 200
	label := fmt.Sprint("#", a.Number)
	if replay := orZero(a.Replay); replay > 0 {
		label += fmt.Sprint(" of replay ", replay)
	}
	s.out.Printf(indent+"%v  %v  %v  %v", label, a.StartedAt, outcome(a.StatusCode, a.Error), took(a))
	if response := strings.TrimSpace(orZero(a.Response)); response != "" && !a.Succeeded {
		s.out.Printf("  %v", fmt.Sprintf("%.*q", shownResponse, response))
	}
	s.out.Printf("\n")
}

// nextStep says what will happen to a delivery, or which command mends it.
func nextStep(d api.Delivery, w *api.Webhook) string {
	pending := d.Status == api.DeliveryStatusPending
	switch {
	case d.Status == api.DeliveryStatusSucceeded:
		return ""
	case w == nil:
		return "Its webhook was deleted, so it will not be sent."
	case pending && w.Paused:
		return "It waits while the webhook is paused: hookline webhooks resume " + w.ID
	case pending && d.NextAttemptAt != nil && time.Until(time.Time(*d.NextAttemptAt)) > 0:
		return fmt.Sprintf("The next attempt is at %s, in %s.", d.NextAttemptAt, time.Until(time.Time(*d.NextAttemptAt)).Round(time.Second))
	case pending:
		return "An attempt is due or under way. If it stays so: hookline status"
	case !w.Enabled:
		return fmt.Sprintf("To send it again: hookline webhooks enable %s && hookline deliveries replay %s", w.ID, d.ID)
	default:
		return "To send it again: hookline deliveries replay " + d.ID
	}
}
