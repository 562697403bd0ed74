package notices

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

const (
	// A webhook must fail for grace to be announced, and is announced as failing once in quietFor.
	grace    = time.Second
	quietFor = 5 * time.Minute
)

// announceHealth queues a notice for webhooks whose health is not what was last said of it.
// A failure to deliver a notice is not announced, since that would feed itself.
func announceHealth(ctx context.Context, tx pgx.Tx, now time.Time) error {
	changes, err := ledger.Collect[struct {
		subject
		Failing bool
		Since   time.Time
		Failure ledger.StoredAttempt
	}](ctx, tx, `
		WITH due AS (
			SELECT h.webhook_id, w.tenant, w.test_mode
			FROM webhook_health h, LATERAL (SELECT tenant, test_mode FROM webhooks WHERE id = h.webhook_id AND NOT deleted LIMIT 1) w
			WHERE failing <> announced_failing AND (NOT failing OR since <= $2 AND announced_at <= $3
				AND NOT coalesce((SELECT starts_with(type, $4) FROM event_at(failed_stamp)), true))
			ORDER BY since LIMIT $5
		)
		UPDATE webhook_health h SET announced_failing = failing, announced_at = CASE WHEN failing THEN $1 ELSE announced_at END
		FROM due WHERE h.webhook_id = due.webhook_id RETURNING h.webhook_id, tenant, test_mode, failing, since, failure`,
		now, now.Add(-grace), now.Add(-quietFor), event.ReservedPrefix, perPass)
	if err != nil {
		return fmt.Errorf("find changes of health: %w", err)
	}
	notices := make([]*wire.Notice, len(changes))
	for i, c := range changes {
		if c.Failing {
			notices[i] = c.notice(Failing, c.Since, c.Failure.Message.GetError())
		} else {
			notices[i] = c.notice(Recovered, c.Since, "")
		}
	}
	return enqueue(ctx, tx, notices...)
}

// disable turns off the webhooks whose settings ask for it. Only failures since a webhook
// was last changed count, or one that is mended and enabled would go off again at once.
func (n *Notifier) disable(ctx context.Context, now time.Time) error {
	type candidate struct {
		subject
		Gone  bool
		After time.Duration
	}
	var due []candidate
	err := ledger.Read(ctx, n.Pool, func(tx pgx.Tx) (err error) {
		due, err = ledger.Collect[candidate](ctx, tx, `
			SELECT h.webhook_id, w.tenant, w.test_mode, w.gone, w.disable_after FROM webhook_health h, LATERAL (
				SELECT *, coalesce(disable_on_gone AND h.gone_at > updated_at, false) AS gone FROM webhooks WHERE id = h.webhook_id LIMIT 1
			) w
			WHERE h.failing AND w.enabled AND (w.gone OR w.disable_after > '0' AND NOT w.paused AND h.failed_at > w.updated_at
				AND greatest(h.since, w.updated_at) + w.disable_after <= $1) LIMIT $2`, now, perPass)
		return err
	})
	if err != nil {
		return fmt.Errorf("find webhooks to disable: %w", err)
	}
	for _, c := range due {
		reason := "it answered 410 Gone"
		if !c.Gone {
			reason = "it has been failing for " + api.Duration(c.After).String()
		}
		err := n.Webhooks.Disable(ctx, c.Webhook, reason, func(tx pgx.Tx) error { return enqueue(ctx, tx, c.notice(Disabled, now, reason)) })
		if err != nil {
			return err
		}
	}
	return nil
}
