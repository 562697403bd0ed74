package history_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
)

func TestCatchingUpSkipsNoEvent(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	var want, got []string
	params := api.ListEventsParams{Order: new(api.SortOrderAsc), Limit: new(25)}
	// The second round is more than a page may hold.
	for _, size := range []int{10, 500 << 10} {
		for range 30 {
			e := r.Event(acme, "a")
			e.Event.Data, want = bytes.Repeat([]byte("x"), size), append(want, e.GetEvent().GetId())
			r.Match(e, r.Event(access.Caller{Tenant: "acme", TestMode: true}, "a"))
		}
		r.Sync()
		for more := true; more; {
			page, err := r.History.ListEvents(t.Context(), acme, params)
			require.NoError(t, err)
			assert.LessOrEqual(t, len(page.Data)*size, 8<<20)
			for _, e := range page.Data {
				assert.Len(t, e.Data, size)
				got, params.Cursor = append(got, e.ID), &e.Cursor
			}
			more = page.NextCursor != nil
		}
		assert.Equal(t, want, got)
	}
}

func TestAnEventTellsWhyWebhooksWereSkipped(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	all := []string{"*"}
	create := func(rule *wire.Rule) string {
		rule.WebhookId = r.Webhook(acme)
		r.Change(&wire.Change{Tenant: "acme", Rule: rule})
		return rule.GetWebhookId()
	}
	remove := func(id string) {
		require.NoError(t, r.Webhooks.Delete(t.Context(), acme, id))
		r.Change(&wire.Change{Tenant: "acme", Rule: &wire.Rule{WebhookId: id}, Deleted: true})
	}
	matched, off := create(&wire.Rule{Enabled: true, EventTypes: all}), create(&wire.Rule{EventTypes: all})
	otherType := create(&wire.Rule{Enabled: true, EventTypes: []string{"b"}})
	otherScope := create(&wire.Rule{Enabled: true, EventTypes: all, Scopes: []string{"eu"}})
	remove(create(&wire.Rule{}))
	e := r.Event(acme, "a", matched)
	e.Event.Traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	r.Match(e)
	r.Change(&wire.Change{Tenant: "acme", Rule: &wire.Rule{WebhookId: off, Enabled: true, EventTypes: all}})
	remove(otherType)
	later := create(&wire.Rule{Enabled: true, EventTypes: all})
	r.Sync()

	story, err := r.History.GetEvent(t.Context(), ht.Admin, e.GetEvent().GetId())
	require.NoError(t, err)
	reasons := map[string]api.SkipReason{}
	for _, s := range *story.Skipped {
		reasons[s.WebhookID] = s.Reason
	}
	assert.Equal(t, map[string]api.SkipReason{off: "off", otherType: "type", otherScope: "scope", later: "createdLater"}, reasons)
	assert.Len(t, *story.Deliveries, 1)
	assert.Equal(t, "0af7651916cd43dd8448eb211c80319c", *story.TraceID)
}

func TestAnIDThatRepeatsStaysInItsTenant(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme, other := r.Tenant("acme"), r.Tenant("other")
	events := append(r.Events(2, acme, r.Webhook(acme)), r.Event(other, "a", r.Webhook(other)))
	id := events[0].GetEvent().GetId()
	events[1].Event.Id, events[2].Event.Id = id, id
	r.Match(events...)
	r.Sync()

	for caller, deliveries := range map[access.Caller]int{acme: 2, other: 1, ht.Admin: 1} {
		story, err := r.History.GetEvent(t.Context(), caller, id)
		require.NoError(t, err)
		assert.Len(t, *story.Deliveries, deliveries)
	}
	inTestMode := acme
	inTestMode.TestMode = true
	_, err := r.History.GetEvent(t.Context(), inTestMode, id)
	ht.Refused(t, err, "not_found")
	for _, stranger := range []access.Caller{other, inTestMode} {
		_, err = r.History.GetDelivery(t.Context(), stranger, ht.ID(events[0]))
		ht.Refused(t, err, "not_found")
	}
	_, err = r.History.GetDelivery(t.Context(), acme, wire.DeliveryID(events[0].GetEvent().GetStamp(), r.Webhook(acme)))
	ht.Refused(t, err, "not_found")
}

