package history

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/rule"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// explain judges an event again, by the rules that were in force, for each webhook that has none of its deliveries.
func explain(ctx context.Context, tx pgx.Tx, e *wire.Event, deliveries []ledger.Key) ([]api.Skipped, error) {
	// A webhook that is deleted now is of interest only if it was there for the event. The order is that of a trial.
	rows, err := ledger.Collect[struct {
		ID   uuid.UUID
		Rule ledger.StoredRule
	}](ctx, tx, `
		SELECT w.id, CASE WHEN NOT r.deleted THEN r.rule END FROM webhooks w LEFT JOIN rule_at(w.tenant, w.id, $3) r ON true
		WHERE w.tenant = $1 AND w.test_mode = $2 AND NOT (w.deleted AND coalesce(r.deleted, true))
		ORDER BY w.id`, e.GetTenant(), e.GetTestMode(), e.GetStamp())
	if err != nil {
		return nil, fmt.Errorf("read the rules of an event's time: %w", err)
	}
	matched := map[uuid.UUID]bool{}
	for _, key := range deliveries {
		matched[key.Webhook] = true
	}
	skipped, trial := []api.Skipped{}, &rule.Trial{Event: e}
	for _, row := range rows {
		// Those that matched are judged too, since their filters took from the event's budget.
		if reason, detail := judge(trial, row.Rule.Message); reason != "" && !matched[row.ID] {
			skipped = append(skipped, api.Skipped{WebhookID: row.ID.String(), Reason: reason, Detail: detail})
		}
	}
	return skipped, nil
}

// judge gives no reason if the rule matches, as it does while the last of an event's deliveries are being recorded.
func judge(trial *rule.Trial, r *wire.Rule) (reason api.SkipReason, detail string) {
	if r == nil {
		return api.SkipReasonCreatedLater, "the webhook was created after the event was accepted"
	}
	verdict, failure := trial.Judge(&rule.Rule{Rule: r})
	switch verdict {
	case rule.Off:
		detail = "the webhook was off when the event was accepted"
	case rule.OtherType:
		detail = "the webhook wanted only " + strings.Join(r.GetEventTypes(), ", ")
	case rule.OtherScope:
		detail = "the event has none of the webhook's scopes: " + strings.Join(r.GetScopes(), ", ")
	default:
		detail = "the event does not pass the webhook's filter: " + r.GetFilter()
	}
	if failure != nil {
		detail = fmt.Sprintf("the webhook's filter failed on the event (%v): %s", failure, r.GetFilter())
	}
	return api.SkipReason(verdict), detail
}
