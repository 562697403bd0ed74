package status

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hookline-dev/hookline/pkg/api"
)

type gauges struct {
	lag                                                            metric.Float64ObservableGauge
	replicas, used, limit, queued, retrying, dead, failing, expiry metric.Int64ObservableGauge
}

// Observe measures the system whenever metrics are collected, until the registration is ended.
// Every replica reports the same figures. Those of a dependency that is down are left out.
func (s *Service) Observe(provider metric.MeterProvider) (metric.Registration, error) {
	meter := provider.Meter("github.com/hookline-dev/hookline/services/registry")
	lag, err := meter.Float64ObservableGauge("hookline.stage.lag", metric.WithUnit("s"),
		metric.WithDescription("The age of the oldest work that a stage has not taken."))
	all := []metric.Observable{lag}
	gauge := func(name, unit, description string) metric.Int64ObservableGauge {
		g, failure := meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		all, err = append(all, g), errors.Join(err, failure)
		return g
	}
	g := gauges{
		lag:      lag,
		replicas: gauge("hookline.stage.replicas", "{replica}", "Live replicas of a stage."),
		used:     gauge("hookline.storage.used", "By", "The size of a stream."),
		limit:    gauge("hookline.storage.limit", "By", "The limit of a stream that has one."),
		queued:   gauge("hookline.deliveries.queued", "{delivery}", "Deliveries without an attempt after a minute, and replays without one."),
		retrying: gauge("hookline.deliveries.retrying", "{delivery}", "Deliveries that wait for a retry."),
		dead:     gauge("hookline.dead_letters", "{letter}", "Dead letters that are neither replayed nor discarded."),
		failing:  gauge("hookline.webhooks.failing", "{webhook}", "Webhooks whose last attempt failed."),
		expiry:   gauge("hookline.webhook_certificate.expiry", "s", "The soonest expiry of a client certificate, in Unix time."),
	}
	if err != nil {
		return nil, err
	}
	// An error would be logged at each scrape, and /readyz has it already.
	return meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		if broker, err := s.measureBroker(ctx); err == nil {
			g.observeBroker(o, broker)
		}
		if database, err := s.measureDatabase(ctx); err == nil {
			g.observeDatabase(o, database)
		}
		return nil
	}, all...)
}

func (g gauges) observeBroker(o metric.Observer, broker brokerReading) {
	for _, stage := range broker.stages {
		o.ObserveFloat64(g.lag, stage.lag.Seconds(), label("stage", stage.name))
		o.ObserveInt64(g.replicas, int64(stage.replicas), label("stage", stage.name))
	}
	for _, usage := range broker.storage {
		o.ObserveInt64(g.used, usage.Bytes, label("stream", usage.Stream))
		if usage.MaxBytes != nil {
			o.ObserveInt64(g.limit, *usage.MaxBytes, label("stream", usage.Stream))
		}
	}
}

func (g gauges) observeDatabase(o metric.Observer, database databaseReading) {
	o.ObserveInt64(g.queued, database.Queued)
	o.ObserveInt64(g.retrying, database.Retrying)
	o.ObserveInt64(g.dead, database.Dead, label("kind", string(api.DeadLetterKindDelivery)))
	o.ObserveInt64(g.dead, database.Unreadable, label("kind", string(api.DeadLetterKindUnreadable)))
	o.ObserveInt64(g.failing, database.FailingWebhooks)
	if database.CertificateExpiry != nil {
		o.ObserveInt64(g.expiry, database.CertificateExpiry.Unix())
	}
}

func label(name, value string) metric.ObserveOption {
	return metric.WithAttributes(attribute.String(name, value))
}
