package feed

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

// AddTenant puts a version of a tenant in the outbox.
func AddTenant(ctx context.Context, tx pgx.Tx, id string, version int64, deleted bool) error {
	return add(ctx, tx, &wire.Change{Tenant: id, Version: version, Deleted: deleted})
}

// add puts a change in the outbox that dispatchers need not know of.
func add(ctx context.Context, tx pgx.Tx, change *wire.Change) error {
	encoded, err := proto.Marshal(change)
	if err != nil {
		return err
	}
	return query.New(tx).AddToOutbox(ctx, []int64{change.GetVersion()}, [][]byte{encoded}, nil)
}

// AddWebhooks puts versions of webhooks in the outbox. Each goes to fan-out too, whatever has changed:
// deliveries carry the version that matched, which is what keeps them from an older URL.
func AddWebhooks(ctx context.Context, tx pgx.Tx, webhooks ...query.Webhook) error {
	versions, changes, messages := make([]int64, len(webhooks)), make([][]byte, len(webhooks)), make([][]byte, len(webhooks))
	for i, w := range webhooks {
		message, err := Webhook(w)
		if err != nil {
			return err
		}
		if messages[i], err = proto.Marshal(message); err != nil {
			return err
		}
		if changes[i], err = proto.Marshal(changeOf(w)); err != nil {
			return err
		}
		versions[i] = w.Version
	}
	return query.New(tx).AddToOutbox(ctx, versions, changes, messages)
}

// Webhook returns a webhook as dispatchers know it.
func Webhook(w query.Webhook) (*wire.Webhook, error) {
	m := &wire.Webhook{}
	if err := proto.Unmarshal(w.Cancellations, m); err != nil {
		return nil, fmt.Errorf("read the cancellations of webhook %s: %w", w.ID, err)
	}
	m.Id, m.Version, m.FirstVersion, m.Deleted = w.ID.String(), w.Version, w.FirstVersion, w.Deleted
	if w.Deleted {
		return m, nil
	}
	m.Tenant, m.TestMode, m.Url, m.Profile = w.Tenant, w.TestMode, w.URL, w.Profile
	m.SealedCredentials, m.Timeout = w.SealedCredentials, durationpb.New(w.Timeout)
	for _, wait := range w.RetryWaits {
		m.RetryWaits = append(m.RetryWaits, durationpb.New(wait))
	}
	m.NeverRetries = w.RetryWaits != nil && len(w.RetryWaits) == 0
	m.HonorRetryAfter, m.Paused, m.Ordered = w.HonorRetryAfter, w.Paused, w.Ordered
	m.MaxConcurrency, m.MaxPerSecond = w.MaxConcurrency, w.MaxPerSecond
	return m, nil
}

func changeOf(w query.Webhook) *wire.Change {
	rule := &wire.Rule{WebhookId: w.ID.String(), TestMode: w.TestMode}
	if !w.Deleted {
		rule.Enabled, rule.EventTypes, rule.Scopes, rule.Filter = w.Enabled, w.EventTypes, w.Scopes, w.Filter
		if p, ok := profile.Lookup(w.Profile); ok && p.ShowsName {
			rule.WebhookName = w.Name
		}
	}
	return &wire.Change{Tenant: w.Tenant, Rule: rule, Version: w.Version, Deleted: w.Deleted}
}
