package registry_test

import (
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// everySetting is a form with all fields but those of authentication, as a browser sends them.
var everySetting = []string{
	"url", " https://receiver.test/hooks ", "name", "Orders", "profile", "standard", "eventTypes", "order.*", "otherTypes", "a.b, c.d",
	"scopes", "north, east\r\nsouth\r\n", "timeout", "20s", "retry.waits", "1m, 2h", "retry.honorRetryAfter", "on",
	"maxConcurrency", "8", "maxPerSecond", "2.5", "ordered", "on", "disableOnGone", "on", "disableAfter", "72h",
}

func TestAFormMakesTheSameWebhookAsTheAPI(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	secret := acme.portal("").send("webhooks/new", append(everySetting,
		"headers", "X-Key: a:b\r\n\r\n", "auth.type", "hmac", "auth.tokenUrl", "left in a hidden field")...).is(200).secret()
	got := onlyWebhook(t, acme)
	assert.Equal(t, secret, s.credentials(got.ID).GetHmac().GetSecret())
	assert.Equal(t, map[string]string{"X-Key": "a:b"}, s.credentials(got.ID).GetHeaders())

	twin := admin.as("acme", "test")
	twin.post("/v1/webhooks", `{"url":"https://receiver.test/hooks","name":"Orders","eventTypes":["a.b","c.d","order.*"],
		"scopes":["north, east","south"],"timeout":"20s","retry":{"waits":["1m","2h"],"honorRetryAfter":true},"maxConcurrency":8,
		"maxPerSecond":2.5,"ordered":true,"disableOnGone":true,"disableAfter":"72h","headers":{"X-Key":"a:b"},"auth":{"type":"hmac"}}`).is(201)
	want := onlyWebhook(t, twin)
	want.ID, want.TestMode, want.CreatedAt, want.UpdatedAt = got.ID, false, got.CreatedAt, got.UpdatedAt
	assert.Equal(t, want, got)

	v := acme.portal("")
	for _, page := range []string{"", "/edit", "/rotate"} {
		assert.NotContains(t, v.open("webhooks/"+got.ID+page).is(200).text(), secret)
	}
}

func TestEditingChangesOnlyWhatWasChanged(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	v := acme.portal("")
	v.send("webhooks/new", append(everySetting, "headers", "X-Key: a")...).is(200)
	before := onlyWebhook(t, acme)
	credentials, edit := s.credentials(before.ID), "webhooks/"+before.ID+"/edit"

	v.send(edit, append(everySetting, "auth.type", "keep")...).is(200)
	assert.Equal(t, before, onlyWebhook(t, acme))

	v.send(edit, append([]string{"name", "Renamed", "timeout", "", "auth.type", "keep"}, everySetting...)...).is(200)
	assert.Equal(t, "name, timeout", *read[api.AuditList](admin.get("/v1/audit-log")).Data[0].Detail)
	assert.Equal(t, "10s", onlyWebhook(t, acme).Timeout.String())
	assert.Equal(t, credentials.String(), s.credentials(before.ID).String())

	moved := []string{"url", "https://elsewhere.test", "profile", "standard", "eventTypes", "*"}
	assert.Contains(t, v.send(edit, moved...).is(422).errorAt("headers"), "given again")
	v.send(edit, append(moved, "removeHeaders", "on")...).is(200)
	after := onlyWebhook(t, acme)
	assert.Nil(t, after.HeaderNames)
	assert.Nil(t, after.Retry)
	assert.Nil(t, after.Scopes)
	assert.False(t, after.Ordered)
}

func TestThePortalTurnsRetriesOff(t *testing.T) {
	t.Parallel()
	_, _, acme := open(t)
	v, edit := acme.portal(""), "webhooks/"+acme.create("").ID+"/edit"
	assert.Contains(t, v.send(edit, append([]string{"retry.waits", "None"}, everySetting...)...).is(200).text(), "one attempt only")
	assert.Equal(t, &[]api.Duration{}, onlyWebhook(t, acme).Retry.Waits)
	assert.Equal(t, "none", v.open(edit).find(`value="([^"]*)"[^>]*name="retry.waits"`))

	v.send(edit, append([]string{"retry.waits", ","}, everySetting...)...).is(200)
	assert.Nil(t, onlyWebhook(t, acme).Retry.Waits)
}

func TestAProblemShowsAtItsFieldAndTheTextStays(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	s.answerProbes(func(*wire.Probe) *wire.Attempt {
		return &wire.Attempt{ErrorKind: "status", Error: "HEAD must answer 2xx"}
	})
	v := acme.portal("")
	const typed = `"><b>typed</b>`
	for _, c := range []struct {
		field, says string
		form        []string
	}{
		{"url", "HTTPS", []string{"url", "http://receiver.test"}},
		{"url", "HEAD must answer", []string{"profile", "enterprise", "auth.type", "hmac"}},
		{"eventTypes", "segments", []string{"otherTypes", "a..b"}},
		{"filter", "column", []string{"filter", "data.total >"}},
		{"timeout", "duration", []string{"timeout", "soon"}},
		{"retry.waits", "from 1s", []string{"retry.waits", "1m 25h"}},
		{"maxConcurrency", "number", []string{"maxConcurrency", "NaN"}},
		{"maxConcurrency", "number", []string{"maxConcurrency", "1.5"}},
		{"headers", "colon", []string{"headers", "no colon"}},
		{"headers", "twice", []string{"headers", "A: 1\nA: 2"}},
		{"auth.secret", "whsec_", []string{"auth.type", "standardWebhooks", "auth.secret", "short"}},
		{"auth.clientId", "required", []string{"auth.type", "oauth2", "auth.tokenUrl", "https://token.test"}},
		{"auth.certificate", "PEM", []string{"auth.type", "mtls", "auth.certificate", "x", "auth.privateKey", "y"}},
	} {
		page := v.send("webhooks/new", append(c.form, "url", "https://receiver.test", "eventTypes", "x.y", "name", typed)...).is(422)
		assert.Contains(t, strings.ToLower(page.errorAt(c.field)), strings.ToLower(c.says))
		assert.Equal(t, typed, page.find(`value="([^"]*)"[^>]*name="name"`))
		assert.Contains(t, page.text(), `value="x.y" checked`)
		assert.Contains(t, page.text(), c.form[len(c.form)-1])
	}
	assert.Zero(t, s.count("webhooks"))
}

func TestAFormThatIsSentTwiceActsOnce(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	v := acme.portal("")
	twice := func(page string, fields ...string) string {
		t.Helper()
		fields = append(fields, "nonce", v.open(page).nonce())
		answers := together(2, func(int) response { return v.send(page, fields...) })
		require.Equal(t, answers[0].secret(), answers[1].secret())
		return answers[0].secret()
	}
	first := twice("webhooks/new", "url", "https://receiver.test", "eventTypes", "*")
	id := onlyWebhook(t, acme).ID
	second := twice("webhooks/"+id+"/rotate", "overlap", "1h")
	keys := s.credentials(id).GetStandardWebhooks()
	assert.Equal(t, []string{second, first}, []string{keys.GetSecret(), keys.GetPreviousSecret()})
}

func TestADoubleClickTestsAndDeletesOnce(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	var sent atomic.Int32
	s.answerProbes(func(*wire.Probe) *wire.Attempt {
		sent.Add(1)
		return &wire.Attempt{Number: 1, Timestamp: 1, StatusCode: 200, Response: []byte("thank you")}
	})
	v, page := acme.portal(""), "webhooks/"+acme.create("").ID
	clickTwice := func(form response, action, want string) response {
		t.Helper()
		nonce := form.nonce()
		answers := together(2, func(int) response { return v.send(page+action, "nonce", nonce) })
		for _, answer := range answers {
			assert.Contains(t, answer.is(200).text(), want)
		}
		return answers[0]
	}
	result := clickTwice(v.open(page), "/test", "thank you")
	assert.EqualValues(t, 1, sent.Load())
	clickTwice(result, "/test", "thank you")
	assert.EqualValues(t, 2, sent.Load())
	clickTwice(v.open(page+"/delete"), "/delete", "The webhook is deleted")
}

func TestLookingAfterAWebhook(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	s.answerProbes(func(*wire.Probe) *wire.Attempt {
		return &wire.Attempt{Number: 1, Timestamp: 1, StatusCode: 401, ErrorKind: "status", Error: "refused", Response: []byte("who is this")}
	})
	v, ca := acme.portal(""), catest.New()
	pair := func(prefix string) []string {
		issued := ca.Issue(catest.Options{})
		return []string{prefix + "certificate", strings.ReplaceAll(issued.PEM, "\n", "\r\n"), prefix + "privateKey", issued.KeyPEM}
	}
	v.send("webhooks/new", append(pair("auth."), "auth.type", "mtls", "url", "https://receiver.test", "eventTypes", "*")...).is(200)
	page := "webhooks/" + onlyWebhook(t, acme).ID

	assert.Contains(t, v.send(page+"/rotate").is(422).errorAt("certificate"), "required")
	v.send(page+"/rotate", pair("")...).is(200)
	assert.NotNil(t, onlyWebhook(t, acme).Auth.PreviousCertificate)

	test := v.send(page + "/test").is(200).text()
	for _, want := range []string{"The test failed", "did not accept the credentials", "who is this"} {
		assert.Contains(t, test, want)
	}
	assert.Contains(t, v.send(page+"/state", "paused", "true").is(200).text(), "This webhook is paused")
	assert.Contains(t, v.send(page+"/state", "enabled", "false").is(200).text(), "This webhook is off")
	assert.Contains(t, v.send(page+"/replay", "since", "2026-01-01T00:00").is(409).text(), "enable it first")
	assert.Contains(t, v.send(page+"/replay", "since", "yesterday").is(422).errorAt("since"), "date and time")

	v.open(page + "/delete").is(200)
	assert.False(t, onlyWebhook(t, acme).Enabled)
	assert.Contains(t, v.send(page+"/delete").is(200).text(), "No webhooks yet")
}

func TestThePortalOffersTheCatalogue(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t)
	s.answerProbes(func(*wire.Probe) *wire.Attempt { return &wire.Attempt{Number: 1, StatusCode: 200} })
	admin.post("/v1/event-types", `{"name":"order.paid","description":"Money has arrived.","example":{"total":1250}}`).is(201)
	tenant := admin.as("acme", "test")
	v, page := tenant.portal(""), "webhooks/"+tenant.create("").ID

	form := v.open(page + "/edit").is(200).text()
	for _, want := range []string{`value="order.*"`, `value="order.paid"`, "Money has arrived.", `value="a.b" checked`} {
		assert.Contains(t, form, want)
	}
	assert.Contains(t, v.send(page+"/test").is(200).text(), `<option value="order.paid"`)
	assert.Contains(t, v.send(page+"/test", "eventType", "order.paid").is(200).text(), "1250")
}

