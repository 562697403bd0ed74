package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// load publishes for several tenants, over NATS and through every registry, and keeps what was acknowledged.
type load struct {
	t        *testing.T
	receiver systest.Receiver
	stop     func()

	mu           sync.Mutex
	acknowledged []string
}

func startLoad(t *testing.T, s *systest.System) *load {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	l := &load{t: t, receiver: s.Receiver(), stop: func() { cancel(); running.Wait() }}
	t.Cleanup(l.stop)
	nc := s.NATS()
	for i := range 12 {
		tenant := s.Tenant("tenant" + strconv.Itoa(i)).Via(s.Registries[i%len(s.Registries)])
		tenant.Webhook(l.receiver.URL, harness.JSON{"retry": harness.JSON{"waits": []string{"1s", "1s", "1s"}}})
		running.Go(func() {
			for health.Sleep(ctx, 40*time.Millisecond) == nil {
				ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
				var err error
				id := uuid.NewString()
				if i%3 == 0 {
					_, err = nc.Publish(ctx, "hookline.events."+tenant.Client.Tenant+".live.a", []byte(`{"id":"`+id+`","data":{}}`))
				} else {
					id, err = tenant.Client.Publish(ctx, "a", "{}")
				}
				if cancel(); err == nil {
					l.mu.Lock()
					l.acknowledged = append(l.acknowledged, id)
					l.mu.Unlock()
				}
			}
		})
	}
	return l
}

// flow waits until more events have been acknowledged, and all so far have arrived.
func (l *load) flow() (ids []string) {
	l.t.Helper()
	before := -1
	systest.Await(l.t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if ids = l.acknowledged; before < 0 {
			before = len(ids)
		}
		if len(ids) < before+100 {
			return errors.New("publishing has not resumed")
		}
		return nil
	})
	l.receiver.AwaitIDs(ids...)
	return ids
}

func TestKillingAnyProcessLosesNothing(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Registries: 2, Fanouts: 2, Dispatchers: 2})
	l := startLoad(t, s)
	// A tenth of the events fail first, so that retries are waiting at every kill.
	l.receiver.Answer(func(w http.ResponseWriter, r harness.Request) {
		if r.Try == 1 && r.ID() < "2" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	for _, victims := range [][]*harness.Process{
		{s.Registries[0], s.Fanouts[0], s.Dispatchers[0]},
		{s.Registries[1], s.Fanouts[1], s.Dispatchers[1]},
		{s.Brokers[0].Process},
	} {
		l.flow()
		for _, victim := range victims {
			victim.Kill()
		}
		if len(victims) > 1 {
			l.flow()
		}
		s.Up(victims...)
	}
	ids := l.flow()
	l.stop()

	succeeded := map[string]bool{}
	systest.Await(t, func() error {
		for cursor := ""; ; {
			page := systest.Call[api.DeliveryList](s.API(), http.MethodGet, "/v1/deliveries?status=succeeded&limit=1000"+cursor, nil)
			for _, d := range page.Data {
				succeeded[d.EventID] = true
			}
			if page.NextCursor == nil {
				break
			}
			cursor = "&cursor=" + *page.NextCursor
		}
		for _, id := range ids {
			if !succeeded[id] {
				return fmt.Errorf("history has no success for %s", id)
			}
		}
		return nil
	})
}

func TestARollingRestartRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Registries: 2, Fanouts: 2, Dispatchers: 2})
	l := startLoad(t, s)
	l.receiver.Answer(func(http.ResponseWriter, harness.Request) { time.Sleep(50 * time.Millisecond) }) // The endpoint's latency.
	for _, p := range s.Services() {
		require.NoError(t, p.Stop())
		s.Up(p)
	}
	l.flow()
	for id, count := range arrivals(l.receiver) {
		assert.Equal(t, 1, count, id)
	}
}

