package notices

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// deadPerPass bounds the dead deliveries that one pass sums up.
const deadPerPass = 10_000

type death struct {
	ID int64
	ledger.Key
}

// announceDead queues a notice for each dead delivery. If there are too many, one stands for all of a webhook's.
func announceDead(ctx context.Context, tx pgx.Tx) error {
	deaths, err := ledger.Collect[death](ctx, tx, `SELECT id, stamp, webhook_id FROM dead_to_announce ORDER BY id LIMIT $1`, deadPerPass)
	if err != nil || len(deaths) == 0 {
		return err
	}
	keys, counts, covered := summarize(deaths)
	if _, err := tx.Exec(ctx, `DELETE FROM dead_to_announce WHERE id = ANY($1)`, covered); err != nil {
		return fmt.Errorf("take dead deliveries: %w", err)
	}
	// It may have been replayed since, so the cause is that of its last death.
	rows, err := ledger.Collect[struct {
		subject
		Stamp              int64
		EventID, EventType string
		Cause              ledger.StoredAttempt
		Count              int32
	}](ctx, tx, `
		SELECT k.webhook_id, e.tenant, e.test_mode, k.stamp, e.id::text, e.type, o.details, ($3::integer[])[k.n]
		FROM `+ledger.Keyed+`, event_at(k.stamp) e,
			LATERAL (SELECT details FROM outcomes_of(k.stamp, k.webhook_id) WHERE state = 'dead' ORDER BY run DESC LIMIT 1) o
		WHERE `+ledger.Unerased("e")+` ORDER BY k.n`, ledger.Args(keys, counts)...)
	if err != nil {
		return fmt.Errorf("read dead deliveries: %w", err)
	}
	notices := make([]*wire.Notice, len(rows))
	for i, r := range rows {
		cause := r.Cause.Message
		notice := r.notice(Dead, time.UnixMicro(cause.GetStartedMicros()+cause.GetDurationMicros()), cause.GetError())
		notice.DeliveryId, notice.EventId, notice.EventType = wire.DeliveryID(r.Stamp, notice.GetWebhookId()), r.EventID, r.EventType
		notice.Count, notices[i] = r.Count, notice
	}
	return enqueue(ctx, tx, notices...)
}

// summarize chooses the deliveries to announce, how many each stands for, and the rows that this covers.
func summarize(deaths []death) (keys []ledger.Key, counts []int32, covered []int64) {
	places := map[uuid.UUID]int{}
	for _, d := range deaths {
		place, known := places[d.Webhook]
		if !known || len(deaths) <= perPass {
			if len(keys) == perPass {
				continue
			}
			place, places[d.Webhook] = len(keys), len(keys)
			keys, counts = append(keys, d.Key), append(counts, 0)
		}
		counts[place]++
		covered = append(covered, d.ID)
	}
	return keys, counts, covered
}
