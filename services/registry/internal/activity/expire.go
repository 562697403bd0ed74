package activity

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// grain is a length of time that sums are kept for, and how long any chart needs them.
type grain struct {
	minutes int
	needed  time.Duration
}

var (
	byMinute = grain{1, time.Hour}
	byHour   = grain{60, 30 * 24 * time.Hour}
)

// Expire deletes the sums that are wholly past retention at a time, or that no chart shows any more.
func Expire(ctx context.Context, pool *pgxpool.Pool, now time.Time, retention time.Duration) error {
	for _, g := range []grain{byMinute, byHour} {
		_, err := pool.Exec(ctx, `WITH whole AS (DELETE FROM total_activity WHERE minutes = $1 AND start <= $2)
			DELETE FROM webhook_activity WHERE minutes = $1 AND start <= $2`,
			g.minutes, now.Add(-min(g.needed, retention)-time.Duration(g.minutes)*time.Minute))
		if err != nil {
			return fmt.Errorf("expire the sums for charts: %w", err)
		}
	}
	return nil
}
