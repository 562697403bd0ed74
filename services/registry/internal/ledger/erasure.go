package ledger

import (
	"context"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/wire"
)

// Unplaced is the stamp of an erasure until history has been recorded as far as the deletion.
// Until then, all that history has of the tenant is from before it.
const Unplaced int64 = math.MaxInt64

// Erase hides all of a tenant's history, in the transaction that deletes the tenant with this version.
// Retention removes the rows.
func Erase(ctx context.Context, tx pgx.Tx, tenant string, version int64) error {
	if _, err := tx.Exec(ctx, `DELETE FROM replays WHERE tenant = $1`, tenant); err != nil {
		return fmt.Errorf("erase the replays of tenant %s: %w", tenant, err)
	}
	return erase(ctx, tx, tenant, version, Unplaced)
}

// PlaceErasure takes note of a change to a tenant, so that its erasure ends where the deletion is among its events.
func PlaceErasure(ctx context.Context, tx pgx.Tx, change *wire.Change) error {
	if change.GetDeleted() {
		return erase(ctx, tx, change.GetTenant(), change.GetVersion(), change.GetStamp())
	}
	// Fan-out passes over a deletion that a newer change overtook.
	_, err := tx.Exec(ctx, `UPDATE erasures SET stamp = $3 WHERE tenant = $1 AND version < $2 AND stamp = $4`,
		change.GetTenant(), change.GetVersion(), change.GetStamp(), Unplaced)
	return err
}

func erase(ctx context.Context, tx pgx.Tx, tenant string, version, stamp int64) error {
	_, err := tx.Exec(ctx, `INSERT INTO erasures (tenant, version, stamp) VALUES ($1, $2, $3)
		ON CONFLICT (tenant) DO UPDATE SET version = $2, stamp = $3, swept = false WHERE erasures.version <= $2`,
		tenant, version, stamp)
	if err != nil {
		return fmt.Errorf("erase the history of tenant %s: %w", tenant, err)
	}
	return nil
}

// Unerased is the condition that a row of a table with a tenant and a stamp may be shown.
func Unerased(table string) string {
	return fmt.Sprintf(`%[1]s.stamp > coalesce((SELECT x.stamp FROM erasures x WHERE x.tenant = %[1]s.tenant), 0)`, table)
}
