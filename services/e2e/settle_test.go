package e2e_test

import (
	"net/http"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// settled waits until none of an event's deliveries is pending, and returns the event.
func settled(tenant systest.API, eventID string) api.Event {
	return systest.AwaitGet(tenant, "/v1/events/"+eventID, func(e api.Event) bool {
		for _, d := range api.Value(e.Deliveries, nil) {
			if d.Status == api.DeliveryStatusPending {
				return false
			}
		}
		return true
	})
}

// drained waits until all that a tenant has published is done, after which nothing more can arrive.
// It returns the id of one more event, which marks the end.
func drained(tenant systest.API) (markerID string) {
	markerID = tenant.Publish("marker", "{}")
	settled(tenant, markerID)
	systest.AwaitGet(tenant, "/v1/deliveries?status=pending", func(l api.DeliveryList) bool { return len(l.Data) == 0 })
	return markerID
}

// onlyDelivery waits for the end of an event's one delivery, and returns it with its attempts.
func onlyDelivery(tenant systest.API, eventID string) api.Delivery {
	return systest.Call[api.Delivery](tenant, http.MethodGet, "/v1/deliveries/"+(*settled(tenant, eventID).Deliveries)[0].ID, nil)
}

// arrivals counts a receiver's requests by event id.
func arrivals(r systest.Receiver) map[string]int { return r.AwaitIDs() }

func eachOnce(ids ...string) map[string]int {
	counts := map[string]int{}
	for _, id := range ids {
		counts[id] = 1
	}
	return counts
}
