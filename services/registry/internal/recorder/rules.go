package recorder

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// webhooksAtOnce bounds the deleted webhooks that one transaction looks at.
const webhooksAtOnce = 20

// storeRules keeps each version of a rule, and starts to cancel the deliveries of deleted webhooks.
func storeRules(ctx context.Context, tx pgx.Tx, changes []*wire.Change) error {
	var writes pgx.Batch
	deletion := false
	for _, change := range changes {
		rule := change.GetRule()
		if rule == nil {
			continue
		}
		id := uuid.MustParse(rule.GetWebhookId())
		writes.Queue(`INSERT INTO rule_versions VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			change.GetTenant(), id, change.GetStamp(), change.GetDeleted(), ledger.Encode(rule))
		if change.GetDeleted() {
			deletion = true
			writes.Queue(`INSERT INTO deleted_webhooks VALUES ($1, $2)
				ON CONFLICT (webhook_id) DO UPDATE SET stamp = greatest(deleted_webhooks.stamp, $2)`, id, change.GetStamp())
			writes.Queue(`DELETE FROM webhook_health WHERE webhook_id = $1`, id)
		}
	}
	if writes.Len() == 0 {
		return nil
	}
	if err := tx.SendBatch(ctx, &writes).Close(); err != nil {
		return fmt.Errorf("store rules: %w", err)
	}
	if !deletion {
		return nil
	}
	_, err := cancelDeleted(ctx, tx)
	return err
}

// cancelDeleted cancels a chunk of the pending deliveries of deleted webhooks.
func cancelDeleted(ctx context.Context, tx pgx.Tx) (more bool, err error) {
	deleted, err := ledger.Collect[ledger.Key](ctx, tx, `SELECT stamp, webhook_id FROM deleted_webhooks LIMIT $1`, webhooksAtOnce)
	if err != nil {
		return false, err
	}
	room := ledger.Chunk
	for _, d := range deleted {
		keys, err := ledger.FindPending(ctx, tx, ledger.All(access.System()).For(d.Webhook, 0, d.Stamp), room)
		if err != nil {
			return false, err
		}
		if err := ledger.Cancel(ctx, tx, keys); err != nil {
			return false, err
		}
		if room -= len(keys); room == 0 {
			return true, nil
		}
		if _, err := tx.Exec(ctx, `DELETE FROM deleted_webhooks WHERE webhook_id = $1`, d.Webhook); err != nil {
			return false, err
		}
	}
	return len(deleted) == webhooksAtOnce, nil
}
