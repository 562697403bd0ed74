// Package partition fans out one partition of the events stream, in order.
package partition

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/lease"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/fanout/internal/rules"
)

const (
	scope           = "github.com/hookline-dev/hookline/services/fanout"
	checkpointEvery = time.Second

	// When many events arrive together more are coming, and a short wait saves several syncs.
	// Below a thousand events a second, each wait gathers fewer than the last, and the waiting stops.
	busyEvents   = 8
	waitPerEvent = time.Millisecond
	maxWait      = 40 * time.Millisecond
)

// Config is what all partitions of a process share.
type Config struct {
	Bus               *bus.Bus
	Log               *slog.Logger
	Monitor           *health.Monitor
	Room              *Room
	AutoCreateTenants bool
}

// Worker runs partitions.
type Worker struct {
	Config
	tracer               trace.Tracer
	accepted, unreadable metric.Int64Counter
}

// NewWorker returns a worker.
func NewWorker(cfg Config) (*Worker, error) {
	meter := otel.Meter(scope)
	accepted, err1 := meter.Int64Counter("hookline.events.accepted",
		metric.WithDescription("Events that fan-out has matched, however they were published."))
	unreadable, err2 := meter.Int64Counter("hookline.events.unreadable",
		metric.WithDescription("Published messages that became dead letters."))
	// A counter that has never moved is not exported, and an alert could not see its first rise.
	accepted.Add(context.Background(), 0)
	unreadable.Add(context.Background(), 0)
	return &Worker{Config: cfg, tracer: otel.Tracer(scope), accepted: accepted, unreadable: unreadable}, errors.Join(err1, err2)
}

// partition is the state of one ownership.
type partition struct {
	*Worker
	lease *lease.Lease
	rules *rules.Table

	// read is after the last message that was handled. settled is after the last that
	// needs no more than the output below to be done: it waits for unsaved rules.
	read, settled *wire.Position
	output        wire.Packer
	// matched counts the events of the present read.
	matched     int
	deadLetters []*nats.Msg
}

// Run is the [lease.Work] of fan-out.
func (w *Worker) Run(ctx context.Context, l *lease.Lease) error {
	p := &partition{Worker: w, lease: l}
	checkpoint, err := p.resume(l.Draining())
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	reading, stopReading := context.WithCancel(l.Draining())
	defer context.AfterFunc(ctx, stopReading)()

	progress := make(chan *wire.Position, 1)
	group.Go(func() error {
		defer close(progress)
		return p.follow(ctx, reading, progress)
	})
	group.Go(func() error {
		for position := range progress {
			err := checkpoint.Save(ctx, &wire.Checkpoint{Sequence: position.GetSequence(), Stamp: position.GetStamp()})
			if err != nil {
				return err
			}
			_ = health.Sleep(reading, checkpointEvery) // A drain stores the last one without delay.
		}
		return nil
	})
	return group.Wait()
}

// resume finds the furthest place that an earlier owner is known to have finished.
func (p *partition) resume(ctx context.Context) (*bus.Bookmark, error) {
	var checkpoint wire.Checkpoint
	bookmark, err := p.Bus.OpenBookmark(ctx, bus.FanoutKey(p.lease.Partition), &checkpoint)
	if err != nil {
		return nil, err
	}
	var lastOutput wire.Batch
	msg, err := p.Bus.Last(ctx, bus.Deliveries, bus.MatchedSubject(p.lease.Partition))
	if err == nil {
		err = msg.Decode(&lastOutput)
	}
	if err != nil && !errors.Is(err, bus.ErrNotFound) {
		return nil, err
	}
	// The rules are read last, so that they hold every change before the positions above.
	if p.rules, p.read, err = rules.Load(ctx, p.Bus, p.lease.Partition); err != nil {
		return nil, err
	}
	p.read = rules.Later(p.read, &wire.Position{Sequence: checkpoint.GetSequence(), Stamp: checkpoint.GetStamp()})
	p.read = rules.Later(p.read, lastOutput.GetPosition())
	p.settled = p.read
	return bookmark, nil
}

// follow handles whatever has arrived, again and again until reading ends, and reports how far all is on disk.
func (p *partition) follow(ctx, reading context.Context, progress chan *wire.Position) error {
	reader := p.Bus.Follow(ctx, bus.Events, p.read.GetSequence(), bus.EventsFilter(p.lease.Partition))
	defer reader.Close()
	for {
		select {
		case <-progress: // Only the latest is worth storing.
		default:
		}
		progress <- p.settled

		err := p.Room.await(reading)
		var msgs []bus.Message
		if err == nil {
			msgs, err = reader.Next(reading)
		}
		if reading.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		p.matched = 0
		for _, msg := range msgs {
			if err := p.handle(ctx, msg); err != nil {
				return err
			}
		}
		if err := p.flush(ctx); err != nil {
			return err
		}
		if p.matched >= busyEvents && !reader.Behind() {
			_ = health.Sleep(reading, min(time.Duration(p.matched)*waitPerEvent, maxWait)) // The loop sees the end.
		}
	}
}

// flush puts on disk all that follows from the messages handled so far.
func (p *partition) flush(ctx context.Context) error {
	// After a long pause another replica may have done this already.
	if err := p.lease.AwaitValid(ctx); err != nil {
		return err
	}
	if err := p.Bus.AppendAll(ctx, slices.Values(p.deadLetters)); err != nil {
		return err
	}
	p.deadLetters = nil
	for _, batch := range p.output.Take() {
		if _, err := p.Bus.Append(ctx, bus.NewMessage(bus.MatchedSubject(p.lease.Partition), batch)); err != nil {
			return err
		}
	}
	if err := p.rules.Save(ctx, p.settled); err != nil {
		return err
	}
	p.settled = p.read
	return nil
}
