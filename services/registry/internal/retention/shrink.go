package retention

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// mergeBelow is how few events a partition that was cut down must have to be merged into the next.
const mergeBelow = 10_000

// needed is the stamps from $1 up to $2 of the events that have a pending delivery.
const needed = `SELECT stamp FROM pending_deliveries WHERE stamp >= $1 AND stamp < $2
	UNION SELECT stamp FROM unattempted WHERE stamp >= $1 AND stamp < $2`

// ended is the condition that a delivery with a stamp from $1 up to $2 is no longer pending.
const ended = `state <> 'pending' AND stamp >= $1 AND stamp < $2`

// shrink drops an expired partition. If pending deliveries need some of its events, a partition with
// only those takes its place, and again whenever half of them are no longer needed. So a webhook
// that stays paused keeps its own backlog on disk, and not everyone's history.
func shrink(ctx context.Context, tx pgx.Tx, p ledger.Partition) (changed bool, err error) {
	partitions, err := ledger.Partitions(ctx, tx)
	i := slices.Index(partitions, p)
	if err != nil || i < 0 {
		return false, err
	}
	var kept int64
	if err := tx.QueryRow(ctx, `SELECT count(*) FROM (`+needed+`) n`, p.First, p.End).Scan(&kept); err != nil {
		return false, fmt.Errorf("count the events that are still needed: %w", err)
	}
	if kept == 0 {
		return true, drop(ctx, tx, p)
	}
	if p.Kept > 0 && kept > p.Kept/2 {
		return false, nil
	}
	replaced := partitions[i : i+1]
	if i > 0 && partitions[i-1].Kept < mergeBelow && partitions[i-1].Kept > 0 {
		replaced = partitions[i-1 : i+1]
	}
	return true, replace(ctx, tx, replaced)
}

// replace copies what is needed before it touches the partitions, so that readers wait only for the exchange.
func replace(ctx context.Context, tx pgx.Tx, old []ledger.Partition) error {
	p := ledger.NewPartition(old[0].First, old[len(old)-1].End)
	if err := p.Create(ctx, tx); err != nil {
		return err
	}
	tag, err := tx.Exec(ctx, `INSERT INTO events_`+p.Suffix+` SELECT e.* FROM (`+needed+`) n, event_at(n.stamp) e`, p.First, p.End)
	if err != nil {
		return fmt.Errorf("keep the events that are still needed: %w", err)
	}
	p.Kept = tag.RowsAffected()
	_, err = tx.Exec(ctx, `INSERT INTO outcomes_`+p.Suffix+`
		SELECT o.* FROM events_`+p.Suffix+` e, unnest(e.webhooks) w, outcomes_of(e.stamp, w) o`)
	if err != nil {
		return fmt.Errorf("keep the outcomes that are still needed: %w", err)
	}
	for _, o := range old {
		if err := drop(ctx, tx, o); err != nil {
			return err
		}
	}
	return p.Attach(ctx, tx)
}

func drop(ctx context.Context, tx pgx.Tx, p ledger.Partition) error {
	// These have ended since the purge.
	_, err := tx.Exec(ctx, `DELETE FROM undelivered WHERE `+ended, p.First, p.End)
	if err != nil {
		return fmt.Errorf("delete expired deliveries: %w", err)
	}
	return p.Drop(ctx, tx)
}
