package replay

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// publishBytes bounds the events that are in memory at once.
const publishBytes = 4 << 20

type queuedDelivery struct {
	Webhook uuid.UUID
	Version int64
	Run     int32
	Rule    ledger.StoredRule
	Name    string
	ledger.EventRow
}

// publish hands some of the queued deliveries to the dispatchers, oldest first, and reports whether there were any.
func (r *Runner) publish(ctx context.Context) (more bool, err error) {
	var queued []queuedDelivery
	err = ledger.Read(ctx, r.Pool, func(tx pgx.Tx) error {
		queued, err = ledger.Collect[queuedDelivery](ctx, tx, `
			SELECT e.webhook_id, e.webhook_version, o.run, r.rule, coalesce((SELECT name FROM webhooks WHERE id = e.webhook_id), ''),
				`+ledger.EventColumns+`
			FROM (
				SELECT q.webhook_id, q.webhook_version, e.*,
					sum(octet_length(e.data) + octet_length(e.details)) OVER (ORDER BY q.stamp ROWS UNBOUNDED PRECEDING) AS bytes
				FROM replayed_deliveries q, event_at(q.stamp) e WHERE NOT q.published AND q.settled_at IS NULL ORDER BY q.stamp LIMIT $1
			) e CROSS JOIN deciding_outcome(e.stamp, e.webhook_id) o LEFT JOIN rule_at(e.tenant, e.webhook_id, e.stamp) r ON true
			WHERE e.bytes <= $2 ORDER BY e.stamp`, ledger.Chunk, publishBytes)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("read replayed deliveries: %w", err)
	}
	if len(queued) == 0 {
		return false, nil
	}
	for partition, packer := range r.pack(queued) {
		for _, batch := range packer.Take() {
			if _, err := r.Bus.Append(ctx, bus.NewMessage(bus.DueSubject(partition), batch)); err != nil {
				return false, err
			}
		}
	}
	keys, runs := make([]ledger.Key, len(queued)), make([]int32, len(queued))
	for i, q := range queued {
		keys[i], runs[i] = ledger.Key{Stamp: q.Stamp, Webhook: q.Webhook}, q.Run
	}
	return true, ledger.Write(ctx, r.Pool, func(tx pgx.Tx) error {
		if err := ledger.Analyze(ctx, tx); err != nil {
			return err
		}
		// One that has ended and been replayed again meanwhile is queued for that run.
		_, err := tx.Exec(ctx, `UPDATE replayed_deliveries q SET published = true
			FROM `+ledger.Keyed+`, deciding_outcome(k.stamp, k.webhook_id) o
			WHERE (q.webhook_id, q.stamp) = (k.webhook_id, k.stamp) AND o.run = ($3::integer[])[k.n]`, ledger.Args(keys, runs)...)
		return err
	})
}

func (r *Runner) pack(queued []queuedDelivery) []wire.Packer {
	packers := make([]wire.Packer, r.Bus.Partitions())
	var e *wire.Event
	for _, q := range queued {
		if e.GetStamp() != q.Stamp {
			e = q.Event()
		}
		// The body must be that of the first attempt, so the name is that of the event's time where history has it.
		name := q.Name
		if q.Rule.Message != nil {
			name = q.Rule.Message.GetWebhookName()
		}
		packers[r.Bus.Partition(q.Tenant)].Add(e,
			&wire.Delivery{WebhookId: q.Webhook.String(), WebhookVersion: q.Version, WebhookName: name, Run: q.Run})
	}
	return packers
}
