package registry_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/services/registry"
)

func TestPutCreatesOnceAndThenRenames(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t)
	responses := together(8, func(int) response { return admin.do("PUT", "/v1/tenants/new", `{"name":"New"}`) })
	assert.Equal(t, map[int]int{201: 1, 200: 7}, statuses(responses))
	changes, _ := s.intake("new")
	assert.Len(t, changes, 1)

	admin.do("PUT", "/v1/tenants/new", `{"id":"new","name":"Newer"}`).is(200)
	want := read[api.Tenant](responses[0])
	want.Name = new("Newer")
	assert.Equal(t, want, read[api.Tenant](admin.get("/v1/tenants/new").is(200)))
}

func TestDeletingATenantErasesItAndFreesItsNames(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	ids := []string{acme.with("Idempotency-Key", "k").create("").ID, admin.as("acme", "test").create("").ID}
	acme.delete("/v1/webhooks/" + acme.create("").ID).is(204)
	before, _ := s.intake("acme")
	admin.delete("/v1/tenants/acme").is(204)

	changes, _ := s.intake("acme")
	changes = changes[len(before):]
	require.Len(t, changes, 3)
	assert.ElementsMatch(t, ids, []string{changes[0].GetRule().GetWebhookId(), changes[1].GetRule().GetWebhookId()})
	assert.Nil(t, changes[2].GetRule())
	for _, change := range changes {
		assert.True(t, change.GetDeleted())
	}
	assert.True(t, s.published(ids[0]).GetDeleted())
	for _, table := range []string{"tenants", "keys", "webhooks", "idempotency_records", "outbox"} {
		assert.Zero(t, s.count(table), table)
	}
	admin.delete("/v1/tenants/acme").is(404)
	admin.post("/v1/tenants/acme/events", anEvent).refuses(404, "not_found", "")
	require.Eventually(t, func() bool { return acme.get("/v1/webhooks").status == 401 }, patience, tick)

	admin.post("/v1/tenants", `{"id":"acme"}`).is(201)
	admin.as("acme", "live").create(`"id":"` + ids[0] + `"`)
	assert.Greater(t, s.published(ids[0]).GetFirstVersion(), changes[2].GetVersion())
}

func TestNoWebhookSurvivesARaceWithItsTenantsErasure(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t)
	acme := admin.as("acme", "live")
	existing := []string{acme.create("").ID, acme.create("").ID}
	for _, r := range together(31, func(i int) response {
		switch {
		case i == 20:
			return admin.delete("/v1/tenants/acme")
		case i%3 == 0:
			return acme.do("PATCH", "/v1/webhooks/"+existing[0], `{"paused":true}`)
		case i%3 == 1:
			return acme.delete("/v1/webhooks/" + existing[1])
		default:
			return acme.with("Idempotency-Key", strconv.Itoa(i)).post("/v1/webhooks", hook(""))
		}
	}) {
		assert.Contains(t, []int{200, 201, 204, 404}, r.status, "%s: %s", r.request, r.body)
		if r.status == 201 {
			existing = append(existing, read[api.Webhook](r).ID)
		}
	}
	for _, id := range existing {
		assert.True(t, s.published(id).GetDeleted())
	}
}

func TestFirstUseCreatesATenantIfTheOperatorSaysSo(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t, func(c *registry.Config) { c.AutoCreateTenants = true })
	admin.as("only-read", "live").get("/v1/webhooks").is(200)
	admin.get("/v1/tenants/only-read").is(404)

	admin.platformKey("producer").post("/v1/tenants/by-event/events", anEvent).is(202)
	admin.platformKey("gateway").as("by-webhook", "live").create("")
	admin.tenantKey("by-key", "live")
	for _, id := range []string{"by-event", "by-webhook", "by-key"} {
		admin.get("/v1/tenants/" + id).is(200)
		changes, _ := s.intake(id)
		assert.Nil(t, changes[0].GetRule())
	}

	acme.get("/v1/webhooks").is(200)
	admin.delete("/v1/tenants/acme").is(204)
	assert.Contains(t, []int{401, 404}, acme.post("/v1/webhooks", hook("")).status)
	admin.get("/v1/tenants/acme").is(404)
}

func TestPublishingOverHTTP(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t)
	producer := admin.platformKey("producer")
	producer.post("/v1/tenants/new/events", anEvent).refuses(404, "not_found", "")
	admin.via(s.start().ready()).post("/v1/tenants", `{"id":"new"}`).is(201)

	const trace, data = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", `{"z":9007199254740993, "a":"R&D \u0000"}`
	keyed := producer.with("Traceparent", trace).with("Idempotency-Key", "k")
	body := strings.Replace(anEvent, "{}", data, 1)
	id := read[api.Accepted](keyed.post("/v1/tenants/new/events", "\uFEFF"+body+"\r\n").is(202)).ID
	assert.Equal(t, id, read[api.Accepted](keyed.post("/v1/tenants/new/events", body).is(202)).ID)
	_, events := s.intake("new")
	require.Len(t, events, 1)
	assert.Equal(t, []string{id, data, trace}, []string{events[0].GetId(), string(events[0].GetData()), events[0].GetTraceparent()})
	assert.Zero(t, s.count("idempotency_records"))

	of := func(tenant string) string { return `{"tenant":"` + tenant + `",` + anEvent[1:] }
	producer.post("/v1/event-batches", `{"events":[`+of("acme")+`,`+of("new")+`]}`).is(202)
	results := read[api.BatchResults](producer.post("/v1/event-batches", `{"events":[`+of("absent")+`,`+of("acme")+`]}`).is(207)).Results
	assert.Equal(t, "not_found", results[0].Error.Code)
	assert.NotNil(t, results[1].ID)

	sized := func(n int) string {
		return strings.Replace(anEvent, "{}", `{"a":"`+strings.Repeat("a", n-len(anEvent)-len(`"a":""`))+`"}`, 1)
	}
	producer.post("/v1/tenants/acme/events", sized(event.MaxBytes)).is(202)
	producer.post("/v1/tenants/acme/events", sized(event.MaxBytes+1)).refuses(413, "too_large", "")
	producer.post("/v1/tenants/acme/events", sized(16<<20)).refuses(413, "too_large", "")
}
