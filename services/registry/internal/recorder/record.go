package recorder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/vitals"
)

// record stores a batch. It leaves the batch as it is, so that it can be tried again.
func (r *recorder) record(ctx context.Context, b *batch) error {
	if err := ledger.Write(ctx, r.Pool, func(tx pgx.Tx) error { return r.write(ctx, tx, *b) }); err != nil {
		return err
	}
	r.sequence.Store(b.sequence)
	for _, a := range b.events {
		newest := r.newestBeside(a.GetStamp())
		*newest = max(*newest, a.GetStamp())
		r.Meter.Event(a.GetStamp())
	}
	for _, o := range b.outcomes {
		r.Meter.Attempt(o.webhook.Bytes, o.GetAttempt())
	}
	return nil
}

func (r *recorder) newestBeside(stamp int64) *int64 { return &r.newest[stamp%wire.MaxPartitions] }

func (r *recorder) write(ctx context.Context, tx pgx.Tx, b batch) error {
	place, err := r.advance(ctx, tx, b.sequence, len(b.outcomes))
	if err != nil {
		return err
	}
	if err := b.dropErased(ctx, tx); err != nil {
		return err
	}
	if len(b.newTenants) > 0 {
		if err := r.Adopt(ctx, tx, b.newTenants...); err != nil {
			return err
		}
	}
	if err := ledger.Cover(ctx, tx, ledger.PartitionWidth(r.Retention), b.stamps()...); err != nil {
		return err
	}
	fresh, added, err := r.mergeRepeated(ctx, tx, b.events)
	if err != nil {
		return err
	}
	if err := copyEvents(ctx, tx, fresh); err != nil {
		return err
	}
	if err := copyOutcomes(ctx, tx, b.outcomes, place); err != nil {
		return err
	}
	if err := settle(ctx, tx, fresh, b.outcomes, added); err != nil {
		return err
	}
	if err := observe(ctx, tx, b.outcomes); err != nil {
		return err
	}
	if err := storeUnreadable(ctx, tx, b.unreadable); err != nil {
		return err
	}
	return storeRules(ctx, tx, b.changes)
}

// advance moves the position if it is where this registry left it, and returns the first of some places for outcomes.
func (r *recorder) advance(ctx context.Context, tx pgx.Tx, sequence uint64, places int) (place int64, err error) {
	err = tx.QueryRow(ctx, `UPDATE history_position SET sequence = $3, place = place + $4
		WHERE installation = $1 AND sequence = $2 RETURNING place - $4 + 1`,
		r.Bus.Installation(), r.sequence.Load(), sequence, places).Scan(&place)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, health.Permanent(errMoved)
	}
	return place, err
}

// dropErased takes note of the batch's changes to tenants, and leaves out what belongs to a deleted one.
func (b *batch) dropErased(ctx context.Context, tx pgx.Tx) error {
	for _, change := range b.changes {
		if change.GetRule() == nil {
			if err := ledger.PlaceErasure(ctx, tx, change); err != nil {
				return err
			}
		}
	}
	rows, _ := tx.Query(ctx, `SELECT tenant, stamp FROM erasures WHERE tenant = ANY($1)`, slices.Collect(maps.Keys(b.tenants())))
	erased := map[string]int64{}
	var tenant string
	var stamp int64
	_, err := pgx.ForEachRow(rows, []any{&tenant, &stamp}, func() error {
		erased[tenant] = stamp
		return nil
	})
	if err != nil || len(erased) == 0 {
		return err
	}
	b.events, b.outcomes, b.changes = unerased(b.events, erased), unerased(b.outcomes, erased), unerased(b.changes, erased)
	b.unreadable = without(b.unreadable, func(u *wire.Unreadable) bool { return u.GetStamp() <= erased[address(u).GetTenant()] })
	b.newTenants = without(b.newTenants, func(tenant string) bool { return erased[tenant] == ledger.Unplaced })
	return nil
}

func unerased[T interface {
	GetTenant() string
	GetStamp() int64
}](records []T, erased map[string]int64) []T {
	return without(records, func(record T) bool { return record.GetStamp() <= erased[record.GetTenant()] })
}

func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

func (b *batch) stamps() []int64 {
	stamps := make([]int64, 0, len(b.events)+len(b.outcomes))
	for _, a := range b.events {
		stamps = append(stamps, a.GetStamp())
	}
	for _, o := range b.outcomes {
		stamps = append(stamps, o.GetStamp())
	}
	return stamps
}

// mergeRepeated returns the events that are not stored yet. Of the others, which were repeated
// or split over two messages, it stores and returns the deliveries that are new.
func (r *recorder) mergeRepeated(ctx context.Context, tx pgx.Tx, events []*arrival) (fresh []*arrival, added []ledger.Key, err error) {
	suspects := map[int64]*arrival{}
	for _, a := range events {
		if a.GetStamp() <= *r.newestBeside(a.GetStamp()) {
			suspects[a.GetStamp()] = a
		}
	}
	if len(suspects) == 0 {
		return events, nil, nil
	}
	stored, err := ledger.Collect[struct {
		Stamp    int64
		Webhooks []pgtype.UUID
	}](ctx, tx, `SELECT stamp, webhooks FROM events WHERE stamp = ANY($1)`, slices.Collect(maps.Keys(suspects)))
	if err != nil {
		return nil, nil, fmt.Errorf("look for repeated events: %w", err)
	}
	repeated := map[int64]bool{}
	for _, e := range stored {
		repeated[e.Stamp] = true
		more := without(suspects[e.Stamp].webhooks, func(w pgtype.UUID) bool { return slices.Contains(e.Webhooks, w) })
		if len(more) == 0 {
			continue
		}
		_, err := tx.Exec(ctx, `UPDATE events SET matched = true, webhooks = webhooks || $2::uuid[] WHERE stamp = $1`, e.Stamp, more)
		if err != nil {
			return nil, nil, fmt.Errorf("add deliveries to an event: %w", err)
		}
		for _, w := range more {
			added = append(added, ledger.Key{Stamp: e.Stamp, Webhook: w.Bytes})
		}
	}
	return without(events, func(a *arrival) bool { return repeated[a.GetStamp()] }), added, nil
}

func observe(ctx context.Context, tx pgx.Tx, outcomes []outcome) error {
	seen := vitals.Observations{}
	for _, o := range outcomes {
		seen.Add(o.webhook.Bytes, o.GetStamp(), o.GetAttempt())
	}
	return seen.Store(ctx, tx)
}
