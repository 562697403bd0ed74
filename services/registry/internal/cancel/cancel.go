// Package cancel ends pending deliveries at a caller's request. Their copies are out of reach in the
// broker's queues, so each webhook carries the cancellation until a dispatcher has met them all.
package cancel

import (
	"context"
	"fmt"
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
	for _, span := range spans {
		if err := s.stop(ctx, caller, filter.For(span.Webhook, span.First, span.Last), span.Count); err != nil {
			return api.Cancelled{}, err
		}
		result.Cancelled += int(span.Count)
	}
	for _, span := range spans {
		if err := s.mark(ctx, filter.For(span.Webhook, span.First, span.Last)); err != nil {
			return api.Cancelled{}, err
		}
	}
	return result, nil
}

// stop tells the dispatchers. If the request ends before the deliveries are marked, their outcomes do that.
func (s *Service) stop(ctx context.Context, caller access.Caller, f ledger.Filter, count int64) error {
	cancellation := &wire.Cancellation{FirstStamp: f.First, LastStamp: f.Last, EventType: f.Type}
	if f.EventID.Valid {
		cancellation.EventId = f.EventID.UUID.String()
	}
	err := s.Webhooks.Cancel(ctx, caller, f.Webhook.UUID, cancellation, func(tx pgx.Tx, version int64) error {
		_, err := tx.Exec(ctx, `INSERT INTO cancellations (webhook_id, version, filter, first_stamp) VALUES ($1, $2, $3, $4)`,
			f.Webhook.UUID, version, f, f.First)
		if err != nil {
			return fmt.Errorf("store a cancellation: %w", err)
		}
		return audit.Record(ctx, tx, caller, audit.Entry{
			Action: "deliveries.cancelled", Target: f.Webhook.UUID.String(), Tenant: f.Tenant,
			Detail: strconv.FormatInt(count, 10) + " deliveries",
		})
	})
	return webhooks.UnlessGone(err)
}

func (s *Service) mark(ctx context.Context, f ledger.Filter) error {
	return ledger.Drain(ctx, s.Pool, func(ctx context.Context, tx pgx.Tx) (more bool, err error) {
		keys, err := ledger.FindPending(ctx, tx, f, ledger.Chunk)
		if err != nil || len(keys) == 0 {
			return false, err
		}
		f.First = keys[len(keys)-1].Stamp + 1
		return len(keys) == ledger.Chunk, ledger.Cancel(ctx, tx, keys)
	})
}
