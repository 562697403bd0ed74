package registry_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry"
)

const expired = "This link has expired"

func TestALinkReachesOnlyItsTenantAndMode(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	admin.post("/v1/tenants", `{"id":"other"}`).is(201)
	own := acme.create(`"name":"own-hook"`)
	v := acme.portal("")
	v.client = v.via(s.start().ready())

	for _, stranger := range []client{admin.as("acme", "test"), admin.as("other", "live")} {
		foreign := stranger.create(`"name":"foreign-hook"`)
		for _, page := range []string{"", "/edit", "/rotate", "/delete"} {
			v.open("webhooks/" + foreign.ID + page).is(404)
		}
		for _, action := range []string{"/edit", "/state", "/test", "/rotate", "/delete", "/replay"} {
			v.send("webhooks/"+foreign.ID+action, "enabled", "false", "since", "2026-01-01T00:00").is(404)
		}
		assert.NotContains(t, v.open("deliveries?webhookId="+foreign.ID).is(200).text(), "foreign-hook")
		assert.Equal(t, foreign.UpdatedAt, onlyWebhook(t, stranger).UpdatedAt)
	}
	list := v.open("").is(200).text()
	assert.Contains(t, list, own.ID)
	assert.NotContains(t, list, "foreign-hook")

	token := strings.Split(v.base, "/")[2]
	admin.with("Authorization", "Bearer "+token).get("/v1/webhooks").is(401)
	assert.Contains(t, admin.visit("/console/").with("Cookie", "hookline_console="+token).open("tenants").text(), "<h1>Sign in")
	assert.Zero(t, s.count("sessions WHERE position(convert_to($1, 'UTF8') IN hash) > 0", token))
}

func TestALinkEnds(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	ended := func(v visitor) {
		t.Helper()
		assert.Contains(t, v.open("webhooks").is(401).text(), expired)
		v.send("webhooks/new", "url", "https://receiver.test", "eventTypes", "*").is(401)
	}

	link := read[api.PortalLink](acme.post("/v1/portal-links", `{"expiresIn":"1s"}`).is(201))
	assert.WithinDuration(t, time.Now(), time.Time(link.ExpiresAt), patience)
	time.Sleep(time.Until(time.Time(link.ExpiresAt)))
	ended(acme.visit(strings.TrimPrefix(link.URL, "http://"+acme.address)))

	byKey, byAdmin := acme.portal(""), admin.as("acme", "live").portal("")
	byKey.open("").is(200)
	admin.delete("/v1/tenants/acme/keys/" + acme.keyID).is(204)
	ended(byKey)

	byAdmin.open("").is(200)
	admin.delete("/v1/tenants/acme").is(204)
	admin.post("/v1/tenants", `{"id":"acme"}`).is(201)
	ended(byAdmin)
	assert.Zero(t, s.count("webhooks"))
}

func TestMakingALink(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t, func(c *registry.Config) { c.Pages.PublicURL = "https://hooks.example.com/" })
	link := read[api.PortalLink](acme.with("Idempotency-Key", "1").post("/v1/portal-links", "").is(201))
	assert.Regexp(t, `^https://hooks\.example\.com/portal/\w{26}/$`, link.URL)
	assert.WithinDuration(t, time.Now().Add(time.Hour), time.Time(link.ExpiresAt), patience)
	assert.Equal(t, link, read[api.PortalLink](acme.with("Idempotency-Key", "1").post("/v1/portal-links", "").is(201)))

	acme.post("/v1/portal-links", `{"expiresIn":"25h"}`).refuses(422, "invalid_field", "expiresIn")
	acme.post("/v1/portal-links", `{"expiresIn":"0s"}`).refuses(422, "invalid_field", "expiresIn")
	admin.post("/v1/portal-links", "").refuses(400, "tenant_required", "Hookline-Tenant")
	admin.as("absent", "live").post("/v1/portal-links", "").refuses(404, "not_found", "")
}

