package e2e_test

import (
	"fmt"
	"regexp"
	"strconv"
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

func TestEverythingReturnsToItsBaselineAfterLoad(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Env: []string{"HOOKLINE_DUPLICATE_WINDOW=1s"}})
	tenant, r, dispatcher := s.Tenant("acme"), s.Receiver(), s.Dispatchers[0]
	drained(tenant)
	baseline := map[string]float64{}
	for _, name := range []string{"go_goroutines", "process_open_fds"} {
		baseline[name] = gauge(t, dispatcher, name)
	}

	const webhooks, batches = 5, 3
	for range webhooks {
		tenant.Webhook(r.URL)
	}
	for range batches {
		publishMany(tenant, "a", 1000, 1000)
	}
	r.Await(webhooks * batches * 1000)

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
	systest.Await(t, func() error {
		const slack = 5
		for name, before := range baseline {
			if now := gauge(t, dispatcher, name); now > before+slack {
				return fmt.Errorf("%s is %v, and was %v", name, now, before)
			}
		}
		return nil
	})
}
