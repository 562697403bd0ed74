package partition

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/traceparent"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	// keptBytes of an unreadable message still fit in one message as base64.
	keptBytes     = 704 << 10
	maxHeaderText = 1 << 10
)

// handle adds what follows from one message to the output. The result depends only on the message
// and on those before it, so doing it again after a crash gives the same ids, stamps and deliveries.
func (p *partition) handle(ctx context.Context, msg bus.Message) error {
	var intake wire.Intake
	subject, published := bus.PublishedSubject(msg.Subject)
	var unreadable error
	if !published {
		unreadable = msg.Decode(&intake)
	}
	if p.rules.Unsaved() && len(intake.GetChanges()) == 0 {
		if err := p.flush(ctx); err != nil {
			return err
		}
	}

	p.read = &wire.Position{Sequence: msg.Sequence, Stamp: p.read.GetStamp()}
	switch {
	case published:
		p.handlePublished(ctx, subject, msg)
	case unreadable != nil:
		p.reject(ctx, msg.Subject, msg, unreadable)
	default:
		p.handleIntake(ctx, &intake, msg)
	}

	if !p.rules.Unsaved() {
		p.settled = p.read
	}
	if batch := p.output.Last(); batch != nil {
		batch.Position = p.settled
	}
	return nil
}

func (p *partition) handlePublished(ctx context.Context, subject string, msg bus.Message) {
	e, err := event.FromNATS(subject, event.Header(msg.Header), msg.Data)
	if err != nil {
		p.reject(ctx, subject, msg, err)
		return
	}
	switch key := msg.Header.Get(jetstream.MsgIDHeader); {
	case e.GetId() != "":
	case key != "":
		e.Id = event.KeyedID(e.GetTenant(), e.GetTestMode(), key)
	default:
		e.Id = event.DerivedID(p.Bus.Installation() + strconv.FormatUint(msg.Sequence, 10))
	}
	e.Traceparent = cmp.Or(e.GetTraceparent(), header(msg, traceparent.Header))
	if err := p.admit(e); err != nil {
		p.reject(ctx, subject, msg, err)
		return
	}
	p.match(ctx, e, msg)
}

func (p *partition) handleIntake(ctx context.Context, intake *wire.Intake, msg bus.Message) {
	for _, change := range intake.GetChanges() {
		change.Stamp = p.nextStamp(msg)
		// History has no use for the catalogue.
		if p.rules.Apply(change) && change.GetEventType() == nil {
			batch := p.output.Room(change)
			batch.Changes = append(batch.Changes, change)
		}
	}
	for _, e := range intake.GetEvents() {
		if err := p.admit(e); err != nil {
			// The tenant was deleted, or the schema changed, a moment ago. The dead letter can be replayed like any other.
			msg.Data = event.NATSBody(e)
			p.reject(ctx, bus.EventsPrefix+e.GetTenant()+"."+event.Mode(e.GetTestMode())+"."+e.GetType(), msg, err)
			continue
		}
		p.match(ctx, e, msg)
	}
}

func (p *partition) admit(e *wire.Event) error {
	if err := p.rules.CheckSchema(e); err != nil {
		return err
	}
	if p.rules.HasTenant(e.GetTenant()) {
		return nil
	}
	if !p.AutoCreateTenants {
		return fmt.Errorf("there is no tenant %q", e.GetTenant())
	}
	p.rules.AssumeTenant(e.GetTenant())
	batch := p.output.Room(&wire.Change{Tenant: e.GetTenant()})
	batch.NewTenants = append(batch.NewTenants, e.GetTenant())
	return nil
}

func (p *partition) match(ctx context.Context, e *wire.Event, msg bus.Message) {
	ctx, span := p.tracer.Start(traceparent.Resume(ctx, e.GetTraceparent()), "fan out", consumerSpan)
	defer span.End()

	e.Stamp, e.Traceparent = p.nextStamp(msg), traceparent.Of(ctx)
	if e.GetCreatedAt() == nil {
		e.CreatedAt = timestamppb.New(wire.StampTime(e.GetStamp()))
	}
	deliveries := p.rules.Match(e)
	p.output.Add(e, deliveries...)

	p.matched++
	p.accepted.Add(ctx, 1)
	if span.IsRecording() {
		span.SetAttributes(event.Attributes(e)...)
		span.SetAttributes(
			attribute.String("messaging.system", "nats"),
			attribute.String("messaging.operation.type", "process"),
			attribute.Int("hookline.deliveries", len(deliveries)),
		)
	}
}

var consumerSpan = trace.WithSpanKind(trace.SpanKindConsumer)

// reject makes a dead letter of a message, for history and for operators.
func (p *partition) reject(ctx context.Context, subject string, msg bus.Message, cause error) {
	u := &wire.Unreadable{
		Stamp: p.nextStamp(msg), Subject: text(subject), Reason: text(cause.Error()),
		Body: msg.Data[:min(len(msg.Data), keptBytes)], Size: int64(len(msg.Data)),
		MessageId: header(msg, jetstream.MsgIDHeader), ContentType: header(msg, "Content-Type"),
		Traceparent: header(msg, traceparent.Header), Attributes: event.Header(msg.Header).Attributes(),
	}
	batch := p.output.Room(u)
	batch.Unreadable = append(batch.Unreadable, u)

	tenant, _, _ := strings.Cut(strings.TrimPrefix(u.GetSubject(), bus.EventsPrefix), ".")
	letter := &wire.DeadLetter{
		Id: wire.UnreadableID(u.GetStamp()), Kind: "unreadable", Reason: u.GetReason(), DeadAt: wire.Millisecond(time.Now()),
		Tenant: tenant, Subject: u.GetSubject(), Body: u.GetBody(), Truncated: len(msg.Data) > keptBytes,
	}
	to := bus.DeadLettersPrefix + "unreadable"
	// With a subject of their own, a tenant's copies can be erased with it.
	if strings.HasPrefix(subject, bus.EventsPrefix) && event.CheckTenant("tenant", tenant) == nil {
		to += "." + tenant
	}
	p.deadLetters = append(p.deadLetters, bus.NewJSONMessage(to, letter))

	p.unreadable.Add(ctx, 1)
	p.Log.WarnContext(traceparent.Resume(ctx, u.GetTraceparent()), "a published message is a dead letter",
		"id", letter.GetId(), "subject", u.GetSubject(), "reason", u.GetReason())
}

func (p *partition) nextStamp(msg bus.Message) int64 {
	p.read.Stamp = wire.NextStamp(p.read.GetStamp(), msg.Time, p.lease.Partition)
	return p.read.GetStamp()
}

func header(msg bus.Message, name string) string { return text(event.Header(msg.Header).Get(name)) }

// text makes a producer's bytes fit for a protobuf string.
func text(s string) string { return strings.ToValidUTF8(s[:min(len(s), maxHeaderText)], "\uFFFD") }