func TestADeliveryShowsEachAttemptOnce(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	e := r.Event(acme, "a", r.Webhook(acme))
	first, second := ht.Outcome(e, 1, ht.Pending), ht.Outcome(e, 2, ht.Pending)
	first.Attempt.SecretHeaders, first.Attempt.DurationMicros = []string{"authorization"}, 1500
	r.Match(e)
	r.Report(second, first, first)
	r.Sync()

	d := r.Delivery(e)
	require.Len(t, *d.Attempts, 2)
	assert.Equal(t, 2, d.AttemptCount)
	assert.Equal(t, second.GetNextAttemptMicros(), time.Time(*d.NextAttemptAt).UnixMicro())
	attempt := (*d.Attempts)[0]
	headers := *attempt.RequestHeaders
	assert.Equal(t, []any{1, 1.5, "[redacted]", d.EventID}, []any{attempt.Number, attempt.DurationMs, headers["authorization"], headers["webhook-id"]})
}

func TestTheFeedFollowsAttemptsInTheOrderRecorded(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme, other := r.Tenant("acme"), r.Tenant("other")
	events, foreign := r.Events(4, acme, r.Webhook(acme)), r.Event(other, "a", r.Webhook(other))
	r.Match(append(events, foreign)...)
	r.Report(ht.Outcome(events[0], 1, ht.Pending))
	r.Sync()
	params := api.FollowAttemptsParams{Limit: new(2)}
	follow := func() (ids []string) {
		feed, err := r.History.FollowAttempts(t.Context(), acme, params)
		require.NoError(t, err)
		for _, n := range feed.Data {
			ids = append(ids, n.DeliveryID)
		}
		params.Cursor = &feed.NextCursor
		return ids
	}
	assert.Empty(t, follow())

	r.Report(ht.Outcome(events[2], 1, ht.Succeeded), ht.Outcome(foreign, 1, ht.Dead), ht.Outcome(events[3], 0, ht.Cancelled),
		ht.Outcome(events[1], 1, ht.Dead), ht.Outcome(events[0], 2, ht.Succeeded))
	r.Sync()
	assert.Equal(t, []string{ht.ID(events[2]), ht.ID(events[1])}, follow())
	assert.Equal(t, []string{ht.ID(events[0])}, follow())
	assert.Empty(t, follow())
}

