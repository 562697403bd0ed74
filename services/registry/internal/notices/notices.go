// Package notices tells the operator of webhooks that fail and deliveries that die, and turns off the
// webhooks that ask for that. However much goes wrong, a pass makes a bounded number of notices.
package notices

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// The types of notices.
const (
	Failing   = event.ReservedPrefix + "webhook.failing"
	Recovered = event.ReservedPrefix + "webhook.recovered"
	Disabled  = event.ReservedPrefix + "webhook.disabled"
	Dead      = event.ReservedPrefix + "delivery.dead"
)

// perPass bounds the notices of health, of disabling and of dead deliveries, each.
const perPass = 50

// Tenants says whether fan-out would take a tenant's events.
type Tenants interface {
	Usable(ctx context.Context, id string) error
}

// Webhooks turns a webhook off, and calls also in the same transaction if it was on.
type Webhooks interface {
	Disable(ctx context.Context, id uuid.UUID, reason string, also func(pgx.Tx) error) error
}

// Notifier makes passes. One registry at a time should, or notices may repeat.
type Notifier struct {
	Pool     *pgxpool.Pool
	Bus      *bus.Bus
	Log      *slog.Logger
	Tenants  Tenants
	Webhooks Webhooks
	// Tenant, if set, gets each notice as a live event.
	Tenant string
}

// Pass acts on what has happened by a time, and publishes the notices.
func (n *Notifier) Pass(ctx context.Context, now time.Time) error {
	var failing, news, unsent bool
	err := n.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM webhook_health WHERE failing),
		EXISTS (SELECT FROM webhook_health WHERE failing <> announced_failing) OR EXISTS (SELECT FROM dead_to_announce),
		EXISTS (SELECT FROM notice_outbox)`).Scan(&failing, &news, &unsent)
	if err != nil {
		return fmt.Errorf("look for notices: %w", err)
	}
	if news {
		err := ledger.Write(ctx, n.Pool, func(tx pgx.Tx) error {
			if err := announceHealth(ctx, tx, now); err != nil {
				return err
			}
			return announceDead(ctx, tx)
		})
		if err != nil {
			return err
		}
	}
	if failing {
		if err := n.disable(ctx, now); err != nil {
			return err
		}
	}
	if !failing && !news && !unsent {
		return nil
	}
	return n.publish(ctx)
}

// subject is the webhook that a notice is about.
type subject struct {
	Webhook  uuid.UUID
	Tenant   string
	TestMode bool
}

func (s subject) notice(kind string, at time.Time, reason string) *wire.Notice {
	return &wire.Notice{
		Id: uuid.NewString(), Type: kind, At: wire.Millisecond(at),
		Tenant: s.Tenant, TestMode: &s.TestMode, WebhookId: s.Webhook.String(), Reason: reason,
	}
}

func enqueue(ctx context.Context, tx pgx.Tx, notices ...*wire.Notice) error {
	encoded := make([][]byte, len(notices))
	for i, notice := range notices {
		encoded[i] = ledger.Encode(notice)
	}
	if _, err := tx.Exec(ctx, `INSERT INTO notice_outbox (notice) SELECT unnest($1::bytea[])`, encoded); err != nil {
		return fmt.Errorf("queue notices: %w", err)
	}
	return nil
}

func (n *Notifier) publish(ctx context.Context) error {
	rows, _ := n.Pool.Query(ctx, `SELECT id, notice FROM notice_outbox ORDER BY id LIMIT $1`, 4*perPass)
	var (
		id     int64
		stored ledger.Stored[wire.Notice, *wire.Notice]
		ids    []int64
		msgs   []*nats.Msg
		intake wire.Intake
	)
	_, err := pgx.ForEachRow(rows, []any{&id, &stored}, func() error {
		notice := stored.Message
		msg := bus.NewJSONMessage(bus.NoticesPrefix+strings.TrimPrefix(notice.GetType(), event.ReservedPrefix), notice)
		ids, msgs = append(ids, id), append(msgs, msg)
		intake.Events = append(intake.Events,
			&wire.Event{Id: notice.GetId(), Tenant: n.Tenant, Type: notice.GetType(), CreatedAt: notice.GetAt(), Data: msg.Data})
		return nil
	})
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := n.Bus.AppendAll(ctx, slices.Values(msgs)); err != nil {
		return err
	}
	if err := n.publishEvents(ctx, &intake); err != nil {
		return err
	}
	_, err = n.Pool.Exec(ctx, `DELETE FROM notice_outbox WHERE id = ANY($1)`, ids)
	return err
}

// publishEvents gives up where any producer would be refused, so that the notices on the broker go on.
func (n *Notifier) publishEvents(ctx context.Context, intake *wire.Intake) error {
	if n.Tenant == "" {
		return nil
	}
	err := n.Tenants.Usable(ctx, n.Tenant)
	if err == nil {
		_, err = n.Bus.Publish(ctx, bus.NewMessage(bus.IntakeSubject(n.Bus.Partition(n.Tenant)), intake))
	}
	if problem.From(err) != nil || errors.Is(err, bus.ErrFull) {
		n.Log.Warn("notices are not sent to the notice tenant", "tenant", n.Tenant, "count", len(intake.GetEvents()), "error", err)
		return nil
	}
	return err
}
