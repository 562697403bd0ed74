// Package status measures each stage of the system, for people and as metrics. Its cost does not grow with history.
package status

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
)

const (
	// maxLag is well above the second or so by which a checkpoint trails its reader.
	maxLag = 10 * time.Second
	// fullPercent of the events stream is cause for alarm.
	fullPercent = 80
)

// Service is safe for concurrent use.
type Service struct {
	pool *pgxpool.Pool
	bus  *bus.Bus
}

// New returns a Service.
func New(pool *pgxpool.Pool, b *bus.Bus) *Service { return &Service{pool: pool, bus: b} }

// Get says how the system is doing, also when the broker or the database is down.
// Endpoints that fail are among the problems, but leave the system healthy.
func (s *Service) Get(ctx context.Context, caller access.Caller) (api.SystemStatus, error) {
	if err := caller.MayInspect(); err != nil {
		return api.SystemStatus{}, err
	}
	r := report{Stages: []api.Stage{}, Storage: []api.StreamUsage{}, Problems: []api.Diagnosis{}}
	if broker, err := s.measureBroker(ctx); err != nil {
		r.add("Check the NATS servers and the way to them. Nothing is accepted or delivered until they answer.",
			"the broker does not answer: %v", err)
	} else {
		r.judgeBroker(broker)
	}
	database, err := s.measureDatabase(ctx)
	if err != nil {
		r.add("Check PostgreSQL and the way to it. Deliveries go on, and history catches up afterwards.",
			"the database does not answer: %v", err)
	}
	r.Healthy = len(r.Problems) == 0
	if n := database.FailingWebhooks; n > 0 {
		r.add("List them with `hookline webhooks list --health failing`. Their deliveries are retried, and hold up no others.",
			"failing webhooks: %d", n)
	}
	if n := database.Dead + database.Unreadable; n > 0 {
		r.add("Read their reasons with `hookline dead-letters list`, mend the cause, and replay or discard them.", "dead letters: %d", n)
	}
	return api.SystemStatus(r), nil
}

type report api.SystemStatus

func (r *report) add(advice, format string, args ...any) {
	r.Problems = append(r.Problems, api.Diagnosis{Problem: fmt.Sprintf(format, args...), Advice: advice})
}

func (r *report) judgeBroker(broker brokerReading) {
	for _, stage := range broker.stages {
		before := len(r.Problems)
		switch {
		case stage.replicas == 0:
			r.add(stage.stalled, "no %s is running", stage.service)
		case stage.lag > maxLag:
			r.add(stage.slow, "%s is %s behind", stage.name, stage.lag.Round(time.Second))
		case !stage.owned:
			r.add("A handover takes a few seconds. If this lasts, read the log of each "+stage.service+".",
				"some work of %s has no owner", stage.name)
		}
		r.Stages = append(r.Stages,
			api.Stage{Name: stage.name, Healthy: len(r.Problems) == before, Replicas: stage.replicas, Lag: api.Duration(stage.lag)})
	}
	r.Storage = broker.storage
	for _, usage := range broker.storage {
		// The other streams that have a limit hold copies, and drop the oldest.
		if usage.Stream == string(bus.Events) && usage.MaxBytes != nil && usage.Bytes*100 >= *usage.MaxBytes*fullPercent {
			r.add("Publishing is refused when it is full. Mend the stage that lags, or give the stream more room.",
				"%s is %d%% full", usage.Stream, usage.Bytes*100 / *usage.MaxBytes)
		}
	}
}
