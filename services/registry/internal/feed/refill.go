package feed

import (
	"context"
	"errors"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

// refill puts all tenants, webhooks and event types on a broker that has never had them, and then lets fan-out start.
func (f *Feed) refill(ctx context.Context) error {
	return pgx.BeginTxFunc(ctx, f.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		// The snapshot is taken before the key is read. Else a slow replica could store, as if it had
		// always held, a rule that was made after a faster one let fan-out start.
		if _, err := tx.Exec(ctx, "SELECT 1"); err != nil {
			return err
		}
		if revision, err := f.bus.Load(ctx, bus.FilledKey, &wire.Installation{}); err != nil || revision > 0 {
			return err
		}
		if err := f.refillTenants(ctx, query.New(tx)); err != nil {
			return err
		}
		if err := f.refillWebhooks(ctx, query.New(tx)); err != nil {
			return err
		}
		if err := f.refillTypes(ctx, query.New(tx)); err != nil {
			return err
		}
		filled := &wire.Installation{Id: f.bus.Installation(), Partitions: int32(f.bus.Partitions())}
		return f.publishFirst(ctx, bus.FilledKey.Message(filled, 0))
	})
}

func (f *Feed) refillTenants(ctx context.Context, q *query.Queries) error {
	for after := ""; ; {
		tenants, err := q.TenantsAfter(ctx, after, batchRows)
		if err != nil || len(tenants) == 0 {
			return err
		}
		err = each(ctx, tenants, func(ctx context.Context, t query.Tenant) error {
			return f.publishFirst(ctx, bus.NewMessage(bus.TenantRuleSubject(f.bus.Partition(t.ID), t.ID),
				&wire.StoredRule{Change: &wire.Change{Tenant: t.ID, Version: t.Version}}))
		})
		if err != nil {
			return err
		}
		after = tenants[len(tenants)-1].ID
	}
}

func (f *Feed) refillWebhooks(ctx context.Context, q *query.Queries) error {
	for after := uuid.Nil; ; {
		webhooks, err := q.WebhooksAfter(ctx, after, batchRows)
		if err != nil || len(webhooks) == 0 {
			return err
		}
		if err := each(ctx, webhooks, f.refillWebhook); err != nil {
			return err
		}
		after = webhooks[len(webhooks)-1].ID
	}
}

func (f *Feed) refillWebhook(ctx context.Context, w query.Webhook) error {
	message, err := Webhook(w)
	if err != nil {
		return err
	}
	if err := f.publishWebhook(ctx, message); err != nil {
		return err
	}
	subject := bus.WebhookRuleSubject(f.bus.Partition(w.Tenant), w.Tenant, message.GetId())
	return f.publishFirst(ctx, bus.NewMessage(subject, &wire.StoredRule{Change: changeOf(w)}))
}

// publishFirst writes msg unless its subject has a message.
func (f *Feed) publishFirst(ctx context.Context, msg *nats.Msg) error {
	if _, err := f.bus.Publish(ctx, bus.IfLast(msg, 0)); !errors.Is(err, bus.ErrConflict) {
		return err
	}
	return nil
}
