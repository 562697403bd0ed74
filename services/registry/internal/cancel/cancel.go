// Package cancel ends pending deliveries at a caller's request. Their copies are out of reach in the
// broker's queues, so each webhook carries the cancellation until a dispatcher has met them all.
package cancel

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

// Service is safe for concurrent use.
type Service struct {
	Pool     *pgxpool.Pool
	Webhooks *webhooks.Service
}

// Deliveries cancels the pending deliveries that match, of those that history has.
func (s *Service) Deliveries(ctx context.Context, caller access.Caller, given api.DeliveryFilter) (api.Cancelled, error) {
	if err := caller.MayWrite(); err != nil {
		return api.Cancelled{}, err
	}
	filter, err := ledger.ParseFilter(caller, given)
	if err != nil {
		return api.Cancelled{}, err
	}
	if filter.Status != "" && filter.Status != api.DeliveryStatusPending {
		return api.Cancelled{}, problem.Invalid("status", "only pending deliveries can be cancelled")
	}
	filter.Status = api.DeliveryStatusPending

	var spans []ledger.Span
	err = ledger.Read(ctx, s.Pool, func(tx pgx.Tx) error {
		selection, err := ledger.Deliveries(ctx, tx, filter, ledger.Window{})
		if err == nil {
			spans, err = selection.Spans(ctx, tx)
		}
		return err
	})
	if err != nil {
		return api.Cancelled{}, err
	}
	// All sending stops first, since marking a long backlog takes a while.
	var result api.Cancelled
	versions := make([]int64, len(spans))
	for i, span := range spans {
		if versions[i], err = s.stop(ctx, caller, filter, span); err != nil {
			return api.Cancelled{}, err
		}
		result.Cancelled += int(span.Count)
	}
	for i, span := range spans {
		if err := s.mark(ctx, filter.For(span.Webhook, span.First, span.Last), versions[i]); err != nil {
			return api.Cancelled{}, err
		}
	}
	return result, nil
}

// stop tells the dispatchers, and returns the cancellation's version.
// If the request ends before the deliveries are marked, their outcomes do that.
func (s *Service) stop(ctx context.Context, caller access.Caller, asked ledger.Filter, span ledger.Span) (int64, error) {
	f := asked.For(span.Webhook, span.First, span.Last)
	version := int64(math.MaxInt64) // If the webhook is gone, no replay outlives that.
	err := s.Webhooks.Cancel(ctx, caller, span.Webhook, cancellationOf(f), cancellationOf(asked), func(tx pgx.Tx, given int64) error {
		version = given
		_, err := tx.Exec(ctx, `INSERT INTO cancellations (webhook_id, version, filter, first_stamp) VALUES ($1, $2, $3, $4)`,
			span.Webhook, version, f, f.First)
		if err != nil {
			return fmt.Errorf("store a cancellation: %w", err)
		}
		return audit.Record(ctx, tx, caller, audit.Entry{
			Action: "deliveries.cancelled", Target: span.Webhook.String(), Tenant: f.Tenant,
			Detail: strconv.FormatInt(span.Count, 10) + " deliveries",
		})
	})
	return version, webhooks.UnlessGone(err)
}

func cancellationOf(f ledger.Filter) *wire.Cancellation {
	c := &wire.Cancellation{FirstStamp: f.First, LastStamp: f.Last, EventType: f.Type}
	if f.EventID.Valid {
		c.EventId = f.EventID.UUID.String()
	}
	return c
}

// mark ends the deliveries in history, but for two kinds of replay. One made since the cancellation is not subject to it.
// One not yet published is left to a dispatcher, without whose report the cancellation could never be forgotten.
func (s *Service) mark(ctx context.Context, f ledger.Filter, version int64) error {
	return ledger.Drain(ctx, s.Pool, func(ctx context.Context, tx pgx.Tx) (more bool, err error) {
		keys, err := ledger.FindPending(ctx, tx, f, ledger.Chunk)
		if err != nil || len(keys) == 0 {
			return false, err
		}
		f.First = keys[len(keys)-1].Stamp + 1
		ended, err := ledger.Collect[ledger.Key](ctx, tx, `SELECT k.stamp, k.webhook_id FROM `+ledger.Keyed+`
			WHERE (SELECT published AND webhook_version < $3 FROM replayed_deliveries
				WHERE webhook_id = k.webhook_id AND stamp = k.stamp) IS NOT false`, ledger.Args(keys, version)...)
		if err != nil {
			return false, fmt.Errorf("look for replays among cancelled deliveries: %w", err)
		}
		return len(keys) == ledger.Chunk, ledger.Cancel(ctx, tx, ended)
	})
}
