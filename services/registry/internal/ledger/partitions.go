package ledger

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/wire"
)

// partitionsKept is about how many partitions one retention period has.
const partitionsKept = 30

// PartitionWidth returns how much time a new partition spans, and so how long history may outlast its retention.
func PartitionWidth(retention time.Duration) time.Duration {
	return min(max((retention/partitionsKept).Truncate(time.Second), time.Second), 24*time.Hour)
}

// Partition is the tables of events and outcomes for the stamps from First up to, but without, End.
type Partition struct {
	First, End int64
	Suffix     string
	// Kept is how many events it had when retention last cut it down.
	Kept int64
}

// NewPartition names a partition that does not exist yet.
func NewPartition(first, end int64) Partition {
	// One that replaces another has the same start, and needs a name of its own.
	suffix := wire.StampTime(first).Format("20060102_150405_") + strings.ToLower(rand.Text()[:6])
	return Partition{First: first, End: end, Suffix: suffix}
}

// Partitions returns all of them, oldest first.
func Partitions(ctx context.Context, tx pgx.Tx) ([]Partition, error) {
	return Collect[Partition](ctx, tx, `SELECT first_stamp, end_stamp, suffix, kept FROM history_partitions ORDER BY first_stamp`)
}

// Cover creates the partitions that the stamps need.
func Cover(ctx context.Context, tx pgx.Tx, width time.Duration, stamps ...int64) error {
	partitions, err := Partitions(ctx, tx)
	if err != nil {
		return err
	}
	for _, stamp := range stamps {
		i, covered := slices.BinarySearchFunc(partitions, stamp, Partition.compare)
		if covered {
			continue
		}
		start := wire.StampTime(stamp).Truncate(width)
		first, end := wire.FirstStamp(start), wire.FirstStamp(start.Add(width))
		// The neighbours may have been made with another width.
		if i > 0 {
			first = max(first, partitions[i-1].End)
		}
		if i < len(partitions) {
			end = min(end, partitions[i].First)
		}
		p := NewPartition(first, end)
		if err := p.Create(ctx, tx); err != nil {
			return err
		}
		if err := p.Attach(ctx, tx); err != nil {
			return err
		}
		partitions = slices.Insert(partitions, i, p)
	}
	return nil
}

func (p Partition) compare(stamp int64) int {
	switch {
	case p.End <= stamp:
		return -1
	case p.First > stamp:
		return 1
	default:
		return 0
	}
}

// Create makes the tables, apart from history.
func (p Partition) Create(ctx context.Context, tx pgx.Tx) error {
	// The check spares Attach a scan. Rows are only added, so vacuum and statistics are seldom worth their cost.
	return p.forTables(ctx, tx, `CREATE TABLE %[1]s_%[2]s (LIKE %[1]s INCLUDING ALL, CHECK (stamp >= %[3]d AND stamp < %[4]d))
		WITH (autovacuum_vacuum_insert_threshold = 2000000, autovacuum_analyze_threshold = 2000000)`)
}

// Attach makes the tables part of history. Readers need not wait for it.
func (p Partition) Attach(ctx context.Context, tx pgx.Tx) error {
	if err := p.forTables(ctx, tx, `ALTER TABLE %[1]s ATTACH PARTITION %[1]s_%[2]s FOR VALUES FROM (%[3]d) TO (%[4]d)`); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `INSERT INTO history_partitions VALUES ($1, $2, $3, $4)`, p.First, p.End, p.Suffix, p.Kept)
	return err
}

// Drop removes the tables. It waits for all readers, and they wait for the transaction.
func (p Partition) Drop(ctx context.Context, tx pgx.Tx) error {
	if err := p.forTables(ctx, tx, `DROP TABLE %[1]s_%[2]s`); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `DELETE FROM history_partitions WHERE first_stamp = $1`, p.First)
	return err
}

// forTables runs a statement that is formatted with each table, the suffix and the bounds.
func (p Partition) forTables(ctx context.Context, tx pgx.Tx, statement string) error {
	for _, table := range []string{"events", "outcomes"} {
		if _, err := tx.Exec(ctx, fmt.Sprintf(statement, table, p.Suffix, p.First, p.End)); err != nil {
			return fmt.Errorf("partition %s_%s: %w", table, p.Suffix, err)
		}
	}
	return nil
}
