package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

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
	header := event.HeaderOf(u)
	e, err := event.FromNATS(u.GetSubject(), header, body)
	if err == nil {
		err = r.Tenants.Usable(ctx, e.GetTenant())
	}
	if problem.From(err) != nil {
		return false, nil
	}
	if err != nil {
		return false, err
	}

	msg := &nats.Msg{Subject: u.GetSubject(), Header: nats.Header(header), Data: body}
	// The broker may still know the producer's own id. With this one, a pass that is repeated gives the same event.
	msg.Header.Set(jetstream.MsgIDHeader, wire.UnreadableID(stamp))
	_, err = r.Bus.Publish(ctx, msg)
	return err == nil, err
}