func TestADrainFinishesItsAttempts(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	tenant, r, dispatcher := s.Tenant("acme"), s.Receiver(), s.Dispatchers[0]
	answer := make(chan struct{})
	r.Answer(func(http.ResponseWriter, harness.Request) { <-answer })
	tenant.Webhook(r.URL, harness.JSON{"maxConcurrency": 1, "timeout": "30s"})
	inFlight := tenant.Publish("a", "{}")
	queued := tenant.Publish("a", "{}")
	r.Await(1)

	dispatcher.Signal(syscall.SIGTERM)
	awaitLog(t, dispatcher, "gave up a partition")
	close(answer)
	require.NoError(t, dispatcher.Wait())
	s.Up(dispatcher)

	assert.Equal(t, 1, onlyDelivery(tenant, inFlight).AttemptCount)
	assert.Equal(t, 1, onlyDelivery(tenant, queued).AttemptCount)
	assert.Equal(t, eachOnce(inFlight, queued), arrivals(r))
}

func awaitLog(t *testing.T, p *harness.Process, text string) {
	t.Helper()
	systest.Await(t, func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("%s has not logged %q", p.Name, text)
		}
		return nil
	})
}

func TestDeliveriesGoOnWithoutTheDatabase(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	tenant, r := s.Tenant("acme"), s.Receiver()
	tenant.Webhook(r.URL)
	s.Postgres.Kill()
	awaitUnready(t, s.Registries[0], "PostgreSQL")

	s.NATS().Send("hookline.events.acme.live.a", `{"data":{}}`)
	id := r.Await(1)[0].ID()
	require.NoError(t, s.Postgres.Start(t.Context()))
	assert.Equal(t, api.DeliveryStatusSucceeded, onlyDelivery(tenant, id).Status)
}

func TestWorkResumesOnABrokerThatComesBackEmpty(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	tenant, r := s.Tenant("acme"), s.Receiver()
	r.Answer(harness.Statuses(http.StatusInternalServerError))
	tenant.Webhook(r.URL)
	waiting := tenant.Publish("a", "{}")
	systest.AwaitGet(tenant, "/v1/deliveries", func(l api.DeliveryList) bool { return len(l.Data) == 1 && l.Data[0].AttemptCount == 1 })

	s.Brokers[0].Kill()
	for _, p := range s.Services() {
		awaitUnready(t, p, "")
	}
	require.NoError(t, s.Brokers[0].Wipe())
	r.Answer(nil)
	s.Up(s.Processes()...)

	r.AwaitIDs(tenant.Publish("a", "{}"))
	lost := onlyDelivery(tenant, waiting)
	require.Equal(t, api.DeliveryStatusDead, lost.Status)
	tenant.Must(http.MethodPost, "/v1/deliveries/"+lost.ID+"/replay", nil)
	assert.Equal(t, api.DeliveryStatusSucceeded, onlyDelivery(tenant, waiting).Status)
}

func TestFullStorageRefusesAndThenDrains(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Env: []string{"HOOKLINE_EVENTS_MAX_BYTES=2097152", "HOOKLINE_BACKLOG_MAX_BYTES=1048576"}})
	tenant, r := s.Tenant("acme"), s.Receiver()
	tenant.Webhook(r.URL)
	require.NoError(t, s.Dispatchers[0].Stop())

	var ids []string
	publish := func() error {
		id, err := tenant.Client.Publish(t.Context(), "a", `{"a":"`+strings.Repeat("x", 100<<10)+`"}`)
		if err == nil {
			ids = append(ids, id)
		}
		return err
	}
	systest.Await(t, func() error {
		if err := publish(); err == nil || s.Fanouts[0].Ready(t.Context()) == nil {
			return errors.New("storage is not full yet")
		}
		return nil
	})
	require.ErrorContains(t, publish(), "storage_full")

	s.Up(s.Dispatchers[0])
	systest.Await(t, publish)
	assert.Equal(t, eachOnce(ids...), r.AwaitIDs(ids...))
}
