package registry_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
)

// listAll follows a list to its end. The path must have a query.
func listAll[T any](c client, path string) (all []T) {
	c.t.Helper()
	for cursor := ""; ; {
		page := read[struct {
			Data       []T
			NextCursor *string
		}](c.get(path + "&cursor=" + cursor).is(200))
		all = append(all, page.Data...)
		if page.NextCursor == nil {
			return all
		}
		require.NotEmpty(c.t, page.Data)
		cursor = *page.NextCursor
	}
}

func TestPagingSkipsAndRepeatsNothingAmongEqualTimes(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	var webhooks, tenants, keys []string
	for i := range 7 {
		webhooks = append(webhooks, admin.as("acme", "live").create(`"createdAt":"2020-05-06T07:08:09.123456+05:45"`).ID)
		tenants = append(tenants, read[api.Tenant](admin.do("PUT", fmt.Sprintf("/v1/tenants/%c", "aB_-0Zz"[i]), "").is(201)).ID)
		keys = append(keys, admin.platformKey("viewer").keyID)
	}
	s.exec("UPDATE tenants SET created_at = now(); UPDATE keys SET created_at = now(); UPDATE audit_log SET at = now()")

	ids := func(c client, path string) (ids []string) {
		for _, item := range listAll[struct{ ID string }](c, path+"?limit=2") {
			ids = append(ids, item.ID)
		}
		return ids
	}
	assert.ElementsMatch(t, webhooks, ids(acme, "/v1/webhooks"))
	assert.ElementsMatch(t, webhooks, ids(admin, "/v1/webhooks"))
	assert.ElementsMatch(t, append(tenants, "acme"), ids(admin, "/v1/tenants"))
	assert.ElementsMatch(t, keys, ids(admin, "/v1/keys"))
	assert.Len(t, ids(admin, "/v1/audit-log"), s.count("audit_log"))
	assert.Contains(t, string(acme.get("/v1/webhooks/"+webhooks[0]).body), `"createdAt":"2020-05-06T01:23:09.123Z"`)

	ofTenants := read[api.TenantList](admin.get("/v1/tenants?limit=1").is(200)).NextCursor
	admin.get("/v1/webhooks?cursor="+*ofTenants).refuses(422, "invalid_field", "cursor")
}

func TestABodyAsAToolSavedItIsRead(t *testing.T) {
	t.Parallel()
	_, _, acme := open(t)
	saved := func(body string) string { return "\uFEFF" + strings.ReplaceAll(body, ",", ",\r\n  ") + "\r\n" }
	for _, contentType := range []string{"", "application/json; charset=utf-8", "application/merge-patch+json", "text/plain"} {
		c := acme.with("Content-Type", contentType)
		w := read[api.Webhook](c.post("/v1/webhooks", saved(hook(`"name":"n"`))).is(201))
		w = c.update(w.ID, saved(`{"name":null,"paused":true}`))
		assert.Nil(t, w.Name)
		assert.True(t, w.Paused)
		c.post("/v1/webhooks/"+w.ID+"/rotate", saved("")).is(200)
	}
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	t.Parallel()
	_, admin, _ := open(t)
	for _, c := range []struct {
		method, path, body string
		status             int
		code, field        string
	}{
		{"POST", "/v1/tenants", ``, 400, "invalid_json", ""},
		{"POST", "/v1/tenants", `{"id":"a"} {}`, 400, "invalid_json", ""},
		{"POST", "/v1/tenants", "{\"id\":\"a\",\"name\":\"\xe9\"}", 400, "invalid_utf8", ""},
		{"POST", "/v1/tenants", `[]`, 422, "invalid_field", ""},
		{"POST", "/v1/tenants", `{"ID":"a"}`, 422, "unknown_field", "ID"},
		{"POST", "/v1/tenants", `{"id":"a.b"}`, 422, "invalid_field", "id"},
		{"POST", "/v1/tenants", `{"id":"a","name":"a\u0000b"}`, 422, "invalid_field", "name"},
		{"POST", "/v1/tenants", `{"id":"acme"}`, 409, "already_exists", "id"},
		{"PUT", "/v1/tenants/a", `{"id":"b"}`, 422, "invalid_field", "id"},
		{"POST", "/v1/keys", `{"role":"viewer","name":"a\u0000b"}`, 422, "invalid_field", "name"},
		{"POST", "/v1/keys", `{"role":"system"}`, 422, "invalid_field", "role"},
		{"GET", "/v1/tenants/a%00b", ``, 404, "not_found", ""},
		{"GET", "/v1/tenants/%ff/keys", ``, 404, "not_found", ""},
		{"GET", "/v1/tenants/100%25", ``, 404, "not_found", ""},
		{"GET", "/v1/webhooks/no-uuid", ``, 404, "not_found", ""},
		{"GET", "/v1/tenants?limit=0", ``, 422, "invalid_field", "limit"},
		{"GET", "/v1/tenants?limit=1001", ``, 422, "invalid_field", "limit"},
		{"GET", "/v1/tenants?limit=many", ``, 422, "invalid_field", "limit"},
		{"GET", "/v1/tenants?limit=1&limit=2", ``, 422, "invalid_field", "limit"},
		{"GET", "/v1/tenants?cursor=zzz", ``, 422, "invalid_field", "cursor"},
		{"GET", "/v1/tenants?limt=1", ``, 422, "unknown_field", "limt"},
		{"GET", "/v1/tenants?limit=%zz", ``, 400, "invalid_query", ""},
		{"GET", "/v1/webhooks?health=poor", ``, 422, "invalid_field", "health"},
		{"GET", "/v1/audit-log?tenant=a%00b", ``, 422, "invalid_field", "tenant"},
		{"GET", "/v1/audit-log?since=yesterday", ``, 422, "invalid_field", "since"},
		{"PUT", "/v1/webhooks", ``, 405, "method_not_allowed", ""},
	} {
		admin.do(c.method, c.path, c.body).refuses(c.status, c.code, c.field)
	}
	admin.with("Authorization", "Bearer hl_live_unknown").get("/v1/tenants").refuses(401, "unauthorized", "Authorization")
	admin.with("Authorization", "bearer  "+adminKey).get("/v1/tenants").is(200)
}

func TestTheOpenAPIDocumentIsServedWithoutAKey(t *testing.T) {
	t.Parallel()
	_, admin, _ := open(t)
	served, err := openapi3.NewLoader().LoadFromData(admin.with("Authorization", "").get("/openapi.json").is(200).body)
	require.NoError(t, err)
	require.NoError(t, served.Validate(t.Context()))
	source, _ := document()
	assert.Equal(t, source.Paths.InMatchingOrder(), served.Paths.InMatchingOrder())
}
