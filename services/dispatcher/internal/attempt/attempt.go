// Package attempt makes one try of a delivery, and decides what becomes of it: done, retried or dead.
package attempt

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

// Result is what follows from a turn of a delivery. A receiver's failure is a result, not an error.
type Result struct {
	Outcome *wire.Outcome
	// Retry is the delivery's next attempt, if it gets one.
	Retry    *wire.Delivery
	TimedOut bool
}

// Cancelled returns the result of a delivery that ends with no attempt.
func Cancelled(e *wire.Event, d *wire.Delivery) Result {
	return Result{Outcome: outcome(e, d, wire.State_STATE_CANCELLED)}
}

// Cancel ends a delivery that was cancelled while its attempt was failing.
func (r *Result) Cancel() {
	r.Retry, r.Outcome.State, r.Outcome.NextAttemptMicros = nil, wire.State_STATE_CANCELLED, 0
}

func outcome(e *wire.Event, d *wire.Delivery, state wire.State) *wire.Outcome {
	return &wire.Outcome{
		Stamp: e.GetStamp(), Tenant: e.GetTenant(), TestMode: e.GetTestMode(),
		WebhookId: d.GetWebhookId(), Run: d.GetRun(), State: state,
	}
}

// Maker opens targets.
type Maker struct {
	sender   *send.Sender
	speedup  int
	observer *observer
}

// NewMaker returns a Maker that divides every wait by speedup.
func NewMaker(sender *send.Sender, speedup int, log *slog.Logger) (*Maker, error) {
	observer, err := newObserver(log)
	return &Maker{sender: sender, speedup: speedup, observer: observer}, err
}

// Target is one version of a webhook, ready to be sent to. It is safe for concurrent use.
type Target struct {
	endpoint *send.Endpoint
	schedule schedule
	observer *observer
}

// Open fails only through Hookline's own fault, such as a missing encryption key.
func (m *Maker) Open(w *wire.Webhook) (*Target, error) {
	endpoint, err := m.sender.Endpoint(w)
	if err != nil {
		return nil, fmt.Errorf("webhook %s: %w", w.GetId(), err)
	}
	s := schedule{honorRetryAfter: w.GetHonorRetryAfter(), speedup: time.Duration(m.speedup)}
	for _, wait := range w.GetRetryWaits() {
		s.waits = append(s.waits, wait.AsDuration())
	}
	if p, ok := profile.Lookup(w.GetProfile()); ok && s.waits == nil && !w.GetNeverRetries() {
		s.waits = p.Waits
	}
	return &Target{endpoint: endpoint, schedule: s, observer: m.observer}, nil
}

// Try makes the delivery's next attempt.
func (t *Target) Try(ctx context.Context, e *wire.Event, d *wire.Delivery) Result {
	ctx = t.observer.begin(ctx, e)
	sent := t.endpoint.Deliver(ctx, e, d.GetWebhookName())
	result := t.schedule.decide(e, d, sent, time.Now())
	t.observer.end(ctx, e, result.Outcome)
	return result
}

type schedule struct {
	waits           []time.Duration
	honorRetryAfter bool
	speedup         time.Duration
}

// decide returns what follows from an attempt that ended at now.
func (s schedule) decide(e *wire.Event, d *wire.Delivery, sent send.Result, now time.Time) Result {
	spent := d.GetAttempts() + 1
	sent.Attempt.Number = spent
	result := Result{Outcome: outcome(e, d, wire.State_STATE_SUCCEEDED), TimedOut: sent.Attempt.GetErrorKind() == send.KindTimeout}
	result.Outcome.Attempt = sent.Attempt
	switch {
	case sent.Attempt.GetErrorKind() == "":
	case int(spent) > len(s.waits):
		result.Outcome.State = wire.State_STATE_DEAD
	default:
		wait := s.waits[spent-1]
		if s.honorRetryAfter {
			wait = max(wait, sent.RetryAfter)
		}
		due := now.Add(wait/s.speedup).UnixMicro() + 1
		result.Outcome.State, result.Outcome.NextAttemptMicros = wire.State_STATE_PENDING, due
		result.Retry = &wire.Delivery{
			WebhookId: d.GetWebhookId(), WebhookVersion: d.GetWebhookVersion(), WebhookName: d.GetWebhookName(),
			Run: d.GetRun(), Attempts: spent, DueMicros: due,
		}
	}
	return result
}