func TestWithoutACatalogueThePortalOffersNoOtherTenantsTypes(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	batch := &wire.Batch{}
	for i, tenant := range []string{"acme", "other"} {
		e := &wire.Event{Id: uuid.NewString(), Tenant: tenant, Type: "of." + tenant, Data: []byte("{}"), Stamp: wire.NextStamp(0, time.Now(), i)}
		batch.Parcels = append(batch.Parcels, &wire.Parcel{Event: e})
	}
	_, err := s.bus().Append(t.Context(), bus.NewMessage(bus.MatchedSubject(0), batch))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return s.count("events") == 2 }, patience, tick)

	v := acme.portal("")
	v.send("webhooks/new", "url", "https://receiver.test", "otherTypes", "by.hand").is(200)
	for _, page := range []string{"webhooks/new", "deliveries"} {
		text := v.open(page).is(200).text()
		assert.Contains(t, text, `value="of.acme"`)
		assert.Contains(t, text, `value="by.hand"`)
		assert.NotContains(t, text, "of.other")
	}
}

func TestPagesRefuseWhatIsNoText(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t)
	for _, v := range []visitor{acme.portal(""), admin.console()} {
		for page, status := range map[string]int{
			"webhooks/%00": 404, "webhooks/x": 404, "deliveries/x": 404, "replays/x": 404, "nothing": 404,
			"webhooks?cursor=x": 422, "webhooks?health=x": 422, "deliveries?type=%00": 422, "deliveries?type=%ff": 422, "deliveries?a=%zz": 400,
			"deliveries?webhookId=x": 422, "deliveries?since=0000-00-00": 422, "deliveries?since=0001-01-01T00:00&until=9999-12-31T23:59": 200,
		} {
			assert.Contains(t, v.open(page).is(status).header.Get("Content-Type"), "text/html")
		}
	}
	acme.portal("").send("webhooks/new", "name", strings.Repeat("x", 512<<10)).is(413)
}

func TestFormsFromOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	id := acme.create("").ID
	portal, console := acme.portal(""), admin.console()
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://example.com"}} {
		portal.with(header[0], header[1]).send("webhooks/" + id + "/delete").is(403)
		console.with(header[0], header[1]).send("tenants/acme/delete", "id", "acme").is(403)
		console.with(header[0], header[1]).send("sign-in", "key", adminKey).is(403)
	}
	assert.Equal(t, 1, s.count("webhooks WHERE NOT deleted"))
	portal.with("Origin", "http://"+acme.address).send("webhooks/" + id + "/delete").is(200)
}

func TestAnOldFormUndoesNoOtherChange(t *testing.T) {
	t.Parallel()
	_, _, acme := open(t)
	v := acme.portal("")
	fields := []string{"url", "https://first.test", "profile", "standard", "eventTypes", "*"}
	v.send("webhooks/new", fields...).is(200)
	edit := "webhooks/" + onlyWebhook(t, acme).ID + "/edit"
	shown := url.Values{"url": {"https://first.test"}, "profile": {"standard"}, "eventTypes": {"*"}}.Encode()

	v.send(edit, append([]string{"url", "https://second.test"}, fields...)...).is(200)
	v.send(edit, append([]string{"name", "Renamed", "shown", shown}, fields...)...).is(200)
	after := onlyWebhook(t, acme)
	assert.Equal(t, "https://second.test", after.URL)
	assert.Equal(t, "Renamed", *after.Name)
}
