package feed

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

// AddEventType puts a version of a type in the outbox. To fan-out, a deleted type is one that is not enforced.
func AddEventType(ctx context.Context, tx pgx.Tx, t query.EventType) error {
	return add(ctx, tx, changeOfType(t))
}

func changeOfType(t query.EventType) *wire.Change {
	eventType := &wire.EventType{Name: t.Name}
	if t.Enforced {
		eventType.EnforcedSchema = t.Schema
	}
	return &wire.Change{Version: t.Version, EventType: eventType}
}

// partitionsOf returns the partitions that must hear of a change. The catalogue holds for all tenants.
func (f *Feed) partitionsOf(change *wire.Change) []int {
	if change.GetEventType() == nil {
		return []int{f.bus.Partition(change.GetTenant())}
	}
	all := make([]int, f.bus.Partitions())
	for i := range all {
		all[i] = i
	}
	return all
}

// refillTypes stores also the types that are not enforced, since an older version that was may still be in the outbox.
func (f *Feed) refillTypes(ctx context.Context, q *query.Queries) error {
	for after := ""; ; {
		types, err := q.EventTypesAfter(ctx, after, batchRows)
		if err != nil || len(types) == 0 {
			return err
		}
		for _, t := range types {
			change := changeOfType(t)
			err := each(ctx, f.partitionsOf(change), func(ctx context.Context, partition int) error {
				return f.publishFirst(ctx, bus.NewMessage(bus.TypeRuleSubject(partition, t.Name), &wire.StoredRule{Change: change}))
			})
			if err != nil {
				return err
			}
			after = t.Name
		}
	}
}
