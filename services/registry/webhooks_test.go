package registry_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry"
)

func TestTheSmallestWebhookIsOnTheBrokerWhenItsCreationReturns(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	w := acme.create("")
	assert.Zero(t, s.count("outbox"))
	require.NoError(t, uuid.Validate(w.ID))
	assert.Equal(t, api.Webhook{
		ID: w.ID, Tenant: "acme", URL: "https://receiver.test/hooks", EventTypes: []string{"a.b"}, Enabled: true, Profile: "standard",
		Auth:    api.AuthInfo{Type: "standardWebhooks", Algorithm: new("hmac-sha256")},
		Timeout: api.Duration(10 * time.Second), MaxConcurrency: 64, Secret: w.Secret, CreatedAt: w.CreatedAt, UpdatedAt: w.UpdatedAt,
	}, w)
	assert.Equal(t, *w.Secret, s.credentials(w.ID).GetStandardWebhooks().GetSecret())

	published, change := s.published(w.ID), s.lastChange("acme")
	assert.Equal(t, w.URL, published.GetUrl())
	assert.Equal(t, []int64{change.GetVersion(), change.GetVersion()}, []int64{published.GetVersion(), published.GetFirstVersion()})
	assert.Equal(t, w.ID, change.GetRule().GetWebhookId())
	assert.Equal(t, w.EventTypes, change.GetRule().GetEventTypes())
	assert.True(t, change.GetRule().GetEnabled())

	again := read[api.Webhook](acme.get("/v1/webhooks/" + w.ID).is(200))
	assert.Equal(t, api.HealthStatusHealthy, again.Health.Status)
	w.Secret, w.Health = nil, again.Health
	assert.Equal(t, w, again)
	assert.Equal(t, []api.Webhook{w}, listAll[api.Webhook](acme, "/v1/webhooks?health=healthy"))
	assert.Empty(t, listAll[api.Webhook](acme, "/v1/webhooks?health=failing"))
}

func TestNoWaitsAreNotTheProfiles(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	id := acme.create(`"retry":{"waits":[]}`).ID
	assert.Equal(t, &[]api.Duration{}, acme.update(id, `{"name":"n"}`).Retry.Waits)
	assert.True(t, s.published(id).GetNeverRetries())

	assert.Nil(t, acme.update(id, `{"retry":{"waits":null}}`).Retry)
	assert.False(t, s.published(id).GetNeverRetries())
}