func TestALinkHasATenantKeysRightsWhoeverMadeIt(t *testing.T) {
	t.Parallel()
	t.Run("read-only", func(t *testing.T) {
		t.Parallel()
		_, admin, acme := open(t, func(c *registry.Config) { c.TenantAccess = registry.ReadOnly })
		w := admin.as("acme", "live").create("")
		for _, v := range []visitor{acme.portal(""), admin.as("acme", "live").portal("")} {
			assert.NotContains(t, v.open("webhooks/"+w.ID).is(200).text(), "<form")
			v.open("webhooks/new").is(403)
			v.send("webhooks/new", "url", "https://receiver.test", "eventTypes", "*").is(403)
			v.send("webhooks/" + w.ID + "/delete").is(403)
		}
	})
	t.Run("choices", func(t *testing.T) {
		t.Parallel()
		_, admin, _ := open(t, func(c *registry.Config) { c.Profiles, c.AuthTypes = []string{"standard"}, []string{"hmac", "mtls"} })
		v := admin.as("acme", "live").portal("")
		form := v.open("webhooks/new").is(200).text()
		assert.Contains(t, form, `value="hmac" checked`)
		assert.NotContains(t, form, `value="oauth2"`)
		assert.NotContains(t, form, `value="enterprise"`)
		send := func(fields ...string) response {
			return v.send("webhooks/new", append(fields, "url", "https://receiver.test", "eventTypes", "*")...)
		}
		assert.Contains(t, send("auth.type", "standardWebhooks").is(422).errorAt("auth.type"), "hmac, mtls")
		assert.Contains(t, send("auth.type", "hmac", "profile", "enterprise").is(422).text(), "profile: must be one of")
		assert.Contains(t, send("auth.type", "mtls").is(403).errorAt("auth.certificate"), "platform's certificate")
	})
	t.Run("rate", func(t *testing.T) {
		t.Parallel()
		_, admin, _ := open(t, func(c *registry.Config) { c.TenantRate = 0.001 })
		admin.as("acme", "live").portal("").open("webhooks").is(200)
		admin.as("acme", "live").portal("").open("webhooks").is(429)
		admin.as("acme", "test").portal("").open("webhooks").is(200)
	})
}

func TestTheAuditLogNamesTheLink(t *testing.T) {
	t.Parallel()
	_, admin, _ := open(t)
	gateway := admin.platformKey("gateway")
	v := gateway.as("acme", "test").with("Hookline-Actor", "user-7").portal("")
	v.send("webhooks/new", "url", "https://receiver.test", "eventTypes", "*").is(200)

	log := read[api.AuditList](admin.get("/v1/audit-log?limit=2").is(200)).Data
	change, link := log[0], log[1]
	assert.Equal(t, []string{"portal_link.created", gateway.keyID}, []string{link.Action, link.KeyID})
	assert.Equal(t, []string{"webhook.created", link.Target, "tenant", "user-7"}, []string{change.Action, change.KeyID, change.Role, *change.Actor})
	assert.Regexp(t, "^portal:", change.KeyID)
}

func TestThePortalWearsThePlatformsBrand(t *testing.T) {
	t.Parallel()
	const logo = "\uFEFF<?xml version=\"1.0\"?>\r\n<svg xmlns=\"http://www.w3.org/2000/svg\"/>\r\n"
	file := filepath.Join(t.TempDir(), "logo")
	require.NoError(t, os.WriteFile(file, []byte(logo), 0o600))
	_, admin, acme := open(t, func(c *registry.Config) {
		c.Pages = registry.Pages{Name: "Orchard & Co", LogoFile: file, Color: "#FD0", FrameOrigins: []string{"https://*.example.com"}}
	})
	page := acme.portal("").open("").is(200)
	assert.Equal(t, "Webhooks · Orchard & Co Webhooks", page.find(`<title>([^<]+)`))
	assert.NotContains(t, page.text(), "Hookline")
	assert.Contains(t, page.header.Get("Content-Security-Policy"), "frame-ancestors https://*.example.com")
	assert.Contains(t, admin.console().open("").header.Get("Content-Security-Policy"), "frame-ancestors 'none'")

	style := acme.get(page.find(`stylesheet" href="([^"]+)`)).is(200)
	assert.Contains(t, style.text(), "--brand: #ffdd00; --on-brand: black")
	assert.Contains(t, style.header.Get("Cache-Control"), "immutable")
	assert.Equal(t, "no-store", acme.get("/portal/assets/style.css?v=another").header.Get("Cache-Control"))
	image := acme.get(page.find(`<img src="([^"]+)`)).is(200)
	assert.Equal(t, []string{"image/svg+xml", logo}, []string{image.header.Get("Content-Type"), string(image.body)})
}

func TestWrongSettingsOfThePagesAreRefusedByName(t *testing.T) {
	t.Parallel()
	cfg := newSite(t).cfg
	for name, pages := range map[string]registry.Pages{
		"public URL":   {PublicURL: "https://example.com/hooks"},
		"frame origin": {FrameOrigins: []string{"https://example.com; script-src *"}},
		"colour":       {Color: "red;}"},
		"logo":         {LogoFile: "pages.go"},
		"trace URL":    {TraceURL: "javascript:{traceId}"},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		cfg.Listener, cfg.Pages = listener, pages
		assert.ErrorContains(t, registry.Run(t.Context(), cfg), name)
	}
}
