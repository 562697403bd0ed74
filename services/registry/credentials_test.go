package registry_test

import (
	"bytes"
	"encoding/hex"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/services/registry"
)

func oauth(tokenURL, more string) string {
	return `"auth":{"type":"oauth2","tokenUrl":"` + tokenURL + `","clientId":"client"` + more + `}`
}

func pair(c *catest.Certificate) string {
	return `"certificate":` + quote(c.PEM) + `,"privateKey":` + quote(c.KeyPEM)
}

func TestSecretsDoNotFollowAURLToANewOrigin(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	const tokens, secret, moved = "https://tokens.test/t", `,"clientSecret":"a+b/c="`, `{"url":"https://receiver.test:8443/hooks"`
	id := acme.create(oauth(tokens, secret) + `,"headers":{"X-Key":"k"}`).ID
	refuses := func(patch, field string) {
		t.Helper()
		assert.Contains(t, acme.do("PATCH", "/v1/webhooks/"+id, patch).refuses(422, "invalid_field", field), "again")
	}
	refuses(moved+`}`, "headers")
	refuses(moved+`,`+oauth(tokens, secret)+`}`, "headers")
	refuses(moved+`,"headers":null}`, "auth.clientSecret")
	refuses(moved+`,"headers":null,`+oauth(tokens, "")+`}`, "auth.clientSecret")
	refuses(`{`+oauth(tokens+"/other", "")+`}`, "auth.clientSecret")

	acme.update(id, `{"url":"https://RECEIVER.test:443/elsewhere"}`)
	assert.Equal(t, new("read"), acme.update(id, `{`+oauth(tokens, `,"scope":"read"`)+`}`).Auth.Scope)
	assert.Equal(t, "a+b/c=", s.credentials(id).GetOauth2().GetClientSecret())
	assert.Equal(t, map[string]string{"X-Key": "k"}, s.credentials(id).GetHeaders())

	assert.Nil(t, acme.update(id, moved+`,"headers":{},`+oauth(tokens, `,"clientSecret":"new"`)+`}`).Auth.Scope)
	assert.Equal(t, "new", s.credentials(id).GetOauth2().GetClientSecret())
	assert.Empty(t, s.credentials(id).GetHeaders())

	bearer := acme.create(`"headers":{"Authorization":"Basic a"}`).ID
	acme.do("PATCH", "/v1/webhooks/"+bearer, `{`+oauth(tokens, secret)+`}`).is(422)
}

func TestOnlyThePlatformAimsItsCertificate(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t)
	const platform, elsewhere = `"auth":{"type":"mtls"}`, `"url":"https://receiver.test/other"`
	acme.post("/v1/webhooks", hook(platform)).refuses(403, "forbidden", "auth.certificate")
	acme.do("PATCH", "/v1/webhooks/"+acme.create("").ID, "{"+platform+"}").refuses(403, "forbidden", "auth.certificate")

	gateway := admin.platformKey("gateway").as("acme", "live")
	w := gateway.create(platform)
	assert.Equal(t, api.AuthInfo{Type: "mtls", PlatformCertificate: new(true)}, w.Auth)
	acme.do("PATCH", "/v1/webhooks/"+w.ID, "{"+elsewhere+"}").refuses(403, "forbidden", "url")
	acme.update(w.ID, `{"enabled":false,"url":`+quote(w.URL)+`}`)
	gateway.update(w.ID, "{"+elsewhere+"}")

	own := acme.update(w.ID, `{"url":"https://own.test","auth":{"type":"mtls",`+pair(catest.New().Issue(catest.Options{}))+`}}`)
	assert.Equal(t, new(false), own.Auth.PlatformCertificate)
}