func TestAPatchMergesAndNullRestoresDefaults(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	plain := acme.create("")
	const settings = `"name":"n","enabled":false,"scopes":["s"],"timeout":"3s","headers":{"X-A":"1","X-B":"2"},
		"retry":{"waits":["90s","24h"],"honorRetryAfter":true},"maxConcurrency":2,"maxPerSecond":0.5,
		"checkUrl":true,"paused":true,"ordered":true,"disableOnGone":true,"disableAfter":"72h"`
	full := acme.update(plain.ID, "{"+settings+"}")
	assert.Equal(t, api.Webhook{
		ID: plain.ID, Tenant: "acme", URL: plain.URL, EventTypes: plain.EventTypes, Profile: "standard", Auth: plain.Auth,
		Name: new("n"), Scopes: &[]string{"s"}, Timeout: api.Duration(3 * time.Second), HeaderNames: &[]string{"X-A", "X-B"},
		Retry: &api.RetryPolicy{
			Waits: &[]api.Duration{api.Duration(90 * time.Second), api.Duration(24 * time.Hour)}, HonorRetryAfter: new(true),
		},
		MaxConcurrency: 2, MaxPerSecond: new(0.5), CheckURL: true, Paused: true, Ordered: true,
		DisableOnGone: true, DisableAfter: new(api.Duration(72 * time.Hour)), CreatedAt: plain.CreatedAt, UpdatedAt: full.UpdatedAt,
	}, full)
	published, rule := s.published(plain.ID), s.lastChange("acme").GetRule()
	assert.Equal(t, []any{3 * time.Second, 24 * time.Hour, true, int32(2), 0.5, true, true}, []any{
		published.GetTimeout().AsDuration(), published.GetRetryWaits()[1].AsDuration(), published.GetHonorRetryAfter(),
		published.GetMaxConcurrency(), published.GetMaxPerSecond(), published.GetPaused(), published.GetOrdered(),
	})
	assert.Equal(t, []any{false, []string{"s"}, ""}, []any{rule.GetEnabled(), rule.GetScopes(), rule.GetWebhookName()})

	same := acme.update(plain.ID, `{"profile":"standard"}`)
	same.UpdatedAt = full.UpdatedAt
	assert.Equal(t, full, same)
	assert.Equal(t, *plain.Secret, s.credentials(plain.ID).GetStandardWebhooks().GetSecret())

	assert.Equal(t, full.Retry.Waits, acme.update(plain.ID, `{"retry":{"honorRetryAfter":null}}`).Retry.Waits)
	assert.Equal(t, &api.RetryPolicy{HonorRetryAfter: new(true)}, acme.update(plain.ID, `{"retry":{"waits":null,"honorRetryAfter":true}}`).Retry)
	acme.update(plain.ID, `{"headers":{"X-C":"3","X-A":null}}`)
	assert.Equal(t, map[string]string{"X-C": "3"}, s.credentials(plain.ID).GetHeaders())

	reset := acme.update(plain.ID, `{"name":null,"enabled":null,"scopes":null,"timeout":null,"headers":null,"retry":null,
		"maxConcurrency":null,"maxPerSecond":null,"checkUrl":null,"paused":null,"ordered":null,"disableOnGone":null,"disableAfter":null}`)
	reset.UpdatedAt, reset.Secret = plain.UpdatedAt, plain.Secret
	assert.Equal(t, plain, reset)

	path := "/v1/webhooks/" + plain.ID
	acme.do("PATCH", path, `{"url":null}`).refuses(422, "invalid_field", "url")
	acme.do("PATCH", path, `{"eventTypes":null}`).refuses(422, "invalid_field", "eventTypes")
	acme.do("PATCH", path, `{"profile":"enterprise"}`).refuses(422, "invalid_field", "profile")
	acme.do("PATCH", path, `{"testMode":null}`).refuses(422, "unknown_field", "testMode")
	acme.do("PATCH", path, `null`).refuses(422, "invalid_field", "")
}

