package tiers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	// window is how many of a tier's messages the broker keeps a timer for. Above 1,024 it lets them slip.
	window = 512
	// ackWait is how long the messages that a crashed replica held are delayed.
	ackWait = 8 * time.Second
	// maxHeartbeat spares an idle broker. After two of them a lost pull is made again.
	maxHeartbeat = ackWait / 2
)

// Mover takes retries out of their tiers. All replicas share the work.
type Mover struct {
	Bus     *bus.Bus
	Log     *slog.Logger
	Monitor *health.Monitor
}

// Run moves retries until ctx ends, and finishes the messages that it has begun.
func (m Mover) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, t := range tiers {
		running.Go(func() {
			for err := error(nil); err == nil; {
				err = m.consume(ctx, t)
			}
		})
	}
	running.Wait()
}

// consume returns nil when the tier's consumer should be opened again.
func (m Mover) consume(ctx context.Context, t tier) error {
	var consumer jetstream.Consumer
	err := m.Monitor.Retry(ctx, "read retries of "+t.name, func(ctx context.Context) (err error) {
		consumer, err = m.Bus.Consumer(ctx, bus.Waiting, jetstream.ConsumerConfig{
			Durable: "tier_" + t.name, FilterSubject: t.subject(),
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: window,
		})
		return err
	})
	if err != nil {
		return err
	}
	m.Bus.Consume(ctx, consumer, min(t.delay, maxHeartbeat), func(ctx context.Context, msg *nats.Msg, meta *nats.MsgMetadata) error {
		// To stop half-way would repeat what has been written. Past ackWait the broker repeats it anyway.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ackWait)
		defer cancel()
		return m.move(ctx, t, msg, meta)
	})
	return health.Sleep(ctx, 20*time.Millisecond)
}

// move puts a message off until its time, and then passes its deliveries on. The broker may hand
// it over early, after a restart or a time-out, so only the clock decides.
func (m Mover) move(ctx context.Context, t tier, msg *nats.Msg, meta *nats.MsgMetadata) error {
	var batch wire.Batch
	if err := (bus.Message{Subject: msg.Subject, Sequence: meta.Sequence.Stream, Data: msg.Data}).Decode(&batch); err != nil {
		m.Log.Error("a message of retries is damaged, and is kept", "error", err)
		return msg.NakWithDelay(time.Hour)
	}
	if wait := time.Until(t.release(meta.Timestamp, lastDue(&batch))); wait > 0 {
		return msg.NakWithDelay(wait)
	}
	moved := m.route(&batch, time.Now())
	for _, out := range moved {
		// If the broker hands this message over again, the same deliveries are not stored twice.
		out.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("%d.%x", meta.Sequence.Stream, sha256.Sum256(out.Data)))
	}
	if err := m.Bus.AppendEach(ctx, moved); err != nil {
		return err
	}
	return msg.AckSync(nats.Context(ctx))
}

// route sends what is due to its partition, and the rest to a smaller tier.
func (m Mover) route(batch *wire.Batch, now time.Time) []*nats.Msg {
	later := NewPlan(now)
	due := make([]wire.Packer, m.Bus.Partitions())
	for _, parcel := range batch.GetParcels() {
		for _, d := range parcel.GetDeliveries() {
			if e := parcel.GetEvent(); d.GetDueMicros() > now.UnixMicro() {
				later.Add(e, d)
			} else {
				due[m.Bus.Partition(e.GetTenant())].Add(e, d)
			}
		}
	}
	var msgs []*nats.Msg
	for partition := range due {
		for _, batch := range due[partition].Take() {
			msgs = append(msgs, bus.NewMessage(bus.DueSubject(partition), batch))
		}
	}
	return append(msgs, later.Messages()...)
}

func lastDue(batch *wire.Batch) time.Time {
	var micros int64
	for _, parcel := range batch.GetParcels() {
		for _, d := range parcel.GetDeliveries() {
			micros = max(micros, d.GetDueMicros())
		}
	}
	return time.UnixMicro(micros)
}
