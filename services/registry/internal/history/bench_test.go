package history_test

import (
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
	"github.com/hookline-dev/hookline/services/registry/internal/status"
)

var attempts = flag.Int("attempts", 500_000, "how many attempts BenchmarkQueries stores")

// BenchmarkQueries times the lists and look-ups on a large history that has never been analyzed.
func BenchmarkQueries(b *testing.B) {
	r := ht.New(b, databasetest.Pool(b))
	r.Populate(*attempts)
	ctx, callers := b.Context(), map[string]access.Caller{"all": ht.Admin}
	for _, name := range []string{"large", "usual", "unmatched", "outage"} {
		callers[name] = access.Caller{Role: api.RoleTenant, Tenant: name + "-0"}
	}
	run := func(name string, query func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := query()
				require.NoError(b, err)
			}
		})
	}
	old := time.Now().Add(-ht.Retention / 2)
	for who, caller := range callers {
		for what, p := range filters(b, r, caller, old) {
			run("deliveries/"+who+"/"+what, func() (any, error) { return r.History.ListDeliveries(ctx, caller, p) })
			if p.Status != nil || p.EventID != nil {
				continue
			}
			letters := api.ListDeadLettersParams{Tenant: api.Optional(caller.Tenant), WebhookID: p.WebhookID, Type: p.Type, Until: p.Until}
			run("dead letters/"+who+"/"+what, func() (any, error) { return r.History.ListDeadLetters(ctx, ht.Admin, letters) })
			if p.WebhookID == nil {
				events := api.ListEventsParams{Type: p.Type, Since: p.Since, Until: p.Until, Order: p.Order}
				run("events/"+who+"/"+what, func() (any, error) { return r.History.ListEvents(ctx, caller, events) })
			}
		}
		feed := api.FollowAttemptsParams{Cursor: new(paging.Cursor(map[string]string{"p": "1"}))}
		run("attempts/"+who, func() (any, error) { return r.History.FollowAttempts(ctx, caller, feed) })
		run("webhooks/"+who, func() (any, error) { return r.Webhooks.List(ctx, caller, api.ListWebhooksParams{}) })
		if d, ok := sample(b, r, caller, old); ok {
			run("event/"+who, func() (any, error) { return r.History.GetEvent(ctx, caller, d.EventID) })
			run("delivery/"+who, func() (any, error) { return r.History.GetDelivery(ctx, caller, d.ID) })
		}
	}
	run("status", func() (any, error) { return status.New(r.Pool, r.Bus).Get(ctx, ht.Admin) })
}

func sample(b *testing.B, r *ht.Rig, caller access.Caller, since time.Time) (api.Delivery, bool) {
	b.Helper()
	list, err := r.History.ListDeliveries(b.Context(), caller, api.ListDeliveriesParams{Since: &since, Order: new(api.SortOrderAsc)})
	require.NoError(b, err)
	if len(list.Data) == 0 {
		return api.Delivery{}, false
	}
	return list.Data[0], true
}

// filters returns each filter alone, with a status, and with a webhook.
func filters(b *testing.B, r *ht.Rig, caller access.Caller, old time.Time) map[string]api.ListDeliveriesParams {
	b.Helper()
	single := map[string]api.ListDeliveriesParams{
		"newest": {}, "oldest": {Order: new(api.SortOrderAsc)}, "since": {Since: &old}, "until": {Until: &old},
		"common type": {Type: new("order.paid")}, "rare type": {Type: new("order.rare")},
		"unknown type": {Type: new("unknown")}, "unwanted type": {Type: new("unwanted")},
	}
	if d, ok := sample(b, r, caller, old); ok {
		single["event"] = api.ListDeliveriesParams{EventID: &d.EventID}
		single["webhook"] = api.ListDeliveriesParams{WebhookID: &d.WebhookID}
		single["webhook, rare type"] = api.ListDeliveriesParams{WebhookID: &d.WebhookID, Type: new("order.rare")}
		single["webhook, until"] = api.ListDeliveriesParams{WebhookID: &d.WebhookID, Until: &old}
	}
	all := map[string]api.ListDeliveriesParams{}
	for name, p := range single {
		all[name] = p
		for _, s := range []api.DeliveryStatus{"pending", "succeeded", "dead", "cancelled"} {
			p.Status = &s
			all[name+", "+string(s)] = p
		}
	}
	return all
}
