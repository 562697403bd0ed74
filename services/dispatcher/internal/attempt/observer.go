package attempt

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/traceparent"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const scope = "github.com/hookline-dev/hookline/services/dispatcher"

// observer gives each attempt its span, its metrics and its one line of log.
type observer struct {
	log               *slog.Logger
	tracer            trace.Tracer
	client            []trace.SpanStartOption
	attempts          metric.Int64Counter
	duration, latency metric.Float64Histogram
	// outcomes holds the label of each state, made once because it is needed so often.
	outcomes map[wire.State][]metric.AddOption
}

func newObserver(log *slog.Logger) (*observer, error) {
	o := &observer{
		log: log, tracer: otel.Tracer(scope), client: []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient)},
		outcomes: map[wire.State][]metric.AddOption{},
	}
	var (
		meter   = otel.Meter(scope)
		seconds = metric.WithUnit("s")
		buckets = metric.WithExplicitBucketBoundaries(.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300)
		errs    [3]error
	)
	o.attempts, errs[0] = meter.Int64Counter("hookline.attempts",
		metric.WithDescription("Attempts, by whether the delivery succeeded, will be retried or is dead."))
	o.duration, errs[1] = meter.Float64Histogram("hookline.attempt.duration", seconds, buckets,
		metric.WithDescription("How long endpoints take to answer."))
	o.latency, errs[2] = meter.Float64Histogram("hookline.delivery.latency", seconds, buckets,
		metric.WithDescription("From an event's acceptance to the end of a first attempt that succeeded."))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	for state, name := range map[wire.State]string{
		wire.State_STATE_SUCCEEDED: "succeeded", wire.State_STATE_PENDING: "retry", wire.State_STATE_DEAD: "dead",
	} {
		o.outcomes[state] = []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(attribute.String("outcome", name)))}
		// A counter that has never moved is not exported, and an alert could not see its first rise.
		o.attempts.Add(context.Background(), 0, o.outcomes[state]...)
	}
	return o, nil
}

func (o *observer) begin(ctx context.Context, e *wire.Event) context.Context {
	ctx, _ = o.tracer.Start(traceparent.Resume(ctx, e.GetTraceparent()), http.MethodPost, o.client...) //nolint:spancheck // end ends it.
	return ctx                                                                                         //nolint:spancheck // As above.
}

func (o *observer) end(ctx context.Context, e *wire.Event, outcome *wire.Outcome) {
	span, a := trace.SpanFromContext(ctx), outcome.GetAttempt()
	defer span.End()
	if ctx.Err() != nil {
		return
	}
	if id := span.SpanContext().TraceID(); id.IsValid() {
		a.TraceId = id.String()
	}
	if span.IsRecording() {
		describe(span, e, outcome)
	}

	took := time.Duration(a.GetDurationMicros()) * time.Microsecond
	o.attempts.Add(ctx, 1, o.outcomes[outcome.GetState()]...)
	o.duration.Record(ctx, took.Seconds())
	level, message := slog.LevelDebug, "delivered"
	switch outcome.GetState() {
	case wire.State_STATE_DEAD:
		level, message = slog.LevelWarn, "the last attempt failed"
	case wire.State_STATE_PENDING:
		level, message = slog.LevelInfo, "an attempt failed"
	default:
		if a.GetNumber() == 1 && outcome.GetRun() == 0 {
			o.latency.Record(ctx, time.Since(wire.StampTime(e.GetStamp())).Seconds())
		}
	}
	if o.log.Enabled(ctx, level) {
		o.log.Log(ctx, level, message, "tenant", e.GetTenant(), "event", e.GetId(), "webhook", outcome.GetWebhookId(),
			"attempt", a.GetNumber(), "status", a.GetStatusCode(), "error", a.GetError(), "took", took.String())
	}
}

// describe leaves out the URL, which may hold a secret.
func describe(span trace.Span, e *wire.Event, outcome *wire.Outcome) {
	a := outcome.GetAttempt()
	span.SetAttributes(event.Attributes(e)...)
	span.SetAttributes(
		attribute.String("http.request.method", http.MethodPost),
		attribute.String("hookline.webhook.id", outcome.GetWebhookId()),
		attribute.String("hookline.delivery.id", wire.DeliveryID(e.GetStamp(), outcome.GetWebhookId())),
		attribute.Int("hookline.attempt", int(a.GetNumber())),
	)
	if a.GetNumber() > 1 {
		span.SetAttributes(attribute.Int("http.request.resend_count", int(a.GetNumber()-1)))
	}
	if a.GetStatusCode() != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", int(a.GetStatusCode())))
	}
	if a.GetErrorKind() != "" {
		span.SetAttributes(attribute.String("error.type", a.GetErrorKind()))
		span.SetStatus(codes.Error, a.GetError())
	}
}
