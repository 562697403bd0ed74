package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// publishMany publishes n events of a type in one batch, and returns their ids.
func publishMany(tenant systest.API, eventType string, n, bytes int) (ids []string) {
	e := harness.JSON{"tenant": tenant.Client.Tenant, "type": eventType, "testMode": false, "data": harness.JSON{"a": strings.Repeat("x", bytes)}}
	answer := systest.Call[api.BatchResults](tenant, http.MethodPost, "/v1/event-batches", harness.JSON{"events": slices.Repeat([]any{e}, n)})
	for _, result := range answer.Results {
		ids = append(ids, *result.ID)
	}
	return ids
}

func TestEndpointsThatHangHoldUpNoOther(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	tenant, healthy, hanging := s.Tenant("acme"), s.Receiver(), s.Receiver()
	recovered := make(chan struct{})
	recoverOnce := sync.OnceFunc(func() { close(recovered) })
	defer recoverOnce()
	hanging.Answer(func(http.ResponseWriter, harness.Request) { <-recovered })
	const endpoints, events = 3, 2000
	for range endpoints {
		tenant.Webhook(hanging.URL, harness.JSON{"timeout": "30s"})
	}
	tenant.Webhook(healthy.URL)

	healthy.AwaitIDs(slices.Concat(publishMany(tenant, "a", events/2, 4000), publishMany(tenant, "a", events/2, 4000))...)
	assert.LessOrEqual(t, len(hanging.Requests()), endpoints*64)

	recoverOnce()
	drained(tenant)
	assert.Len(t, hanging.Requests(), endpoints*(events+1), "each is sent once, however long it waited")
}

func TestLimitsHoldAcrossDispatchers(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Dispatchers: 2})
	tenant, narrow, slow := s.Tenant("acme"), s.Receiver(), s.Receiver()
	var inFlight atomic.Int32
	narrow.Answer(func(http.ResponseWriter, harness.Request) {
		defer inFlight.Add(-1)
		assert.LessOrEqual(t, inFlight.Add(1), int32(3))
		time.Sleep(40 * time.Millisecond) // The endpoint's latency.
	})
	const perSecond, events = 50, 200
	tenant.Webhook(narrow.URL, harness.JSON{"maxConcurrency": 3})
	tenant.Webhook(slow.URL, harness.JSON{"maxPerSecond": perSecond})

	began := time.Now()
	ids := publishMany(tenant, "a", events, 10)
	for _, dispatcher := range s.Dispatchers {
		slow.Await(len(slow.Requests()) + 10)
		require.NoError(t, dispatcher.Stop())
		s.Up(dispatcher)
	}
	ids = append(ids, drained(tenant))

	assert.Equal(t, eachOnce(ids...), arrivals(narrow))
	assert.Equal(t, eachOnce(ids...), arrivals(slow))
	const handovers = 4
	assert.GreaterOrEqual(t, slow.Requests()[events].At.Sub(began), (events-handovers)*time.Second/perSecond)
}
