package relay

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/traceparent"
)

const (
	passBytes   = 2 << 20
	passTimeout = 10 * time.Second
)

// takeTurn lets one relay at a time work, which keeps the order. The server takes the turn back from one that hangs.
const takeTurn = `
SELECT pg_try_advisory_xact_lock(hashtext('hookline_outbox'), 'hookline_outbox'::regclass::oid::integer),
	set_config('idle_in_transaction_session_timeout', '15s', true), set_config('timezone', 'UTC', true)`

// readRows keeps no cursor, so a row that commits after those behind it is still found. PostgreSQL writes the body,
// in which it leaves json as it is: whatever a row holds is then judged as an event, and cannot fail the query.
const readRows = `
SELECT position, tenant, test_mode, type, id::text, coalesce(traceparent, ''),
	CASE WHEN size <= $3 THEN json_build_object(
		'id', id, 'createdAt', created_at, 'scopes', scopes, 'orderingKey', ordering_key, 'data', data,
		'user', CASE WHEN coalesce(user_email, user_name) IS NOT NULL THEN json_build_object('email', user_email, 'name', user_name) END
	)::text END
FROM (
	SELECT *, sum(size) OVER (ORDER BY position) - size AS before
	FROM hookline_outbox WHERE error IS NULL ORDER BY position LIMIT $1
) unsent
WHERE before < $2 ORDER BY position`

type outbox struct {
	log      *slog.Logger
	pool     *pgxpool.Pool
	producer *bus.Producer
	rows     metric.Int64Counter
}

type row struct {
	Position    int64
	Tenant      string
	TestMode    bool
	Type        string
	ID          string
	Traceparent string
	// Body is nil if the data is too large.
	Body []byte
}

// empty makes passes until one finds nothing to do.
func (o *outbox) empty(ctx context.Context) error {
	for ctx.Err() == nil {
		if found, err := o.pass(ctx); err != nil || !found {
			return err
		}
	}
	return nil
}

// pass publishes the oldest rows and then deletes them. After a crash in between they are published
// again, and the broker knows them by their ids.
func (o *outbox) pass(ctx context.Context) (found bool, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), passTimeout)
	defer cancel()
	if err := o.producer.Check(ctx); err != nil {
		return false, fmt.Errorf("NATS: %w", err)
	}
	// Each statement must see what the relay before committed, whatever the database's default is.
	err = pgx.BeginTxFunc(ctx, o.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		var turn bool
		if err := tx.QueryRow(ctx, takeTurn).Scan(&turn, nil, nil); err != nil || !turn {
			return err
		}
		result, _ := tx.Query(ctx, readRows, bus.MaxAtomic, passBytes, event.MaxBytes) // CollectRows returns its error.
		rows, err := pgx.CollectRows(result, pgx.RowToStructByPos[row])
		if found = len(rows) > 0; err != nil || !found {
			return err
		}
		return o.relay(ctx, tx, rows)
	})
	return found, err
}

func (o *outbox) relay(ctx context.Context, tx pgx.Tx, rows []row) error {
	var (
		msgs      []*nats.Msg
		positions []int64
		invalid   = map[int64]error{}
	)
	for _, r := range rows {
		msg, err := r.message(ctx)
		if err != nil {
			invalid[r.Position] = err
			continue
		}
		msgs, positions = append(msgs, msg), append(positions, r.Position)
	}
	if err := o.producer.Publish(ctx, msgs); err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	var writes pgx.Batch
	writes.Queue(`DELETE FROM hookline_outbox WHERE position = ANY ($1)`, positions)
	for position, reason := range invalid {
		writes.Queue(`UPDATE hookline_outbox SET error = $2 WHERE position = $1`, position, reason.Error())
		o.log.WarnContext(ctx, "a row of the outbox is no valid event, and is set aside", "position", position, "reason", reason)
	}
	if err := tx.SendBatch(ctx, &writes).Close(); err != nil {
		return err
	}
	o.count(ctx, len(msgs), len(invalid))
	return nil
}

func (o *outbox) count(ctx context.Context, published, invalid int) {
	o.rows.Add(ctx, int64(published), metric.WithAttributes(attribute.String("outcome", "published")))
	o.rows.Add(ctx, int64(invalid), metric.WithAttributes(attribute.String("outcome", "invalid")))
}

// message fails if the row is no valid event.
func (r row) message(ctx context.Context) (*nats.Msg, error) {
	if r.Body == nil {
		return nil, event.ErrTooLarge
	}
	// A dot in the tenant would shift the subject's tokens.
	if err := event.CheckTenant("tenant", r.Tenant); err != nil {
		return nil, err
	}
	audience := r.Tenant + "." + event.Mode(r.TestMode) + "."
	msg := &nats.Msg{Subject: bus.EventsPrefix + audience + r.Type, Data: r.Body, Header: nats.Header{}}
	msg.Header.Set(jetstream.MsgIDHeader, audience+r.ID)
	if parent := traceparent.Of(traceparent.Resume(ctx, r.Traceparent)); parent != "" {
		msg.Header.Set(traceparent.Header, parent)
	}
	_, err := event.FromNATS(msg.Subject, nil, msg.Data)
	return msg, err
}
