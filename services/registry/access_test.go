package registry_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry"
)

const anEvent = `{"type":"a.b","testMode":false,"data":{}}`

func TestEachRoleMayUseExactlyItsRoutes(t *testing.T) {
	t.Parallel()
	const (
		inspect    = "admin viewer"
		administer = "admin"
		publish    = "admin producer"
		reading    = "admin viewer gateway tenant"
		writing    = "admin gateway tenant"
		anybody    = reading + " producer"
	)
	operations := map[string]struct{ roles, body string }{
		"listTenants": {inspect, ""}, "createTenant": {administer, `{"id":"new"}`}, "getTenant": {inspect, ""},
		"putTenant": {administer, `{"id":"mismatch"}`}, "deleteTenant": {administer, ""},
		"listTenantKeys": {inspect, ""}, "createTenantKey": {administer, `{"mode":"live"}`},
		"getTenantKey": {inspect, ""}, "revokeTenantKey": {administer, ""},
		"listKeys": {inspect, ""}, "createKey": {administer, `{"role":"admin"}`}, "getKey": {inspect, ""}, "revokeKey": {administer, ""},
		"publishEvent": {publish, anEvent}, "publishBatch": {publish, `{"events":[]}`},
		"listEventTypes": {anybody, ""}, "getEventType": {anybody, ""}, "getAsyncAPI": {anybody, ""}, "deleteEventType": {administer, ""},
		"createEventType": {administer, `{"name":"a.b"}`}, "putEventType": {administer, "{}"}, "updateEventType": {administer, "{}"},
		"listWebhooks": {reading, ""}, "createWebhook": {writing, hook("")}, "getWebhook": {reading, ""},
		"updateWebhook": {writing, "{}"}, "deleteWebhook": {writing, ""}, "rotateWebhook": {writing, ""}, "testWebhook": {writing, ""},
		"replayWebhook": {writing, `{"since":"2026-01-01T00:00:00Z"}`}, "getReplay": {reading, ""}, "stopReplay": {writing, ""},
		"listEvents": {reading, ""}, "getEvent": {reading, ""}, "listDeliveries": {reading, ""}, "getDelivery": {reading, ""},
		"replayDelivery": {writing, ""}, "cancelDeliveries": {writing, `{"type":"a.b"}`}, "followAttempts": {reading, ""},
		"listDeadLetters": {inspect, ""}, "getDeadLetter": {inspect, ""}, "discardDeadLetter": {administer, ""},
		"replayDeadLetters": {administer, "{}"}, "getStatus": {inspect, ""}, "listAuditLog": {inspect, ""},
		"createPortalLink": {writing, ""},
	}
	_, admin, acme := open(t)
	callers := map[string]client{"admin": admin, "tenant": acme}
	for _, role := range []string{"viewer", "gateway", "producer"} {
		callers[role] = admin.platformKey(role)
	}
	const hidden = "there is nothing here"

	doc, _ := document()
	for template, item := range doc.Paths.Map() {
		path := strings.NewReplacer("{tenant}", "absent", "{name}", "a.b", "{id}", uuid.NewString()).Replace(template)
		for method, operation := range item.Operations() {
			want, listed := operations[operation.OperationID]
			require.True(t, listed, "say who may %s", operation.OperationID)
			admin.with("Authorization", "").do(method, path, want.body).refuses(401, "unauthorized", "Authorization")
			for role, caller := range callers {
				r := caller.as("acme", "live").do(method, path, want.body)
				switch {
				case slices.Contains(strings.Fields(want.roles), role):
					assert.False(t, r.status == 401 || r.status == 403 || r.status >= 500 || strings.Contains(string(r.body), hidden),
						"%s: %s: %s", role, r.request, r.body)
				case role == "tenant":
					assert.Equal(t, hidden, r.refuses(404, "not_found", ""))
				default:
					r.refuses(403, "forbidden", "")
				}
			}
		}
	}
	assert.Equal(t, hidden, acme.post("/v1/tenants", "not JSON").refuses(404, "not_found", ""))
	assert.Equal(t, hidden, acme.get("/v1/nothing").refuses(404, "not_found", ""))
}

