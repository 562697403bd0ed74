package history_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// fate is a series of outcomes that a dispatcher may report, and the status that follows.
type fate struct {
	states []wire.State
	status api.DeliveryStatus
}

var fates = []fate{
	{nil, api.DeliveryStatusPending},
	{[]wire.State{ht.Pending, ht.Pending}, api.DeliveryStatusPending},
	{[]wire.State{ht.Succeeded}, api.DeliveryStatusSucceeded},
	{[]wire.State{ht.Pending, ht.Succeeded}, api.DeliveryStatusSucceeded},
	{[]wire.State{ht.Pending, ht.Dead}, api.DeliveryStatusDead},
	{[]wire.State{ht.Dead, ht.Succeeded}, api.DeliveryStatusSucceeded},
	{[]wire.State{ht.Pending, ht.Cancelled}, api.DeliveryStatusCancelled},
	{[]wire.State{ht.Cancelled, ht.Succeeded}, api.DeliveryStatusSucceeded},
}

type expected struct {
	*wire.Event
	webhook string
	status  api.DeliveryStatus
}

// TestEveryListAgreesWithAModel records events and outcomes that repeat, come in any order and
// spread over transactions and partitions, and pages through lists with random filters.
func TestEveryListAgreesWithAModel(t *testing.T) {
	t.Parallel()
	r, random := ht.Start(t), rand.New(rand.NewPCG(1, 2))
	acme, other := r.Tenant("acme"), r.Tenant("other")
	acmeTest := acme
	acmeTest.TestMode = true
	callers := []access.Caller{acme, acmeTest, other}
	all := recordAtRandom(t, r, random, callers)

	counts := map[api.DeliveryStatus]int{}
	for _, d := range all {
		counts[d.status]++
	}
	require.Len(t, counts, 4)
	assert.Equal(t, counts[api.DeliveryStatusDead], r.Count(`tallies, generate_series(1, count) WHERE name = 'dead'`))

	found := 0
	for range 150 {
		caller := pick(random, append(callers, ht.Admin, ht.Admin))
		params := api.ListDeliveriesParams{
			WebhookID: sometimes(random, pick(random, all).webhook), Type: sometimes(random, pick(random, all).GetType()),
			Status: sometimes(random, pick(random, all).status), Order: sometimes(random, api.SortOrderAsc),
			Since: sometimes(random, wire.StampTime(pick(random, all).GetStamp())),
			Until: sometimes(random, wire.StampTime(pick(random, all).GetStamp())), Limit: new(7 + random.IntN(40)),
		}
		if random.IntN(8) == 0 {
			params.EventID, params.Limit = &pick(random, all).Id, new(1)
		}
		want := selectFrom(all, caller, params)
		found += len(want)
		require.Equal(t, want, listAll(t, r, caller, params), "%+v asks for %+v", caller, params)
	}
	assert.Greater(t, found, 2000)
}

func recordAtRandom(t *testing.T, r *ht.Rig, random *rand.Rand, callers []access.Caller) (all []expected) {
	t.Helper()
	webhooks := map[access.Caller][]string{}
	for _, caller := range callers {
		webhooks[caller] = []string{r.Webhook(caller), r.Webhook(caller), r.Webhook(caller)}
	}
	const rounds = 5
	var parcels [rounds][]*wire.Parcel
	var outcomes [rounds][]*wire.Outcome
	for range 150 {
		caller, round := pick(random, callers), random.IntN(rounds)
		r.Age = time.Duration(random.IntN(3)) * 24 * time.Hour
		e := r.Event(caller, pick(random, []string{"a.b", "a.c", "d"})).GetEvent()
		parcels[round] = append(parcels[round], &wire.Parcel{Event: e})
		for _, webhook := range webhooks[caller][random.IntN(4):] {
			p, f := &wire.Parcel{Event: e, Deliveries: []*wire.Delivery{{WebhookId: webhook}}}, pick(random, fates)
			all = append(all, expected{e, webhook, f.status})
			// The delivery may come later than its event, and anything may come twice.
			first := min(round+random.IntN(8)/7, rounds-1)
			later := func() int { return first + random.IntN(rounds-first) }
			for _, at := range []int{first, later()}[:1+random.IntN(5)/4] {
				parcels[at] = append(parcels[at], p)
			}
			for i, state := range f.states {
				o := ht.Outcome(p, i+1, state)
				for _, at := range []int{later(), later()}[:1+random.IntN(5)/4] {
					outcomes[at] = append(outcomes[at], o)
				}
			}
		}
	}
	for round := range rounds {
		r.Match(parcels[round]...)
		r.Report(outcomes[round]...)
		r.Sync()
		if round == 1 {
			require.NoError(t, ledger.Write(t.Context(), r.Pool, func(tx pgx.Tx) error {
				_, err := ledger.PromoteStale(t.Context(), tx, 0)
				return err
			}))
			require.Zero(t, r.Count("unattempted"))
		}
	}
	require.NotZero(t, r.Count("unattempted"))
	return all
}

func selectFrom(all []expected, caller access.Caller, p api.ListDeliveriesParams) (lines []string) {
	matches := slices.DeleteFunc(slices.Clone(all), func(d expected) bool {
		accepted := wire.StampTime(d.GetStamp())
		return !caller.Sees(d.GetTenant(), d.GetTestMode()) || api.Value(p.WebhookID, d.webhook) != d.webhook ||
			api.Value(p.EventID, d.GetId()) != d.GetId() || api.Value(p.Type, d.GetType()) != d.GetType() ||
			api.Value(p.Status, d.status) != d.status ||
			p.Since != nil && accepted.Before(*p.Since) || p.Until != nil && !accepted.Before(*p.Until)
	})
	slices.SortFunc(matches, func(a, b expected) int {
		return cmp.Or(cmp.Compare(a.GetStamp(), b.GetStamp()), cmp.Compare(a.webhook, b.webhook))
	})
	if p.Order == nil {
		slices.Reverse(matches)
	}
	for _, d := range matches {
		lines = append(lines, fmt.Sprint(d.GetId(), " ", d.webhook, " ", d.status))
	}
	return lines
}

func listAll(t *testing.T, r *ht.Rig, caller access.Caller, params api.ListDeliveriesParams) (lines []string) {
	t.Helper()
	for {
		page, err := r.History.ListDeliveries(t.Context(), caller, params)
		require.NoError(t, err)
		for _, d := range page.Data {
			lines = append(lines, fmt.Sprint(d.EventID, " ", d.WebhookID, " ", d.Status))
		}
		if params.Cursor = page.NextCursor; page.NextCursor == nil {
			return lines
		}
		require.Len(t, page.Data, *params.Limit)
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func sometimes[T any](random *rand.Rand, value T) *T {
	if random.IntN(3) > 0 {
		return nil
	}
	return &value
}
