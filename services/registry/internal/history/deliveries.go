package history

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// ListDeliveries returns deliveries in the order in which their events were accepted.
func (s *Service) ListDeliveries(ctx context.Context, caller access.Caller, params api.ListDeliveriesParams) (api.DeliveryList, error) {
	if err := caller.MayRead(); err != nil {
		return api.DeliveryList{}, err
	}
	filter, err := ledger.ParseFilter(caller, api.DeliveryFilter{
		WebhookID: params.WebhookID, EventID: params.EventID, Status: params.Status, Type: params.Type,
		Since: (*api.Time)(params.Since), Until: (*api.Time)(params.Until),
	})
	if err != nil {
		return api.DeliveryList{}, err
	}
	page, err := parsePage(params.Limit, params.Cursor, params.Order)
	if err != nil {
		return api.DeliveryList{}, err
	}
	return read(ctx, s, func(tx pgx.Tx) (api.DeliveryList, error) {
		selection, err := ledger.Deliveries(ctx, tx, filter, page.window)
		if err != nil {
			return api.DeliveryList{}, err
		}
		keys, next, err := page.keys(ctx, tx, selection)
		if err != nil {
			return api.DeliveryList{}, err
		}
		rows, err := loadDeliveries(ctx, tx, caller, keys...)
		return api.DeliveryList{Data: convert(rows, deliveryRow.show), NextCursor: next}, err
	})
}

// GetDelivery returns a delivery with its attempts.
func (s *Service) GetDelivery(ctx context.Context, caller access.Caller, id string) (api.Delivery, error) {
	if err := caller.MayRead(); err != nil {
		return api.Delivery{}, err
	}
	return read(ctx, s, func(tx pgx.Tx) (api.Delivery, error) { return Delivery(ctx, tx, caller, id) })
}

// Delivery is [Service.GetDelivery] in a transaction, for a caller that is known to be allowed to read.
func Delivery(ctx context.Context, tx pgx.Tx, caller access.Caller, id string) (api.Delivery, error) {
	stamp, webhook, ok := wire.ParseDeliveryID(id)
	if !ok {
		return api.Delivery{}, problem.NotFound("delivery", id)
	}
	rows, err := loadDeliveries(ctx, tx, caller, ledger.Key{Stamp: stamp, Webhook: webhook})
	if err != nil {
		return api.Delivery{}, err
	}
	if len(rows) == 0 {
		return api.Delivery{}, problem.NotFound("delivery", id)
	}
	// The same attempt may have been reported twice. Two with one number, from before and after a crash, were both made.
	attempts, err := ledger.Collect[attemptRow](ctx, tx, `SELECT run, details FROM outcomes_of($1, $2) WHERE attempt > 0
		GROUP BY run, attempt, details ORDER BY run, attempt, min(place)`, stamp, webhook)
	if err != nil {
		return api.Delivery{}, fmt.Errorf("read attempts: %w", err)
	}
	delivery := rows[0].show()
	delivery.Attempts = new(convert(attempts, func(a attemptRow) api.Attempt { return a.show(delivery.EventID) }))
	return delivery, nil
}

type attemptRow struct {
	Run     int
	Details ledger.StoredAttempt
}

func (r attemptRow) show(eventID string) api.Attempt {
	attempt := ShowAttempt(r.Details.Message, eventID)
	attempt.Replay = api.Optional(r.Run)
	return attempt
}

// deliveryHead is what names a delivery and says where it stands.
type deliveryHead struct {
	Stamp             int64
	Webhook           uuid.UUID
	EventID           string
	Tenant            string
	TestMode          bool
	Type              string
	Status            api.DeliveryStatus
	NextAttemptMicros *int64
}

func (h deliveryHead) id() string { return wire.DeliveryID(h.Stamp, h.Webhook.String()) }

func (h deliveryHead) nextAttemptAt() *api.Time {
	if h.NextAttemptMicros == nil || h.Status != api.DeliveryStatusPending {
		return nil
	}
	return new(api.Time(time.UnixMicro(*h.NextAttemptMicros)))
}

type deliveryRow struct {
	deliveryHead
	AttemptCount int
	// Last is the run's last attempt, or the cause of its loss.
	Last ledger.StoredAttempt
}

// loadDeliveries returns those of the deliveries that exist for a caller, in order.
func loadDeliveries(ctx context.Context, tx pgx.Tx, caller access.Caller, keys ...ledger.Key) ([]deliveryRow, error) {
	rows, err := ledger.Collect[deliveryRow](ctx, tx, `
		SELECT k.stamp, k.webhook_id, e.id::text, e.tenant, e.test_mode, e.type, coalesce(o.state, 'pending')::text,
			o.next_attempt_micros, coalesce(nullif(o.attempt, 0), before.attempt, 0), 
			CASE WHEN o.attempt > 0 OR o.state = 'dead' THEN o.details ELSE before.details END
		FROM `+ledger.Keyed+` CROSS JOIN event_at(k.stamp) e
		LEFT JOIN deciding_outcome(k.stamp, k.webhook_id) o ON true
		LEFT JOIN LATERAL (
			SELECT attempt, details FROM outcomes_of(k.stamp, k.webhook_id) WHERE o.attempt = 0 AND run = o.run ORDER BY attempt DESC LIMIT 1
		) before ON true
		WHERE k.webhook_id = ANY(e.webhooks) AND `+visible+` ORDER BY k.n`, seenBy(caller, keys...)...)
	if err != nil {
		return nil, fmt.Errorf("read deliveries: %w", err)
	}
	return rows, nil
}

func (r deliveryRow) show() api.Delivery {
	return api.Delivery{
		ID: r.id(), Tenant: r.Tenant, TestMode: r.TestMode, EventID: r.EventID, Type: r.Type, WebhookID: r.Webhook.String(),
		Status: r.Status, AcceptedAt: api.Time(wire.StampTime(r.Stamp)), AttemptCount: r.AttemptCount,
		LastStatusCode: api.Optional(int(r.Last.Message.GetStatusCode())), LastError: showError(r.Last.Message),
		NextAttemptAt: r.nextAttemptAt(),
	}
}
