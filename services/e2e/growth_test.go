package e2e_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func gauge(t *testing.T, p *harness.Process, name string) float64 {
	t.Helper()
	text, err := p.Ops(t.Context(), "/metrics")
	require.NoError(t, err)
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(text)
	require.NotNil(t, match, name)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(t, err)
	return value
}

// liveHeap returns the bytes that a process holds after a garbage collection.
func liveHeap(t *testing.T, p *harness.Process) float64 {
	t.Helper()
	_, err := p.Ops(t.Context(), "/debug/pprof/heap?gc=1")
	require.NoError(t, err)
	return gauge(t, p, "go_memstats_heap_alloc_bytes")
}

// baseline is a measure before the load, and how far above that it may stay.
type baseline struct {
	name          string
	measure       func() float64
	before, slack float64
}

func takeBaselines(t *testing.T, s *systest.System) (all []baseline) {
	t.Helper()
	take := func(name string, slack float64, measure func() float64) {
		all = append(all, baseline{name, measure, measure(), slack})
	}
	for _, name := range []string{"go_goroutines", "process_open_fds"} {
		take(name, 5, func() float64 { return gauge(t, s.Dispatchers[0], name) })
	}
	for _, p := range []*harness.Process{s.Registries[0], s.Fanouts[0], s.Dispatchers[0]} {
		take("the heap of "+p.Name, 4<<20, func() float64 { return liveHeap(t, p) })
	}
	return all
}

func TestEverythingReturnsToItsBaselineAfterLoad(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Env: []string{"HOOKLINE_DUPLICATE_WINDOW=1s", "HOOKLINE_PPROF=true"}})
	tenant := s.Tenant("acme")
	drained(tenant)
	baselines := takeBaselines(t, s)

	// A receiver of the harness would keep every request.
	var arrived atomic.Int64
	receiver := s.ServeTLS(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Add(1) }))
	const webhooks, batches, batchSize = 10, 10, 1000
	for range webhooks {
		tenant.Webhook(receiver.URL)
	}
	for range batches {
		publishMany(tenant, "a", batchSize, 1000)
	}
	systest.Await(t, func() error {
		if n := arrived.Load(); n < webhooks*batches*batchSize {
			return fmt.Errorf("only %d deliveries have arrived", n)
		}
		return nil
	})

	nc := s.NATS()
	systest.Await(t, func() error {
		for _, name := range []string{"HOOKLINE_EVENTS", "HOOKLINE_DELIVERIES", "HOOKLINE_PARKED"} {
			stream, err := nc.Stream(t.Context(), name)
			if err != nil {
				return err
			}
			if n := stream.CachedInfo().State.Msgs; n > 0 {
				return fmt.Errorf("%s still has %d messages", name, n)
			}
		}
		return nil
	})
	for _, b := range baselines {
		systest.Await(t, func() error {
			if now := b.measure(); now > b.before+b.slack {
				return fmt.Errorf("%s is %.0f, and was %.0f", b.name, now, b.before)
			}
			return nil
		})
		t.Logf("%s: %.0f before, %.0f after", b.name, b.before, b.measure())
	}
}
