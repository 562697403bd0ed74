// Package historytest gives a test a registry's history on a real database and broker.
// The test takes the part of fan-out and of the dispatchers.
package historytest

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/activity"
	"github.com/hookline-dev/hookline/services/registry/internal/catalogue"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
	"github.com/hookline-dev/hookline/services/registry/internal/history"
	"github.com/hookline-dev/hookline/services/registry/internal/recorder"
	"github.com/hookline-dev/hookline/services/registry/internal/tenants"
	"github.com/hookline-dev/hookline/services/registry/internal/vitals"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

const (
	// Retention gives partitions of a day.
	Retention = 30 * 24 * time.Hour
	// Patience is how long to wait for what must happen, on a loaded machine.
	Patience = time.Minute
)

// Admin reads across tenants.
var Admin = access.Caller{Role: api.RoleAdmin, KeyID: "admin"}

// Rig lasts until the test ends.
type Rig struct {
	Meter     activity.Meter
	Pool      *pgxpool.Pool
	Bus       *bus.Bus
	Monitor   *health.Monitor
	Tenants   *tenants.Service
	Catalogue *catalogue.Service
	Webhooks  *webhooks.Service
	History   *history.Service
	// Age is how long ago the next events were accepted.
	Age time.Duration

	t        testing.TB
	stamps   int64
	sequence uint64
}

// Start returns a rig whose recorder is running.
func Start(t testing.TB) *Rig {
	t.Helper()
	r := New(t, databasetest.Pool(t))
	r.Record()
	return r
}

// New returns a rig on a database, with a new broker and no recorder.
func New(t testing.TB, pool *pgxpool.Pool) *Rig {
	t.Helper()
	r := &Rig{
		t: t, Pool: pool, History: history.New(pool), Monitor: health.NewMonitor(bustest.Logger(t)),
		Bus: bustest.Connect(t, bustest.NewBroker(t).Config()),
	}
	f, stop, err := feed.Start(t.Context(), pool, r.Bus, r.Monitor)
	require.NoError(t, err)
	t.Cleanup(stop)
	keyring, err := seal.Parse(seal.GenerateKey())
	require.NoError(t, err)
	r.Tenants, r.Catalogue = tenants.New(pool, f, false), catalogue.New(pool, f, false)
	r.Webhooks = &webhooks.Service{
		Pool: pool, Feed: f, Keyring: keyring, Tenants: r.Tenants, Catalogue: r.Catalogue, Health: vitals.NewReader(pool),
		Policy: webhooks.Policy{Profiles: profile.Names(), AuthTypes: []string{string(api.AuthTypeStandardWebhooks)}, MaxWebhooks: 1000},
	}
	return r
}

// RecorderConfig returns what the rig's recorder runs with.
func (r *Rig) RecorderConfig() recorder.Config {
	return recorder.Config{
		Pool: r.Pool, Bus: r.Bus, Log: bustest.Logger(r.t), Monitor: r.Monitor, Retention: Retention, Adopt: tenants.Adopt, Meter: &r.Meter,
	}
}