func TestTenantsAndModesAreApart(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t)
	admin.post("/v1/tenants", `{"id":"other"}`).is(201)
	gateway := admin.platformKey("gateway")
	id := acme.create("").ID
	path := "/v1/webhooks/" + id

	for _, stranger := range []client{
		admin.tenantKey("acme", "test"), admin.tenantKey("other", "live"),
		gateway.as("acme", "test"), gateway.as("other", "live"), admin.as("other", "live"),
	} {
		assert.Empty(t, read[api.WebhookList](stranger.get("/v1/webhooks").is(200)).Data)
		for _, r := range []response{
			stranger.get(path), stranger.do("PATCH", path, `{"enabled":false}`), stranger.delete(path),
			stranger.post(path+"/rotate", ""), stranger.post(path+"/test", ""),
		} {
			r.refuses(404, "not_found", "")
		}
	}
	assert.True(t, read[api.Webhook](gateway.as("acme", "live").get(path).is(200)).Enabled)
	assert.True(t, gateway.as("other", "test").create("").TestMode)
	assert.Len(t, read[api.WebhookList](admin.platformKey("viewer").get("/v1/webhooks").is(200)).Data, 2)

	admin.get(path).is(200)
	admin.delete(path).refuses(400, "tenant_required", "Hookline-Tenant")
	gateway.get(path).refuses(400, "tenant_required", "Hookline-Tenant")
	admin.with("Hookline-Tenant", "acme").get(path).refuses(400, "tenant_required", "Hookline-Mode")
	admin.with("Hookline-Mode", "live").get(path).refuses(400, "tenant_required", "Hookline-Tenant")
	admin.as("acme", "Live").get(path).refuses(422, "invalid_field", "Hookline-Mode")
	admin.as("a.b", "live").get(path).refuses(422, "invalid_field", "Hookline-Tenant")
	gateway.as("absent", "live").get("/v1/webhooks").refuses(404, "not_found", "")
	acme.as("other", "test").get("/v1/webhooks").refuses(404, "not_found", "")
}

func TestTheTenantHeadersConfineAnOperator(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t)
	other := admin.as("other", "test")
	other.post("/v1/dead-letters/replay", "").is(202)
	assert.Equal(t, 1, s.count(`replays WHERE filter @> '{"tenant": "other", "testMode": true}'`))
	assert.Len(t, listAll[api.AuditEntry](other, "/v1/audit-log?limit=9"), 1)
	other.get("/v1/dead-letters?tenant=acme").refuses(422, "invalid_field", "tenant")
	other.post("/v1/keys", `{"role":"admin"}`).refuses(422, "invalid_field", "Hookline-Tenant")
	admin.with("Hookline-Tenant", "acme").post("/v1/dead-letters/replay", "").refuses(400, "tenant_required", "Hookline-Mode")
}

func TestAKeyIsShownOnceAndItsRevocationReachesAWarmReplica(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	key := read[api.Key](admin.post("/v1/tenants/acme/keys", `{"mode":"test","name":"ci"}`).is(201))
	assert.Regexp(t, `^hl_test_\w{26}$`, *key.Key)
	path := "/v1/tenants/acme/keys/" + key.ID
	shown := key
	shown.Key = nil
	assert.Equal(t, shown, read[api.Key](admin.get(path).is(200)))
	assert.Equal(t, shown, read[api.KeyList](admin.get("/v1/tenants/acme/keys").is(200)).Data[0])
	assert.Empty(t, read[api.KeyList](admin.get("/v1/keys").is(200)).Data)
	admin.delete("/v1/keys/"+key.ID).refuses(404, "not_found", "")
	admin.post("/v1/keys", `{"role":"tenant"}`).refuses(422, "invalid_field", "role")
	admin.post("/v1/tenants/acme/keys", `{}`).refuses(422, "invalid_field", "mode")

	warm := admin.holding(key).via(s.start().ready())
	made := warm.create("")
	admin.delete(path).is(204)
	revoked := time.Now()
	warm.via(admin).get("/v1/webhooks").refuses(401, "unauthorized", "Authorization")
	for {
		sent := time.Now()
		if warm.get("/v1/webhooks").status == 401 {
			break
		}
		require.Less(t, sent.Sub(revoked), time.Second)
	}
	admin.get("/v1/webhooks/" + made.ID).is(200)
	assert.False(t, s.published(made.ID).GetDeleted())
	acme.get("/v1/webhooks").is(200)
}

