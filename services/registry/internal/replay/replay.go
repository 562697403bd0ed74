// Package replay sends deliveries that have ended, and messages that were unreadable, once more.
//
// A request only changes the database. The leading registry's [Runner] publishes from there, so no crash
// leaves a replay half done, and it feeds each job to its webhooks no faster than they take it.
package replay

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/history"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

var (
	errPending = problem.New(http.StatusConflict, "delivery_pending", "the delivery is still pending")
	errOff     = problem.New(http.StatusConflict, "webhook_disabled", "the webhook is off; enable it first")
	errGone    = problem.New(http.StatusConflict, "webhook_deleted", "the webhook has been deleted")
)

// Service takes requests for replays.
type Service struct{ pool *pgxpool.Pool }

// New returns a Service.
func New(pool *pgxpool.Pool) *Service { return &Service{pool: pool} }

// Delivery starts the schedule of one delivery again, and returns it as pending.
func (s *Service) Delivery(ctx context.Context, caller access.Caller, id string) (delivery api.Delivery, err error) {
	if err := caller.MayWrite(); err != nil {
		return delivery, err
	}
	err = ledger.Write(ctx, s.pool, func(tx pgx.Tx) error {
		if delivery, err = history.Delivery(ctx, tx, caller, id); err != nil {
			return err
		}
		stamp, webhookID, _ := wire.ParseDeliveryID(id)
		webhook, err := query.New(tx).GetWebhook(ctx, webhookID)
		switch {
		case err != nil:
			return database.Found(err, "delivery", id)
		case webhook.Deleted:
			return errGone
		case delivery.Status == api.DeliveryStatusPending:
			return errPending
		case !webhook.Enabled:
			return errOff
		}
		if err := restart(ctx, tx, []ledger.Key{{Stamp: stamp, Webhook: webhookID}}); err != nil {
			return err
		}
		if delivery, err = history.Delivery(ctx, tx, caller, id); err != nil {
			return err
		}
		entry := audit.Entry{Action: "delivery.replayed", Target: delivery.ID, Tenant: delivery.Tenant}
		if err := audit.Record(ctx, tx, caller, entry); err != nil {
			return err
		}
		return idempotency.Record(ctx, tx, http.StatusAccepted, delivery)
	})
	return delivery, err
}

// restart makes deliveries pending, and queues them to be published.
func restart(ctx context.Context, tx pgx.Tx, keys []ledger.Key) error {
	if err := ledger.Restart(ctx, tx, keys); err != nil {
		return err
	}
	// With the version of now, only a later cancellation applies to them.
	_, err := tx.Exec(ctx, `INSERT INTO replayed_deliveries (webhook_id, stamp, webhook_version)
		SELECT k.webhook_id, k.stamp, w.version FROM `+ledger.Keyed+` JOIN webhooks w ON w.id = k.webhook_id
		ON CONFLICT (webhook_id, stamp) DO UPDATE SET webhook_version = excluded.webhook_version, published = false, settled_at = NULL`,
		ledger.Args(keys)...)
	if err != nil {
		return fmt.Errorf("queue replayed deliveries: %w", err)
	}
	return nil
}

// Webhook starts a job that replays a range of one webhook's deliveries.
func (s *Service) Webhook(ctx context.Context, caller access.Caller, id string, request api.WebhookReplay) (api.Replay, error) {
	if err := caller.MayWrite(); err != nil {
		return api.Replay{}, err
	}
	webhook, err := webhooks.Find(ctx, s.pool, caller, id)
	if err != nil {
		return api.Replay{}, err
	}
	filter, err := ledger.ParseFilter(caller, api.DeliveryFilter{
		Since: &request.Since, Until: request.Until, Status: new(api.Value(request.Status, api.DeliveryStatusDead)),
	})
	switch {
	case err != nil:
		return api.Replay{}, err
	case request.Since == api.Time{}:
		return api.Replay{}, problem.Invalid("since", "is required")
	case filter.Last < filter.First:
		return api.Replay{}, problem.Invalid("until", "must be after since")
	case filter.Status == api.DeliveryStatusPending:
		return api.Replay{}, problem.Invalid("status", "pending deliveries are on their way already")
	case !webhook.Enabled:
		return api.Replay{}, errOff
	}
	filter.Webhook = uuid.NullUUID{UUID: webhook.ID, Valid: true}
	return s.start(ctx, caller, filter, "webhook "+webhook.ID.String(), func(tx pgx.Tx) (ledger.Selection, error) {
		return ledger.Deliveries(ctx, tx, filter, ledger.Window{})
	})
}

// DeadLetters starts a job that replays the dead letters that match.
func (s *Service) DeadLetters(ctx context.Context, caller access.Caller, given api.DeadLetterFilter) (api.Replay, error) {
	if err := caller.MayAdminister(); err != nil {
		return api.Replay{}, err
	}
	filter, err := ledger.ParseDeadLetterFilter(caller, given)
	if err != nil {
		return api.Replay{}, err
	}
	return s.start(ctx, caller, filter.Filter, "dead letters", func(tx pgx.Tx) (ledger.Selection, error) {
		return filter.Select(ctx, tx, ledger.Window{})
	})
}
