// Package outbox enqueues events in the producer's own PostgreSQL transaction, so that they are
// delivered if and only if it commits. The command `hookline relay` publishes them.
package outbox

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"go.opentelemetry.io/otel/propagation"

	"github.com/hookline-dev/hookline/pkg/sdk"
)

// Schema creates the table unless it exists. Run it with the application's migrations.
//
//go:embed schema.sql
var Schema string

const insert = `
INSERT INTO hookline_outbox (tenant, test_mode, type, data, id, created_at, scopes, user_email, user_name, ordering_key, traceparent)
VALUES ($1, $2, $3, $4, $5, coalesce($6, now()), $7, nullif($8, ''), nullif($9, ''), nullif($10, ''), nullif($11, ''))`

// Enqueue adds an event to a transaction, and returns its id. The trace in ctx runs on through every attempt to deliver it.
// An event that fails with [sdk.ErrInvalid] leaves the transaction as it was.
//
// Events are accepted in the order enqueued, among those that have been committed. Where two transactions' events
// must keep their order, enqueue after taking the lock that orders the transactions, as an UPDATE of their row does.
func Enqueue(ctx context.Context, tx pgx.Tx, e sdk.Event) (id string, err error) {
	m, err := e.Encode()
	if err != nil {
		return "", fmt.Errorf("enqueue an event: %w", err)
	}
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	createdAt := pgtype.Timestamptz{Time: e.CreatedAt, Valid: !e.CreatedAt.IsZero()}
	_, err = tx.Exec(ctx, insert, e.Tenant, e.Mode == sdk.Test, e.Type, string(m.Data), m.EventID,
		createdAt, e.Scopes, e.User.Email, e.User.Name, e.OrderingKey, trace.Get("traceparent"))
	if err != nil {
		return "", fmt.Errorf("enqueue an event: %w", err)
	}
	return m.EventID, nil
}
