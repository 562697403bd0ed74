package e2e_test

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func TestAnEventRightAfterACreateIsNeverMissed(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Registries: 2})
	tenant, r := s.Tenant("acme"), s.Receiver()
	creator, publisher := tenant.Client, tenant.Via(s.Registries[1]).Client

	ids := make([]string, 1000)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range ids {
		group.Go(func() (err error) {
			eventType := "type" + strconv.Itoa(i)
			if _, err = creator.CreateWebhook(t.Context(), r.URL, harness.JSON{"eventTypes": []string{eventType}}); err == nil {
				ids[i], err = publisher.Publish(t.Context(), eventType, "{}")
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	drained(tenant)
	assert.Equal(t, eachOnce(ids...), arrivals(r))
}

func TestBoundariesHoldWhileFanoutIsDown(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	tenant, r, nc := s.Tenant("acme"), s.Receiver(), s.NATS()
	require.NoError(t, s.Fanouts[0].Stop())

	tenant.Publish("a", "{}")
	path := "/v1/webhooks/" + tenant.Webhook(r.URL, harness.JSON{"eventTypes": []string{"a"}}).ID
	var (
		random          = rand.New(rand.NewPCG(3, 4))
		types           = []string{"a", "b"}
		enabled, listed = true, "a"
		wanted          []string
	)
	for i := range 200 {
		eventType := types[random.IntN(2)]
		id := "00000000-0000-4000-8000-" + strconv.Itoa(1e11+i)
		switch random.IntN(5) {
		case 0:
			enabled = !enabled
			tenant.Must(http.MethodPatch, path, harness.JSON{"enabled": enabled})
			continue
		case 1:
			listed = eventType
			tenant.Must(http.MethodPatch, path, harness.JSON{"eventTypes": []string{listed}})
			continue
		case 2:
			nc.Send("hookline.events.acme.live."+eventType, `{"id":"`+id+`","data":{}}`)
		default:
			id = tenant.Publish(eventType, "{}")
		}
		if enabled && eventType == listed {
			wanted = append(wanted, id)
		}
	}
	require.NotEmpty(t, wanted)

	s.Up(s.Fanouts[0])
	drained(tenant)
	assert.Equal(t, eachOnce(wanted...), arrivals(r))
}

func TestParallelPublishesWithOneKeyAreOneEvent(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Registries: 2})
	var ids []string
	for _, name := range []string{"acme", "other"} {
		tenant, r := s.Tenant(name), s.Receiver()
		tenant.Webhook(r.URL)
		answers := make([]string, 20)
		var running sync.WaitGroup
		for i := range answers {
			client := tenant.Via(s.Registries[i%2]).WithHeader("Idempotency-Key", "order-1").Client
			running.Go(func() {
				var err error
				answers[i], err = client.Publish(t.Context(), "a", "{}")
				assert.NoError(t, err)
			})
		}
		running.Wait()
		assert.Len(t, eachOnce(answers...), 1)
		assert.Equal(t, eachOnce(answers[0], drained(tenant)), arrivals(r))
		ids = append(ids, answers[0])
	}
	assert.NotEqual(t, ids[0], ids[1])
}