func TestAURLIsKeptAsTypedAndItsChangeReachesFanout(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	id := acme.create("").ID
	for _, url := range []string{
		"https://receiver.test", "https://receiver.test:8443/hooks/", "https://receiver.test/a%2Fb?x=%7e&y=a+b&&z",
		"https://bücher.test/päth", "https://RECEIVER.test//Hooks",
	} {
		assert.Equal(t, url, acme.update(id, `{"url":`+quote(url)+`}`).URL)
		published := s.published(id)
		assert.Equal(t, url, published.GetUrl())
		assert.Equal(t, published.GetVersion(), s.lastChange("acme").GetVersion())
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	repeat := func(entry string, n int) string {
		return "[" + strings.Repeat(quote(entry)+",", n-1) + quote(entry) + "]"
	}
	const invalid, over = "invalid_field", "limit_exceeded"
	path := "/v1/webhooks/" + acme.create("").ID
	for fields, want := range map[string][2]string{
		`"url":"http://receiver.test"`:                                   {invalid, "url"},
		`"url":"https://user:password@receiver.test"`:                    {invalid, "url"},
		`"url":"https://127.0.0.1/"`:                                     {invalid, "url"},
		`"url":"https://receiver.test/\u0000"`:                           {invalid, "url"},
		`"url":"https://r.test/` + strings.Repeat("a", 2048) + `"`:       {over, "url"},
		`"eventTypes":[]`:                                                {invalid, "eventTypes"},
		`"eventTypes":"a"`:                                               {invalid, "eventTypes"},
		`"eventTypes":["a","a.*.b"]`:                                     {invalid, "eventTypes.1"},
		`"eventTypes":` + repeat("a", 257):                               {over, "eventTypes"},
		`"scopes":` + repeat(strings.Repeat("a", 255), 65):               {over, "scopes"},
		`"scopes":["a\u0000"]`:                                           {invalid, "scopes.0"},
		`"name":"a\u0000b"`:                                              {invalid, "name"},
		`"name":"` + strings.Repeat("a", 256) + `"`:                      {over, "name"},
		`"timeout":"31s"`:                                                {invalid, "timeout"},
		`"timeout":"999ms"`:                                              {invalid, "timeout"},
		`"timeout":10`:                                                   {invalid, "timeout"},
		`"retry":{"waits":["1s","25h"]}`:                                 {invalid, "retry.waits.1"},
		`"retry":{"waits":` + repeat("1s", 101) + `}`:                    {over, "retry.waits"},
		`"retry":{"waits":` + repeat("24h", 8) + `}`:                     {over, "retry.waits"},
		`"retry":{"wait":[]}`:                                            {"unknown_field", "retry.wait"},
		`"maxConcurrency":0`:                                             {invalid, "maxConcurrency"},
		`"maxConcurrency":4294967297`:                                    {invalid, "maxConcurrency"},
		`"maxPerSecond":0`:                                               {invalid, "maxPerSecond"},
		`"disableAfter":"-1h"`:                                           {invalid, "disableAfter"},
		`"auth":{}`:                                                      {invalid, "auth.type"},
		`"auth":{"type":"none"}`:                                         {invalid, "auth.type"},
		`"auth":{"type":"hmac","secret":""}`:                             {invalid, "auth.secret"},
		`"auth":{"type":"hmac","clientId":"a"}`:                          {invalid, "auth.clientId"},
		`"auth":{"type":"standardWebhooks","secret":"a"}`:                {invalid, "auth.secret"},
		`"auth":{"type":"standardWebhooks","algorithm":"rsa"}`:           {invalid, "auth.algorithm"},
		`"auth":{"type":"mtls","certificate":"a"}`:                       {invalid, "auth.privateKey"},
		`"auth":{"type":"oauth2","clientId":"a"}`:                        {invalid, "auth.tokenUrl"},
		oauth("http://tokens.test", `,"clientSecret":"s"`):               {invalid, "auth.tokenUrl"},
		oauth("https://t.test", `,"clientSecret":"s","scope":"a\u0000"`): {invalid, "auth.scope"},
	} {
		acme.do("PATCH", path, "{"+fields+"}").refuses(422, want[0], want[1])
		acme.post("/v1/webhooks", "{"+fields+"}").is(422)
	}
	acme.post("/v1/webhooks", hook(`"headers":{"Webhook-Id":"a"}`)).is(422)
	acme.post("/v1/webhooks", hook(`"profile":"enterprise","auth":{"type":"hmac"}`)).refuses(422, invalid, "name")
	acme.post("/v1/webhooks", hook(`"profile":"enterprise","name":"n"`)).refuses(422, invalid, "auth")
	assert.Equal(t, 1, s.count("webhooks WHERE version = first_version"))
	assert.Equal(t, 1, s.count("webhooks"))
	acme.create(`"retry":{"waits":` + repeat("24h", 7) + `},"timeout":"30s","scopes":` + repeat("a", 256))
}

func TestOnlyThePlatformImports(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	id := uuid.NewString()
	fields := map[string]string{"id": quote(strings.ToUpper(id)), "createdAt": `"2019-01-02T03:04:05Z"`, "skipUrlCheck": "true"}
	all := `"profile":"enterprise","name":"Billing","auth":{"type":"hmac","secret":" as it was "}`
	for name, value := range fields {
		acme.post("/v1/webhooks", hook(quote(name)+":"+value)).refuses(403, "forbidden", name)
		all += "," + quote(name) + ":" + value
	}
	gateway := admin.platformKey("gateway").as("acme", "live")
	w := gateway.create(all)
	assert.Equal(t, []any{id, "2019-01-02T03:04:05.000Z", (*string)(nil)}, []any{w.ID, w.CreatedAt.String(), w.Secret})
	assert.Equal(t, " as it was ", s.credentials(id).GetHmac().GetSecret())
	assert.Equal(t, "Billing", s.lastChange("acme").GetRule().GetWebhookName())

	gateway.as("acme", "test").post("/v1/webhooks", hook(all)).refuses(409, "already_exists", "id")
	gateway.delete("/v1/webhooks/" + id).is(204)
	gateway.post("/v1/webhooks", hook(all)).refuses(409, "already_exists", "id")
	gateway.post("/v1/webhooks", hook(`"id":"7"`)).refuses(422, "invalid_field", "id")

	raced := hook(`"id":"` + uuid.NewString() + `"`)
	assert.Equal(t, map[int]int{201: 1, 409: 7}, statuses(together(8, func(int) response { return gateway.post("/v1/webhooks", raced) })))
}

func statuses(responses []response) map[int]int {
	counts := map[int]int{}
	for _, r := range responses {
		counts[r.status]++
	}
	return counts
}

func TestTheLimitOnWebhooksIsExactAcrossReplicas(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t, func(c *registry.Config) { c.MaxWebhooks = 10 })
	replicas := []client{acme, acme.via(s.start().ready())}
	responses := together(30, func(i int) response { return replicas[i%2].post("/v1/webhooks", hook("")) })
	assert.Equal(t, map[int]int{201: 10, 422: 20}, statuses(responses))
	assert.Contains(t, acme.post("/v1/webhooks", hook("")).refuses(422, "limit_exceeded", ""), "at most 10 webhooks")
	admin.as("acme", "test").create("")

	path := "/v1/webhooks/" + listAll[api.Webhook](acme, "/v1/webhooks?limit=50")[0].ID
	assert.Equal(t, map[int]int{204: 1, 404: 5}, statuses(together(6, func(i int) response { return replicas[i%2].delete(path) })))
	acme.create("")
	acme.post("/v1/webhooks", hook("")).is(422)
}