func TestOnlyTenantKeysAreRateLimited(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t, func(c *registry.Config) { c.TenantRate = 0.001 })
	acme.get("/v1/webhooks").is(200)
	// The limit must outlast the key's time in the cache.
	for began := time.Now(); time.Since(began) < time.Second; time.Sleep(100 * time.Millisecond) {
		r := acme.get("/v1/webhooks")
		assert.Contains(t, r.refuses(429, "rate_limited", ""), "0.001 requests a second")
		assert.Equal(t, "1", r.header.Get("Retry-After"))
	}
	admin.tenantKey("acme", "live").get("/v1/webhooks").is(200)
	gateway := admin.platformKey("gateway").as("acme", "live")
	for range 3 {
		gateway.get("/v1/webhooks").is(200)
	}
}

func TestThePlatformNarrowsWhatTenantsChoose(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t, func(c *registry.Config) {
		c.Profiles, c.AuthTypes, c.TenantAccess = []string{"enterprise"}, []string{"hmac"}, registry.ReadOnly
	})
	gateway := admin.platformKey("gateway").as("acme", "live")
	gateway.post("/v1/webhooks", hook(`"profile":"standard"`)).refuses(422, "invalid_field", "profile")
	gateway.post("/v1/webhooks", hook(`"name":"n","auth":{"type":"mtls"}`)).refuses(422, "invalid_field", "auth.type")
	w := gateway.create(`"name":"n","auth":{"type":"hmac"},"skipUrlCheck":true`)
	assert.Equal(t, "enterprise", w.Profile)

	path := "/v1/webhooks/" + w.ID
	acme.get(path).is(200)
	for _, r := range []response{
		acme.post("/v1/webhooks", hook("")), acme.do("PATCH", path, "{}"), acme.delete(path),
		acme.post(path+"/rotate", ""), acme.post(path+"/test", ""),
	} {
		r.refuses(403, "read_only", "")
	}
}

func TestTheAuditLogSaysWhoChangedWhat(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t)
	gateway := admin.platformKey("gateway").as("acme", "live").with("Hookline-Actor", "zoë@acme.test")
	id := gateway.create("").ID
	acme.with("Hookline-Actor", "someone else").update(id, `{"enabled":false,"name":null}`)
	acme.do("PATCH", "/v1/webhooks/"+id, `{"timeout":"1h"}`).is(422)
	acme.post("/v1/webhooks/"+id+"/rotate", "").is(200)
	acme.delete("/v1/webhooks/" + id).is(204)
	admin.delete("/v1/tenants/acme/keys/" + acme.keyID).is(204)
	admin.delete("/v1/tenants/acme").is(204)
	gateway.with("Hookline-Actor", "\xff").get("/v1/webhooks").refuses(422, "invalid_field", "Hookline-Actor")

	var got [][]string
	for _, e := range slices.Backward(listAll[api.AuditEntry](admin, "/v1/audit-log?tenant=acme&limit=3")) {
		got = append(got, []string{e.Action, e.Target, e.Role, e.KeyID, api.Value(e.Actor, ""), api.Value(e.Detail, "")})
	}
	assert.Equal(t, [][]string{
		{"tenant.created", "acme", "admin", "admin-key", "", ""},
		{"key.created", acme.keyID, "admin", "admin-key", "", "tenant"},
		{"webhook.created", id, "gateway", gateway.keyID, "zoë@acme.test", ""},
		{"webhook.updated", id, "tenant", acme.keyID, "", "enabled, name"},
		{"webhook.rotated", id, "tenant", acme.keyID, "", "standardWebhooks"},
		{"webhook.deleted", id, "tenant", acme.keyID, "", ""},
		{"key.revoked", acme.keyID, "admin", "admin-key", "", "tenant"},
		{"tenant.deleted", "acme", "admin", "admin-key", "", ""},
	}, got)
	assert.Len(t, listAll[api.AuditEntry](admin, "/v1/audit-log?since=2001-01-01T00:00:00Z"), len(got)+1)
	assert.Empty(t, listAll[api.AuditEntry](admin, "/v1/audit-log?until=2001-01-01T00:00:00Z"))
}