func TestThePlatformCertificateStaysThePreviousOneOnlyWhereThePlatformAimedIt(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	gateway, ca := admin.platformKey("gateway").as("acme", "live"), catest.New()
	own := ca.Issue(catest.Options{})
	rotate := func(id string, to *catest.Certificate) api.Webhook {
		return read[api.Webhook](acme.post("/v1/webhooks/"+id+"/rotate", "{"+pair(to)+"}").is(200))
	}
	for name, c := range map[string]struct {
		change func(id string) api.Webhook
		stays  bool
	}{
		"the same rotation": {func(id string) api.Webhook { return rotate(id, own) }, true},
		"a tenant's name":   {func(id string) api.Webhook { return acme.update(id, `{"name":"n"}`) }, true},
		"a gateway's URL":   {func(id string) api.Webhook { return gateway.update(id, `{"url":"https://other.test"}`) }, true},
		"a tenant's URL":    {func(id string) api.Webhook { return acme.update(id, `{"url":"https://receiver.test/other"}`) }, false},
		"another rotation":  {func(id string) api.Webhook { return rotate(id, ca.Issue(catest.Options{})) }, false},
	} {
		id := gateway.create(`"auth":{"type":"mtls"}`).ID
		assert.Equal(t, new(true), rotate(id, own).Auth.PreviousPlatformCertificate)
		assert.Equal(t, api.Optional(c.stays), c.change(id).Auth.PreviousPlatformCertificate, name)
		assert.Equal(t, c.stays, s.credentials(id).GetMtls().GetPreviousIsPlatform(), name)
	}
}

func TestRotationOfSecrets(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	rotate := func(id, body string) api.Webhook {
		t.Helper()
		return read[api.Webhook](acme.post("/v1/webhooks/"+id+"/rotate", body).is(200))
	}
	first := acme.create("")
	second := rotate(first.ID, "")
	signs := s.credentials(first.ID).GetStandardWebhooks()
	assert.NotEqual(t, first.Secret, second.Secret)
	assert.Equal(t, []string{*second.Secret, *first.Secret}, []string{signs.GetSecret(), signs.GetPreviousSecret()})
	assert.WithinDuration(t, time.Time(second.UpdatedAt).Add(24*time.Hour), signs.GetPreviousExpiresAt().AsTime(), time.Millisecond)
	assert.NotNil(t, second.Auth.PreviousExpiresAt)

	chosen := signing.Generate(signing.HMACSHA256)
	for range 2 {
		assert.Nil(t, rotate(first.ID, `{"secret":"`+chosen+`","overlap":"1h"}`).Secret)
		signs = s.credentials(first.ID).GetStandardWebhooks()
		assert.Equal(t, []string{chosen, *second.Secret}, []string{signs.GetSecret(), signs.GetPreviousSecret()})
	}
	rotate(first.ID, `{"overlap":"0s"}`)
	assert.Empty(t, s.credentials(first.ID).GetStandardWebhooks().GetPreviousSecret())

	asymmetric := acme.create(`"auth":{"type":"standardWebhooks","algorithm":"ed25519"}`)
	rotated := rotate(asymmetric.ID, "")
	assert.Equal(t, []*string{nil, nil}, []*string{asymmetric.Secret, rotated.Secret})
	assert.Regexp(t, "^whpk_", *rotated.Auth.PublicKey)
	assert.NotEqual(t, asymmetric.Auth.PublicKey, rotated.Auth.PublicKey)
	acme.post("/v1/webhooks/"+asymmetric.ID+"/rotate", `{"secret":"`+chosen+`"}`).refuses(422, "invalid_field", "secret")

	hmac := acme.create(`"auth":{"type":"hmac"}`)
	next := *rotate(hmac.ID, "").Secret
	assert.NotEqual(t, *hmac.Secret, next)
	assert.Equal(t, next, s.credentials(hmac.ID).GetHmac().GetSecret())
	acme.post("/v1/webhooks/"+hmac.ID+"/rotate", `{"overlap":"1h"}`).refuses(422, "invalid_field", "overlap")
	client := acme.create(oauth("https://tokens.test", `,"clientSecret":"s"`))
	acme.post("/v1/webhooks/"+client.ID+"/rotate", "").refuses(422, "invalid_field", "auth.type")
}

func TestRotationOfCertificates(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	ca := catest.New()
	old, next := ca.Issue(catest.Options{Name: "old\x00"}), ca.Issue(catest.Options{Name: "next"})
	w := acme.create(`"auth":{"type":"mtls",` + strings.ReplaceAll(pair(old), `\n`, `\r\n`) + `}`)
	assert.Equal(t, `CN=old\00`, w.Auth.Certificate.Subject)
	path := "/v1/webhooks/" + w.ID + "/rotate"
	for _, newline := range []string{`\r\n`, `\n`} {
		auth := read[api.Webhook](acme.post(path, "{"+strings.ReplaceAll(pair(next), `\n`, newline)+"}").is(200)).Auth
		assert.Equal(t, "CN=next", auth.Certificate.Subject)
		assert.Equal(t, w.Auth.Certificate, auth.PreviousCertificate)
	}
	assert.Equal(t, next.KeyPEM, s.credentials(w.ID).GetMtls().GetCurrent().GetPrivateKey())

	expired := ca.Issue(catest.Options{NotAfter: time.Now().Add(-time.Hour)})
	assert.Contains(t, acme.post(path, "{"+pair(expired)+"}").refuses(422, "invalid_field", "certificate"), "expired")
	acme.post(path, `{"certificate":`+quote(old.PEM)+`,"privateKey":`+quote(next.KeyPEM)+`}`).refuses(422, "invalid_field", "privateKey")
	acme.post(path, "").refuses(422, "invalid_field", "certificate")
}

