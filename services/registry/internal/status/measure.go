package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	// silentAfter is how old a lease table is when no replica is left to renew it.
	silentAfter = 5 * time.Second
	// measureTimeout leaves time to say that a dependency does not answer.
	measureTimeout = 2 * time.Second
)

// stage is a step on an event's way, and how to watch it.
type stage struct {
	name, service string
	stream        bus.Stream
	cursors       []bus.Cursor
	// stalled and slow are the advice for when it has no replica, and when it lags.
	stalled, slow string
}

func (s *Service) stages() []stage {
	return []stage{{
		name: "fanout", service: "fanout", stream: bus.Events, cursors: s.bus.FanoutCursors(),
		stalled: "Start `hookline fanout`, or read its log and /readyz. Events wait on the broker, and none is lost.",
		slow:    "Read fan-out's /readyz: it pauses while unfinished deliveries fill their storage. If it is only busy, add a replica.",
	}, {
		name: "dispatcher", service: "dispatcher", stream: bus.Deliveries, cursors: s.bus.DispatcherCursors(),
		stalled: "Start `hookline dispatcher`, or read its log and /readyz. Deliveries wait on the broker, and none is lost.",
		slow:    "Read the dispatchers' /readyz, and look at their CPU and the broker's disk. If they are only busy, add a replica.",
	}, {
		name: "history", service: "registry", stream: bus.Deliveries, cursors: bus.HistoryCursors(),
		stalled: "Read the registries' logs: none holds the lease. Deliveries go on, and history catches up afterwards.",
		slow:    "Read the registries' /readyz, and look at PostgreSQL's CPU and disk. Deliveries go on, and history catches up.",
	}}
}

type stageReading struct {
	stage
	replicas int
	// owned is whether each partition has a replica.
	owned bool
	// lag is the age of the oldest message that the stage has not taken.
	lag time.Duration
}

type brokerReading struct {
	stages  []stageReading
	storage []api.StreamUsage
}

func (s *Service) measureBroker(ctx context.Context) (brokerReading, error) {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	var reading brokerReading
	// Ages go by the broker's clock, which gave the messages their times.
	var now time.Time
	for _, stream := range bus.AllStreams() {
		info, err := s.bus.Info(ctx, stream)
		if err != nil {
			return brokerReading{}, err
		}
		now = info.TimeStamp
		reading.storage = append(reading.storage, api.StreamUsage{
			Stream: string(stream), Messages: int64(info.State.Msgs), Bytes: int64(info.State.Bytes),
			MaxBytes: api.Optional(max(info.Config.MaxBytes, 0)),
		})
	}
	for _, stage := range s.stages() {
		measured, err := s.measureStage(ctx, stage, now)
		if err != nil {
			return brokerReading{}, err
		}
		reading.stages = append(reading.stages, measured)
	}
	return reading, nil
}

func (s *Service) measureStage(ctx context.Context, stage stage, now time.Time) (stageReading, error) {
	reading := stageReading{stage: stage}
	msg, err := s.bus.Read(ctx, bus.LeasesKey(stage.service))
	if err != nil && !errors.Is(err, bus.ErrNotFound) {
		return reading, err
	}
	if now.Sub(msg.Time) < silentAfter {
		var table wire.LeaseTable
		if err := msg.Decode(&table); err != nil {
			return reading, err
		}
		reading.replicas, reading.owned = len(table.GetBeats()), !slices.Contains(table.GetOwners(), "")
	}
	for _, cursor := range stage.cursors {
		_, unread, err := s.bus.Unread(ctx, stage.stream, cursor)
		if err != nil {
			return reading, err
		}
		if unread.Sequence != 0 {
			reading.lag = max(reading.lag, now.Sub(unread.Time).Truncate(time.Millisecond))
		}
	}
	return reading, nil
}

type databaseReading struct {
	Queued, Retrying, Dead, Unreadable int64
	FailingWebhooks                    int64
	// CertificateExpiry is the soonest of the enabled webhooks' own.
	CertificateExpiry *time.Time
}

func (s *Service) measureDatabase(ctx context.Context) (databaseReading, error) {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	rows, _ := s.pool.Query(ctx, `SELECT
		coalesce(max(count) FILTER (WHERE name = 'queued'), 0), coalesce(max(count) FILTER (WHERE name = 'retrying'), 0),
		coalesce(max(count) FILTER (WHERE name = 'dead'), 0), coalesce(max(count) FILTER (WHERE name = 'unreadable'), 0),
		(SELECT count(*) FROM webhook_health WHERE failing),
		(SELECT min(auth #>> '{certificate,expiresAt}') FROM webhooks WHERE enabled)::timestamptz
		FROM tallies`)
	reading, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[databaseReading])
	if err != nil {
		return reading, fmt.Errorf("read the tallies: %w", err)
	}
	return reading, nil
}
