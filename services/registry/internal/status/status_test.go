package status_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/wire"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/status"
)

func TestStatusNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	broker := bustest.NewBroker(t)
	cfg := broker.Config()
	cfg.EventsMaxBytes = 1 << 20
	b := bustest.Connect(t, cfg)
	s := status.New(r.Pool, b)
	get := func() (status api.SystemStatus, problems []string) {
		status, err := s.Get(t.Context(), ht.Admin)
		require.NoError(t, err)
		for _, p := range status.Problems {
			assert.NotEmpty(t, p.Advice)
			problems = append(problems, p.Problem)
		}
		return status, problems
	}
	renew := func(service string, owners ...string) {
		msg := bus.LeasesKey(service).Message(&wire.LeaseTable{Beats: map[string]uint64{"a": 1, "b": 1}, Owners: owners}, 0)
		clear(msg.Header)
		_, err := b.Append(t.Context(), msg)
		require.NoError(t, err)
	}

	renew("registry", "a")
	renew("dispatcher", "a", "")
	_, problems := get()
	assert.Equal(t, []string{"no fanout is running", "some work of dispatcher has no owner"}, problems)
	renew("dispatcher", "a", "b")
	renew("fanout", "a", "b")
	healthy, _ := get()
	assert.True(t, healthy.Healthy)
	assert.Equal(t, api.Stage{Name: "fanout", Healthy: true, Replicas: 2}, healthy.Stages[0])

	_, err := b.Append(t.Context(), bus.NewMessage(bus.IntakeSubject(3), &wire.Event{Data: make([]byte, 900<<10)}))
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		report, err := s.Get(t.Context(), ht.Admin)
		return err == nil && len(report.Stages) > 0 && report.Stages[0].Replicas == 0
	}, ht.Patience, 250*time.Millisecond, "replicas that have died stay in their table")
	behind, problems := get()
	assert.Greater(t, behind.Stages[0].Lag, api.Duration(0))
	assert.Zero(t, behind.Stages[1].Lag)
	assert.Contains(t, problems, "HOOKLINE_EVENTS is 87% full")

	broker.Stop()
	down, problems := get()
	assert.False(t, down.Healthy)
	assert.Contains(t, problems[0], "the broker does not answer")
	_, err = s.Get(t.Context(), r.Tenant("acme"))
	ht.Refused(t, err, "not_found")
}

func TestMetricsFollowHistoryWithoutReadingIt(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	events := r.Events(4, acme, r.Webhook(acme))
	r.Fanout(&wire.Batch{Parcels: events, Unreadable: []*wire.Unreadable{{Stamp: r.Stamp()}}})
	r.Report(ht.Outcomes(events, ht.Pending)...)
	r.Sync()
	r.Report(ht.Outcome(events[0], 2, ht.Succeeded), ht.Outcome(events[1], 2, ht.Dead))
	r.Sync()
	_, err := r.Pool.Exec(t.Context(), `UPDATE webhooks SET auth = $1`,
		api.AuthInfo{Certificate: &api.CertificateInfo{ExpiresAt: api.Time(time.Unix(2e9, 0))}})
	require.NoError(t, err)

	blocker, err := r.Pool.Begin(t.Context())
	require.NoError(t, err)
	defer blocker.Rollback(context.WithoutCancel(t.Context()))
	_, err = blocker.Exec(t.Context(), `LOCK events, outcomes, undelivered, unreadable_messages`)
	require.NoError(t, err)

	reader := metric.NewManualReader()
	_, err = status.New(r.Pool, r.Bus).Observe(metric.NewMeterProvider(metric.WithReader(reader)))
	require.NoError(t, err)
	var collected metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &collected))
	values := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if gauge, ok := m.Data.(metricdata.Gauge[int64]); ok {
			for _, point := range gauge.DataPoints {
				values[fmt.Sprintf("%s{%s}", m.Name, point.Attributes.Encoded(attribute.DefaultEncoder()))] = point.Value
			}
		}
	}
	assert.Subset(t, values, map[string]int64{
		"hookline.deliveries.retrying{}": 2, "hookline.deliveries.queued{}": 0, "hookline.webhooks.failing{}": 1,
		"hookline.dead_letters{kind=delivery}": 1, "hookline.dead_letters{kind=unreadable}": 1,
		"hookline.webhook_certificate.expiry{}": 2e9, "hookline.storage.limit{stream=HOOKLINE_EVENTS}": 256 << 20,
	})
}