func TestNoSecretIsStoredLoggedOrShownAgain(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	s := newSite(t)
	s.cfg.Log = slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r := s.start()
	admin := r.ready()
	s.exec(`CREATE TABLE outbox_copy (LIKE outbox);
		CREATE RULE keep AS ON DELETE TO outbox DO ALSO INSERT INTO outbox_copy VALUES (old.*)`)
	admin.post("/v1/tenants", `{"id":"acme"}`).is(201)
	key := read[api.Key](admin.with("Idempotency-Key", "1").post("/v1/tenants/acme/keys", `{"mode":"live"}`).is(201))
	acme, certificate := admin.holding(key), catest.New().Issue(catest.Options{})
	generated := acme.with("Idempotency-Key", "2").create(`"headers":{"X-Key":"header-value"}`)
	acme.create(oauth("https://tokens.test", `,"clientSecret":"client-secret"`))
	acme.create(`"auth":{"type":"mtls",` + pair(certificate) + `}`)
	acme.update(generated.ID, `{"url":"https://receiver.test/?token=in-the-query"}`)

	all := string(acme.get("/v1/webhooks").body) + string(admin.get("/v1/tenants/acme/keys").body) + string(admin.get("/v1/audit-log").body)
	for _, stream := range bus.AllStreams() {
		for _, msg := range s.messages(stream, ">") {
			all += string(msg.Data)
		}
	}
	for _, table := range []string{"keys", "webhooks", "outbox_copy", "audit_log", "idempotency_records"} {
		rows, _ := s.db.Query(t.Context(), "SELECT r::text FROM "+table+" r")
		texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(t, err)
		require.NotEmpty(t, texts, table)
		all += strings.Join(texts, "")
	}
	r.stop()
	assert.Contains(t, log.String(), key.ID)
	assert.NotContains(t, log.String(), "in-the-query")
	all += log.String()
	assert.Contains(t, all, hex.EncodeToString([]byte("in-the-query")), "the search must see into binary columns")
	for _, secret := range []string{
		adminKey, *key.Key, *generated.Secret, "header-value", "client-secret", strings.Split(certificate.KeyPEM, "\n")[2],
	} {
		assert.False(t, strings.Contains(all, secret) || strings.Contains(all, hex.EncodeToString([]byte(secret))), secret)
	}
}

func TestAfterResealingTheOldKeyCanGo(t *testing.T) {
	t.Parallel()
	oldKey, newKey := seal.GenerateKey(), seal.GenerateKey()
	s, _, acme := open(t, func(c *registry.Config) { c.Keyring = keyring(t, oldKey) })
	repeated := acme.with("Idempotency-Key", "k")
	made := []api.Webhook{repeated.create(""), acme.create("")}
	acme.delete("/v1/webhooks/" + acme.create("").ID).is(204)
	reseal := func(keys string) (progress [][2]int, err error) {
		cfg := s.cfg
		cfg.Keyring, cfg.Monitor = keyring(t, keys), health.NewMonitor(cfg.Log)
		err = registry.Reseal(t.Context(), cfg, func(done, total int) { progress = append(progress, [2]int{done, total}) })
		return progress, err
	}

	_, err := reseal(newKey)
	require.ErrorIs(t, err, seal.ErrUnknownKey)
	progress, err := reseal(newKey + "," + oldKey)
	require.NoError(t, err)
	assert.Equal(t, [][2]int{{0, 2}, {2, 2}}, progress)
	progress, err = reseal(newKey)
	require.NoError(t, err)
	assert.Equal(t, [][2]int{{0, 0}}, progress)

	s.cfg.Keyring = keyring(t, newKey)
	for _, w := range made {
		assert.Equal(t, *w.Secret, s.credentials(w.ID).GetStandardWebhooks().GetSecret())
	}
	assert.Equal(t, made[0], repeated.via(s.start().ready()).create(""))
}