func TestDeadLettersOfBothKinds(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	acme.TestMode = true
	hook := r.Webhook(acme)
	older := r.Event(acme, "a", hook)
	message := &wire.Unreadable{Stamp: r.Stamp(), Subject: "hookline.events.acme.live.b", Reason: "no JSON", Body: []byte("\xff"), Size: 9}
	newer, messageID := r.Event(acme, "b", hook), wire.UnreadableID(message.GetStamp())
	r.Fanout(&wire.Batch{Parcels: []*wire.Parcel{older, newer}, Unreadable: []*wire.Unreadable{message, message}})
	r.Report(ht.Outcome(older, 1, ht.Dead), ht.Outcome(newer, 1, ht.Dead))
	r.Sync()
	list := func(params api.ListDeadLettersParams) (ids []string) {
		for params.Limit = new(1); ; {
			page, err := r.History.ListDeadLetters(t.Context(), ht.Admin, params)
			require.NoError(t, err)
			for _, letter := range page.Data {
				ids = append(ids, letter.ID)
			}
			if params.Cursor = page.NextCursor; page.NextCursor == nil {
				return ids
			}
		}
	}
	assert.Equal(t, []string{ht.ID(newer), messageID, ht.ID(older)}, list(api.ListDeadLettersParams{}))
	assert.Equal(t, []string{ht.ID(newer), messageID}, list(api.ListDeadLettersParams{Tenant: new("acme"), Type: new("b")}))
	assert.Equal(t, []string{ht.ID(newer), ht.ID(older)}, list(api.ListDeadLettersParams{WebhookID: &hook}))
	assert.Equal(t, []string{messageID}, list(api.ListDeadLettersParams{Kind: new(api.DeadLetterKindUnreadable)}))
	assert.Empty(t, list(api.ListDeadLettersParams{Tenant: new("other"), WebhookID: &hook}))

	letter, err := r.History.GetDeadLetter(t.Context(), ht.Admin, messageID)
	require.NoError(t, err)
	assert.Equal(t, []any{"no JSON", []byte("\xff"), true}, []any{letter.Reason, *letter.Body, *letter.Truncated})

	ht.Refused(t, r.History.DiscardDeadLetter(t.Context(), access.Caller{Role: api.RoleViewer}, messageID), "forbidden")
	for _, id := range []string{messageID, ht.ID(newer)} {
		require.NoError(t, r.History.DiscardDeadLetter(t.Context(), ht.Admin, id))
		ht.Refused(t, r.History.DiscardDeadLetter(t.Context(), ht.Admin, id), "not_found")
	}
	assert.Equal(t, []string{ht.ID(older)}, list(api.ListDeadLettersParams{}))
	assert.Equal(t, api.DeliveryStatusDead, r.Delivery(newer).Status)
	assert.Equal(t, 1, r.Count("tallies, generate_series(1, count)"))
	log, err := audit.List(t.Context(), r.Pool, ht.Admin, api.ListAuditLogParams{})
	require.NoError(t, err)
	assert.Equal(t, []string{"dead_letter.discarded", ht.ID(newer)}, []string{log.Data[0].Action, log.Data[0].Target})
}

func TestBadRequestsAreNamed(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	for field, params := range map[string]api.ListDeliveriesParams{
		"webhookId": {WebhookID: new("' OR 1=1")}, "eventId": {EventID: new("")}, "type": {Type: new("a.*")},
		"status": {Status: new(api.DeliveryStatus("events t --"))}, "order": {Order: new(api.SortOrder("up"))},
		"cursor": {Cursor: new("e30")}, "limit": {Limit: new(1001)},
	} {
		_, err := r.History.ListDeliveries(t.Context(), ht.Admin, params)
		ht.Refused(t, err, "invalid_field")
		require.ErrorContains(t, err, field+": ")
	}
	_, err := r.History.ListDeliveries(t.Context(), access.Caller{Role: api.RoleProducer}, api.ListDeliveriesParams{})
	ht.Refused(t, err, "forbidden")
	_, err = r.History.ListDeadLetters(t.Context(), r.Tenant("acme"), api.ListDeadLettersParams{})
	ht.Refused(t, err, "not_found")

	list, err := r.History.ListEvents(t.Context(), ht.Admin, api.ListEventsParams{Since: &time.Time{}, Until: new(time.Now().AddDate(7000, 0, 0))})
	require.NoError(t, err)
	assert.Equal(t, api.EventList{Data: []api.Event{}}, list)
}

func TestAWebhookKeepsTheDeliveriesOfATypeThatItNoLongerTakes(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	acme := r.Tenant("acme")
	hook := r.Webhook(acme, `{"eventTypes":["new"]}`)
	r.Change(&wire.Change{Tenant: "acme", Rule: &wire.Rule{WebhookId: hook, Enabled: true, EventTypes: []string{"old.*"}}})
	r.Match(r.Event(acme, "old.a", hook), r.Event(acme, "never"), r.Event(acme, "new", hook))
	r.Sync()
	for eventType, want := range map[string]int{"old.a": 1, "new": 1, "never": 0} {
		list, err := r.History.ListDeliveries(t.Context(), acme, api.ListDeliveriesParams{WebhookID: &hook, Type: &eventType})
		require.NoError(t, err)
		assert.Len(t, list.Data, want, eventType)
	}
}