func TestTheBrokerEndsWithTheLastOfConcurrentUpdates(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	replicas := []client{acme, acme.via(s.start().ready())}
	id := acme.create("").ID
	responses := together(40, func(i int) response {
		return replicas[i%2].do("PATCH", "/v1/webhooks/"+id, fmt.Sprintf(`{"url":"https://receiver.test/%d"}`, i))
	})
	assert.Equal(t, map[int]int{200: 40}, statuses(responses))
	published := s.published(id)
	assert.Equal(t, 1, s.count("webhooks WHERE url = $1 AND version = $2", published.GetUrl(), published.GetVersion()))

	changes, _ := s.intake("acme")
	var versions []int64
	for _, change := range changes {
		versions = append(versions, change.GetVersion())
	}
	assert.Len(t, versions, 42)
	assert.IsIncreasing(t, versions)
}

func TestADeletedWebhookIsATombstone(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t)
	acme := admin.tenantKey("acme", "test")
	id := acme.create("").ID
	acme.delete("/v1/webhooks/" + id).is(204)

	published, change := s.published(id), s.lastChange("acme")
	assert.True(t, published.GetDeleted())
	assert.Empty(t, published.GetSealedCredentials())
	assert.Equal(t, []any{true, id, true, published.GetVersion()},
		[]any{change.GetDeleted(), change.GetRule().GetWebhookId(), change.GetRule().GetTestMode(), change.GetVersion()})
	assert.Equal(t, 1, s.count("webhooks WHERE deleted AND url = '' AND sealed_credentials IS NULL"))
	acme.get("/v1/webhooks/" + id).is(404)
	acme.do("PATCH", "/v1/webhooks/"+id, `{"enabled":true}`).is(404)
	assert.Empty(t, listAll[api.Webhook](admin, "/v1/webhooks?limit=50"))
}
