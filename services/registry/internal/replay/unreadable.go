package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// messagesPerPass keeps a job to a part of what the broker can sync.
const messagesPerPass = 50

// republish publishes the next unreadable messages of one job again.
func (r *Runner) republish(ctx context.Context) (progress bool, err error) {
	var parts []part
	var keys []ledger.Key
	err = ledger.Read(ctx, r.Pool, func(tx pgx.Tx) error {
		parts, err = ledger.Collect[part](ctx, tx,
			`SELECT `+partColumns+` FROM replay_parts p WHERE webhook_id = $1 ORDER BY visited_at LIMIT 1`, uuid.Nil)
		if err != nil || len(parts) == 0 {
			return err
		}
		filter := parts[0].Filter.For(uuid.Nil, parts[0].First, parts[0].Last)
		keys, err = ledger.Unreadable(filter, ledger.Window{Ascending: true, Limit: messagesPerPass}).Keys(ctx, tx)
		return err
	})
	if err != nil || len(parts) == 0 {
		return false, err
	}
	var sent []int64
	for _, key := range keys {
		ok, err := r.republishOne(ctx, key.Stamp)
		if errors.Is(err, bus.ErrFull) {
			return false, nil // The job waits for room, as producers do.
		}
		if err != nil {
			return false, err
		}
		if ok {
			sent = append(sent, key.Stamp)
		}
	}
	return true, ledger.Write(ctx, r.Pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `DELETE FROM unreadable_messages WHERE stamp = ANY($1)`, sent); err != nil {
			return fmt.Errorf("remove replayed messages: %w", err)
		}
		return parts[0].record(ctx, tx, keys, len(sent), len(keys) < messagesPerPass)
	})
}

// republishOne leaves alone a message that would only become a dead letter again.
func (r *Runner) republishOne(ctx context.Context, stamp int64) (sent bool, err error) {
	var stored ledger.StoredUnreadable
	var body []byte
	err = r.Pool.QueryRow(ctx, `SELECT details, body FROM unreadable_messages WHERE stamp = $1`, stamp).Scan(&stored, &body)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read an unreadable message: %w", err)
	}
	u := stored.Message
	if u.GetSize() > int64(len(body)) {
		return false, nil
	}
	e, err := event.FromNATS(u.GetSubject(), event.HeaderOf(u), body)
	if err == nil {
		err = r.Schemas.CheckSchema(e)
	}
	if err == nil {
		err = r.Tenants.Usable(ctx, e.GetTenant())
	}
	if problem.From(err) != nil {
		return false, nil
	}
	if err != nil {
		return false, err
	}

	// On its own subject the message would have to keep its Nats-Msg-Id to keep its event id, and be dropped as a repeat.
	id := wire.UnreadableID(stamp)
	e.Id = cmp.Or(e.GetId(), event.KeyedID(e.GetTenant(), e.GetTestMode(), cmp.Or(u.GetMessageId(), id)))
	e.CreatedAt = cmp.Or(e.GetCreatedAt(), timestamppb.New(wire.StampTime(stamp)))
	e.Traceparent = cmp.Or(e.GetTraceparent(), u.GetTraceparent())
	msg := bus.NewMessage(bus.IntakeSubject(r.Bus.Partition(e.GetTenant())), &wire.Intake{Events: []*wire.Event{e}})
	msg.Header.Set(jetstream.MsgIDHeader, id)
	_, err = r.Bus.Publish(ctx, msg)
	return err == nil, err
}
