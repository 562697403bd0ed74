package registry_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry"
)

const signInForm = "<h1>Sign in"

func TestOnlyAdminsAndViewersSignIn(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t)
	v := admin.visit("/console/")
	for key, status := range map[string]int{
		"": 401, "hl_wrong": 401, acme.key(): 403, admin.platformKey("gateway").key(): 403, admin.platformKey("producer").key(): 403,
	} {
		page := v.send("sign-in", "key", key).is(status)
		assert.NotEmpty(t, page.errorAt("key"))
		assert.NotContains(t, page.text(), "hl_")
	}
	v.open("sign-in?ticket=").is(401)
	for _, page := range []string{"", "overview", "tenants/acme", "keys", "dead-letters", "webhooks", "deliveries", "events/x/data"} {
		assert.Contains(t, v.open(page).text(), signInForm)
	}
	assert.Contains(t, v.send("tenants/acme/delete", "id", "acme").text(), signInForm)

	viewer := admin.platformKey("viewer").console()
	assert.NotContains(t, viewer.open("tenants/acme").is(200).text(), "Delete")
	for _, action := range []string{"tenants", "tenants/acme/delete", "tenants/acme/portal", "tenants/acme/keys", "keys", "dead-letters"} {
		viewer.send(action, "id", "acme", "mode", "live", "role", "admin").is(403)
	}
}

func TestSigningInLeadsOnlyIntoTheConsole(t *testing.T) {
	t.Parallel()
	_, admin, _ := open(t)
	v := admin.visit("/console/")
	asked := v.open("tenants/acme").find(`name="next" value="([^"]+)`)
	v.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for next, want := range map[string]string{
		asked: "/console/tenants/acme", "//example.com": "/console/overview", `/console/../\example.com`: "/console/overview",
	} {
		assert.Equal(t, want, v.send("sign-in", "key", adminKey, "next", next).is(303).header.Get("Location"))
	}
	cookie, err := http.ParseSetCookie(v.with("Sec-Fetch-Site", "same-origin").with("Origin", "https://hooks.example.com").
		send("sign-in", "key", adminKey).header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly && cookie.Secure)
	assert.NotContains(t, cookie.Value, adminKey)
	admin.visit("/portal/" + cookie.Value + "/").open("webhooks").is(401)
}

func TestAConsoleSessionEnds(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t, func(c *registry.Config) { c.Pages.ConsoleTicket = "the ticket" })
	second := admin.platformKey("admin")
	revoked := second.console()
	admin.delete("/v1/keys/" + second.keyID).is(204)
	assert.Contains(t, revoked.open("keys").text(), signInForm)

	left := admin.console()
	cookie := left.http.Jar.Cookies(&url.URL{Scheme: "http", Host: admin.address, Path: left.base})[0]
	left.send("sign-out").is(200)
	assert.Contains(t, left.with("Cookie", cookie.String()).open("keys").text(), signInForm)

	v := admin.visit("/console/")
	v.open("sign-in?ticket=another").is(401)
	v.get(s.cfg.Pages.ConsolePath()).is(200)
	assert.Contains(t, v.via(s.start().ready()).get("/console/keys").text(), "Make a key")
	s.cfg.AdminKey = "a new admin key"
	assert.Contains(t, v.via(s.start().ready()).get("/console/keys").text(), signInForm)
}

func TestManagingTenantsAndKeys(t *testing.T) {
	t.Parallel()
	_, admin, _ := open(t)
	v := admin.console()
	assert.Contains(t, v.send("tenants", "id", "acme").is(409).errorAt("id"), "already")
	assert.Contains(t, v.send("tenants", "id", "north", "name", "North Ltd").is(200).text(), "<h1>North Ltd")
	assert.Contains(t, v.send("tenants/north/portal", "mode", "test").is(200).text(), "Test mode")

	for page, list := range map[string]string{"keys": "/v1/keys", "tenants/north/keys": "/v1/tenants/north/keys"} {
		holder := admin.with("Authorization", "Bearer "+v.send(page, "role", "viewer", "mode", "test").is(200).secret())
		holder.get("/v1/webhooks").is(200)
		revoke := page + "/" + read[api.KeyList](admin.get(list)).Data[0].ID + "/revoke"
		nonce := v.open(revoke).is(200).nonce()
		for range 2 {
			assert.Contains(t, v.send(revoke, "nonce", nonce).is(200).text(), "No keys yet")
		}
		holder.get("/v1/webhooks").is(401)
	}

	v.send("tenants/north/delete", "id", "acme").is(422)
	v.send("tenants/north/delete", "id", "north").is(200)
	admin.get("/v1/tenants/north").is(404)
}

func TestSearchFindsWhatAnIDNames(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t)
	v := admin.console()
	assert.Contains(t, v.open("search?q=+acme+").is(200).text(), "Tenant acme")
	assert.Contains(t, v.open("search?q="+acme.create(`"name":"Orders"`).ID).is(200).text(), "<h1>Orders")
	for _, id := range []string{uuid.NewString(), "", "..%2F"} {
		assert.Contains(t, v.open("search?q="+id).is(404).text(), "No event has this ID")
	}
}