// Record starts a recorder.
func (r *Rig) Record() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { recorder.Run(ctx, r.RecorderConfig()) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

// Tenant creates a tenant, and returns the caller that is its live key.
func (r *Rig) Tenant(id string) access.Caller {
	r.t.Helper()
	_, _, err := r.Tenants.Put(r.t.Context(), Admin, id, api.TenantUpsert{})
	require.NoError(r.t, err)
	return access.Caller{Role: api.RoleTenant, KeyID: "key", Tenant: id}
}

// Webhook creates a webhook for all types, lays merge patches over it, and returns its id. Nothing is sent to it.
func (r *Rig) Webhook(owner access.Caller, patches ...string) string {
	r.t.Helper()
	webhook, err := r.Webhooks.Create(r.t.Context(), owner, api.NewWebhook{URL: new("https://example.com/"), EventTypes: &[]string{"*"}})
	require.NoError(r.t, err)
	for _, patch := range patches {
		r.Patch(owner, webhook.ID, patch)
	}
	return webhook.ID
}

// Patch changes a webhook.
func (r *Rig) Patch(owner access.Caller, id, body string) {
	r.t.Helper()
	patch, err := webhooks.ParsePatch([]byte(body))
	require.NoError(r.t, err)
	_, err = r.Webhooks.Update(r.t.Context(), owner, id, patch)
	require.NoError(r.t, err)
}

// Stamp returns a new stamp. Those of one [Rig.Age] rise.
func (r *Rig) Stamp() int64 {
	r.stamps = wire.NextStamp(r.stamps, time.Now(), 0)
	return wire.FirstStamp(wire.StampTime(r.stamps).Add(-r.Age))
}

// Event returns a new event that has matched some webhooks.
func (r *Rig) Event(owner access.Caller, eventType string, webhookIDs ...string) *wire.Parcel {
	p := &wire.Parcel{Event: &wire.Event{
		Id: uuid.NewString(), Tenant: owner.Tenant, TestMode: owner.TestMode, Type: eventType,
		CreatedAt: timestamppb.Now(), Data: []byte(`{"n": 1}`), Stamp: r.Stamp(),
	}}
	for _, id := range webhookIDs {
		p.Deliveries = append(p.Deliveries, &wire.Delivery{WebhookId: id})
	}
	return p
}

// Events returns many events for one webhook.
func (r *Rig) Events(count int, owner access.Caller, webhookID string) []*wire.Parcel {
	parcels := make([]*wire.Parcel, count)
	for i := range parcels {
		parcels[i] = r.Event(owner, "order.paid", webhookID)
	}
	return parcels
}

// Match publishes events as fan-out would.
func (r *Rig) Match(parcels ...*wire.Parcel) { r.Fanout(&wire.Batch{Parcels: parcels}) }

// Change publishes a change as fan-out would, with a new stamp.
func (r *Rig) Change(change *wire.Change) {
	change.Stamp = r.Stamp()
	r.Fanout(&wire.Batch{Changes: []*wire.Change{change}})
}

// Fanout publishes a batch as fan-out would.
func (r *Rig) Fanout(batch *wire.Batch) { r.append(bus.MatchedSubject(0), batch) }

// Report publishes outcomes as a dispatcher would.
func (r *Rig) Report(outcomes ...*wire.Outcome) {
	r.append(bus.OutcomesSubject, &wire.Outcomes{Outcomes: outcomes})
}

func (r *Rig) append(subject string, m proto.Message) {
	r.t.Helper()
	var err error
	r.sequence, err = r.Bus.Append(r.t.Context(), bus.NewMessage(subject, m))
	require.NoError(r.t, err)
}

// Sync waits until all that the test has published is recorded.
func (r *Rig) Sync() {
	r.t.Helper()
	r.Await(`SELECT installation = $1 AND sequence >= $2 FROM history_position`, r.Bus.Installation(), r.sequence)
}

// Await waits until a query says true.
func (r *Rig) Await(query string, args ...any) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		var met bool
		require.NoError(c, r.Pool.QueryRow(r.t.Context(), query, args...).Scan(&met))
		assert.True(c, met, "%s; failing: %v", query, r.Monitor.Problems())
	}, Patience, 10*time.Millisecond)
}

// Count returns how many rows follow FROM.
func (r *Rig) Count(from string, args ...any) (count int) {
	r.t.Helper()
	require.NoError(r.t, r.Pool.QueryRow(r.t.Context(), `SELECT count(*) FROM `+from, args...).Scan(&count))
	return count
}

// Delivery returns an event's first delivery, as the API shows it.
func (r *Rig) Delivery(p *wire.Parcel) api.Delivery {
	r.t.Helper()
	delivery, err := r.History.GetDelivery(r.t.Context(), Admin, ID(p))
	require.NoError(r.t, err)
	return delivery
}

// ID returns the id of an event's first delivery.
func ID(p *wire.Parcel) string {
	return wire.DeliveryID(p.GetEvent().GetStamp(), p.GetDeliveries()[0].GetWebhookId())
}

// Outcome returns what became of an event's first delivery at an attempt, or without one if that is 0.
func Outcome(p *wire.Parcel, attempt int, state wire.State) *wire.Outcome {
	e, d := p.GetEvent(), p.GetDeliveries()[0]
	o := &wire.Outcome{
		Stamp: e.GetStamp(), Tenant: e.GetTenant(), TestMode: e.GetTestMode(), WebhookId: d.GetWebhookId(), Run: d.GetRun(), State: state,
	}
	if attempt == 0 {
		return o
	}
	now := time.Now()
	o.Attempt = &wire.Attempt{Number: int32(attempt), StartedMicros: now.UnixMicro(), Timestamp: now.Unix(), StatusCode: http.StatusOK}
	if state != Succeeded {
		o.Attempt.StatusCode, o.Attempt.ErrorKind, o.Attempt.Error = http.StatusBadGateway, "status", "the endpoint answered 502"
	}
	if state == Pending {
		o.NextAttemptMicros = now.Add(time.Minute).UnixMicro()
	}
	return o
}

// Outcomes returns the [Outcome] of each event's first attempt.
func Outcomes(parcels []*wire.Parcel, state wire.State) []*wire.Outcome {
	outcomes := make([]*wire.Outcome, len(parcels))
	for i, p := range parcels {
		outcomes[i] = Outcome(p, 1, state)
	}
	return outcomes
}

// The states, by shorter names.
const (
	Pending   = wire.State_STATE_PENDING
	Succeeded = wire.State_STATE_SUCCEEDED
	Dead      = wire.State_STATE_DEAD
	Cancelled = wire.State_STATE_CANCELLED
)

// Refused asserts that err is a problem with a code.
func Refused(t testing.TB, err error, code string) {
	t.Helper()
	if p := problem.From(err); assert.NotNil(t, p, "want the problem %s, not: %v", code, err) {
		assert.Equal(t, code, p.Code, p.Error())
	}
}
