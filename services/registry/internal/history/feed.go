package history

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
)

// feedStride bounds the attempts that one call looks through for those that match.
const feedStride = 50_000

type feedCursor struct {
	Place int64 `json:"p,string"`
}

type feedRow struct {
	Place int64
	deliveryHead
	attemptRow
}

// FollowAttempts returns the attempts that were recorded after a cursor, or only a cursor for now.
func (s *Service) FollowAttempts(ctx context.Context, caller access.Caller, params api.FollowAttemptsParams) (api.AttemptFeed, error) {
	if err := caller.MayRead(); err != nil {
		return api.AttemptFeed{}, err
	}
	filter, err := ledger.ParseFilter(caller, api.DeliveryFilter{WebhookID: params.WebhookID})
	if err != nil {
		return api.AttemptFeed{}, err
	}
	return read(ctx, s, func(tx pgx.Tx) (api.AttemptFeed, error) {
		var head feedCursor
		if err := tx.QueryRow(ctx, `SELECT place FROM history_position`).Scan(&head.Place); err != nil {
			return api.AttemptFeed{}, fmt.Errorf("read history's position: %w", err)
		}
		page, err := paging.Parse(params.Limit, params.Cursor, head)
		if err != nil {
			return api.AttemptFeed{}, err
		}
		from := min(page.From.Place, head.Place)
		end := min(from+feedStride, head.Place)
		rows, err := ledger.Collect[feedRow](ctx, tx, `
			SELECT o.place, o.stamp, o.webhook_id, v.id::text, o.tenant, o.test_mode, v.type, o.state::text,
				o.next_attempt_micros, o.run, o.details
			FROM (
				SELECT * FROM outcomes e WHERE place > $1 AND place <= $2 AND coalesce(webhook_id = $5, true) AND `+visible+`
				ORDER BY place OFFSET 0
			) o, event_at(o.stamp) v ORDER BY o.place LIMIT $6`,
			from, end, caller.Tenant, caller.TestMode, filter.Webhook, page.Limit)
		if err != nil {
			return api.AttemptFeed{}, fmt.Errorf("read attempts: %w", err)
		}
		if len(rows) == page.Limit {
			end = rows[len(rows)-1].Place
		}
		return api.AttemptFeed{Data: convert(rows, feedRow.notice), NextCursor: paging.Cursor(feedCursor{end})}, nil
	})
}

func (r feedRow) notice() api.AttemptNotice {
	return api.AttemptNotice{
		DeliveryID: r.id(), Tenant: r.Tenant, TestMode: r.TestMode, EventID: r.EventID, Type: r.Type,
		WebhookID: r.Webhook.String(), Status: r.Status, NextAttemptAt: r.nextAttemptAt(), Attempt: r.show(r.EventID),
	}
}
