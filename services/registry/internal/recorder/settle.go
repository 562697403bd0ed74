package recorder

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// unattempted is a row of that table.
type unattempted struct {
	stamp      int64
	recordedAt time.Time
	testMode   bool
	tenant     string
	eventType  string
	webhooks   []pgtype.UUID
}

// strike removes a webhook, and reports whether it was there.
func (u *unattempted) strike(webhook pgtype.UUID) bool {
	if u == nil {
		return false
	}
	i := slices.Index(u.webhooks, webhook)
	if i >= 0 {
		u.webhooks = slices.Delete(u.webhooks, i, i+1)
	}
	return i >= 0
}

// settle files the deliveries of new events, and those with new outcomes, where they now belong.
// A delivery whose first outcome is a success needs no more than that outcome's row.
// All others, with those in irregular, take the slow way that is right for any of them.
func settle(ctx context.Context, tx pgx.Tx, fresh []*arrival, outcomes []outcome, irregular []ledger.Key) error {
	open, now := make(map[int64]*unattempted, len(fresh)), time.Now()
	for _, a := range fresh {
		open[a.GetStamp()] = &unattempted{a.GetStamp(), now, a.GetTestMode(), a.GetTenant(), a.GetType(), slices.Clone(a.webhooks)}
	}
	if err := takeUnattempted(ctx, tx, outcomes, open); err != nil {
		return err
	}

	slow := map[ledger.Key]bool{}
	for _, key := range irregular {
		slow[key] = true
	}
	for _, o := range outcomes {
		if first := open[o.GetStamp()].strike(o.webhook); !first || o.GetState() != wire.State_STATE_SUCCEEDED {
			slow[ledger.Key{Stamp: o.GetStamp(), Webhook: o.webhook.Bytes}] = true
		}
	}

	maps.DeleteFunc(open, func(_ int64, u *unattempted) bool { return len(u.webhooks) == 0 })
	left := slices.SortedFunc(maps.Values(open), func(a, b *unattempted) int { return cmp.Compare(a.stamp, b.stamp) })
	err := copyRows(ctx, tx, "unattempted", "stamp recorded_at test_mode tenant type webhooks", left,
		func(row []any, u *unattempted) []any {
			return append(row, u.stamp, u.recordedAt, u.testMode, u.tenant, u.eventType, u.webhooks)
		})
	if err != nil {
		return err
	}
	return ledger.Reconcile(ctx, tx, slices.Collect(maps.Keys(slow)))
}

// takeUnattempted moves the rows that the outcomes may concern out of the table, into open.
func takeUnattempted(ctx context.Context, tx pgx.Tx, outcomes []outcome, open map[int64]*unattempted) error {
	var stamps []int64
	for _, o := range outcomes {
		if open[o.GetStamp()] == nil {
			stamps = append(stamps, o.GetStamp())
		}
	}
	if len(stamps) == 0 {
		return nil
	}
	slices.Sort(stamps)
	rows, _ := tx.Query(ctx, `DELETE FROM unattempted WHERE stamp = ANY((SELECT $1::bigint[])::bigint[])
		RETURNING stamp, recorded_at, test_mode, tenant, type, webhooks`, slices.Compact(stamps))
	var u unattempted
	_, err := pgx.ForEachRow(rows, []any{&u.stamp, &u.recordedAt, &u.testMode, &u.tenant, &u.eventType, &u.webhooks}, func() error {
		open[u.stamp] = new(u)
		u.webhooks = nil
		return nil
	})
	if err != nil {
		return fmt.Errorf("take unattempted deliveries: %w", err)
	}
	return nil
}
