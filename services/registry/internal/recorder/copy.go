package recorder

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

func copyEvents(ctx context.Context, tx pgx.Tx, events []*arrival) error {
	return copyRows(ctx, tx, "events", "stamp id test_mode matched tenant type webhooks details data", events,
		func(row []any, a *arrival) []any {
			data := a.GetData()
			if data == nil {
				data = []byte{}
			}
			return append(row, a.GetStamp(), a.id, a.GetTestMode(), len(a.webhooks) > 0, a.GetTenant(), a.GetType(), a.webhooks,
				ledger.EventDetails(a.Event), data)
		})
}

func copyOutcomes(ctx context.Context, tx pgx.Tx, outcomes []outcome, firstPlace int64) error {
	next := firstPlace
	return copyRows(ctx, tx, "outcomes",
		"stamp place next_attempt_micros run attempt state webhook_id succeeded test_mode tenant details", outcomes,
		func(row []any, o outcome) []any {
			var place, nextAttempt, details any
			if attempt := o.GetAttempt(); attempt != nil {
				place, details = next, ledger.Encode(attempt)
				next++
			}
			if o.GetNextAttemptMicros() != 0 {
				nextAttempt = o.GetNextAttemptMicros()
			}
			return append(row, o.GetStamp(), place, nextAttempt, o.GetRun(), o.GetAttempt().GetNumber(),
				string(statuses[o.GetState()]), o.webhook, o.GetState() == wire.State_STATE_SUCCEEDED,
				o.GetTestMode(), o.GetTenant(), details)
		})
}

// copyRows loads items into some columns of a table. The function appends an item's values to row.
func copyRows[T any](ctx context.Context, tx pgx.Tx, table, columns string, items []T, values func(row []any, item T) []any) error {
	if len(items) == 0 {
		return nil
	}
	var row []any
	_, err := tx.CopyFrom(ctx, pgx.Identifier{table}, strings.Fields(columns), pgx.CopyFromSlice(len(items), func(i int) ([]any, error) {
		row = values(row[:0], items[i])
		return row, nil
	}))
	if err != nil {
		return fmt.Errorf("store %s: %w", table, err)
	}
	return nil
}
