package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// enterprise returns the settings of an enterprise webhook.
func enterprise(auth harness.JSON) harness.JSON {
	return harness.JSON{"profile": "enterprise", "name": "R&D", "auth": auth}
}

// refusedWebhook creates a webhook that must be refused with status, and returns the problem's text.
func refusedWebhook(t *testing.T, client systest.API, status int, url string, settings harness.JSON) string {
	t.Helper()
	_, err := client.Client.CreateWebhook(t.Context(), url, settings)
	require.ErrorContains(t, err, fmt.Sprint("status ", status))
	return err.Error()
}

// asTenantKey returns a client with a new live key of the tenant that client acts for.
func asTenantKey(s *systest.System, client systest.API) systest.API {
	path := "/v1/tenants/" + client.Client.Tenant + "/keys"
	return client.WithKey(systest.Call[struct{ Key string }](s.API(), http.MethodPost, path, harness.JSON{"mode": "live"}).Key)
}

func TestEnterpriseProfileMakes96AttemptsAndThenADeadLetter(t *testing.T) {
	t.Parallel()
	const speedup, data = 36_000, `{"zz":9007199254740993, "a":1.10}`
	s := systest.Start(t, harness.Config{RetrySpeedup: speedup})
	acme, receiver := s.Tenant("acme"), s.Receiver()
	webhook := acme.Webhook(receiver.URL, enterprise(harness.JSON{"type": "hmac"}))
	receiver.Answer(harness.Statuses(http.StatusBadGateway))

	s.NATS().Send("hookline.events.acme.live.shop.product.updated",
		`{"createdAt":"2026-11-03T11:15:42.123+01:00","user":{"email":"a@example.com"},"data":`+data+`}`)

	stream, err := s.NATS().Stream(t.Context(), "HOOKLINE_DEAD_LETTERS")
	require.NoError(t, err)
	var letter []byte
	systest.Await(t, func() error {
		msg, err := stream.GetLastMsgForSubject(t.Context(), "hookline.deadletters.>")
		if err == nil {
			letter = msg.Data
		}
		return err
	})

	requests := receiver.Requests()
	assert.Equal(t, http.MethodHead, requests[0].Method)
	attempts := requests[1:]
	require.Len(t, attempts, 96)
	assert.True(t, json.Valid(letter))
	assert.Contains(t, string(letter), attempts[0].ID())
	for i, attempt := range attempts {
		require.Equal(t, `{"WebhookId":"`+webhook.ID+`","Name":"R&D","Type":"shop.product","Event":"updated",`+
			`"Date":"2026-11-03T10:15:42.123Z","User":{"Email":"a@example.com","Name":null},"Data":`+data+`}`, string(attempt.Body))
		require.Equal(t, i+1, attempt.Try)
		if i > 0 && i%4 == 0 {
			require.GreaterOrEqual(t, attempt.At.Sub(attempts[i-1].At), time.Hour/speedup, "before attempt %d", i+1)
		}
	}
}

func TestURLCheckSaysWhatToMendAndStoresNothing(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	acme, hmac := s.Tenant("acme"), enterprise(harness.JSON{"type": "hmac"})
	serving := func(c *catest.Certificate) string {
		return s.Receiver(func(server *httptest.Server) { server.TLS.Certificates[0] = c.TLS }).URL
	}
	answering := func(status int, body string) string {
		return s.ServeTLS(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/internal-page")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})).URL
	}
	leafOnly := s.CA.Intermediate().Issue(catest.Options{})
	leafOnly.TLS.Certificate = leafOnly.TLS.Certificate[:1]
	good := s.Receiver()

	for _, c := range []struct {
		want, url string
		settings  harness.JSON
	}{
		{"405 Method Not Allowed to a HEAD request, and HEAD must answer 2xx", answering(405, "internal-page"), hmac},
		{"404 Not Found to a HEAD request", answering(404, "internal-page"), harness.JSON{"checkUrl": true}},
		{"redirects are not followed", answering(302, ""), hmac},
		{"certificate expired at", serving(s.CA.Issue(catest.Options{NotAfter: time.Now().Add(-time.Hour)})), hmac},
		{"certificate is untrusted", serving(catest.New().Intermediate().Issue(catest.Options{})), hmac},
		{"for another host", serving(s.CA.Issue(catest.Options{Hosts: []string{"internal-page.example"}})), hmac},
		{"chain is incomplete", serving(leafOnly), hmac},
		{"connection refused", "https://" + s.Ports.Reserve().String(), hmac},
		{"401 Unauthorized: invalid_client", good.URL, enterprise(oauth2Auth(answering(401, `{"error":"invalid_client","x":"internal-page"}`)))},
		{"without a usable access_token", good.URL, enterprise(oauth2Auth(answering(200, "internal-page")))},
	} {
		problem := refusedWebhook(t, acme, http.StatusUnprocessableEntity, c.url, c.settings)
		assert.Contains(t, problem, c.want)
		assert.NotContains(t, problem, "internal-page")
	}
	assert.Empty(t, systest.Call[struct{ Data []api.Webhook }](acme, http.MethodGet, "/v1/webhooks", nil).Data)

	path := "/v1/webhooks/" + acme.Webhook(good.URL, hmac).ID
	good.Answer(harness.Statuses(http.StatusNotFound))
	for _, change := range []harness.JSON{{"url": good.URL + "/moved"}, {"auth": oauth2Auth(newTokenEndpoint(s).URL)}} {
		assert.Equal(t, http.StatusUnprocessableEntity, acme.Do(http.MethodPatch, path, change).Status, change)
	}
	acme.Must(http.MethodPatch, path, harness.JSON{"name": "needs no check"})
	kept := systest.Call[api.Webhook](acme, http.MethodGet, path, nil)
	assert.Equal(t, good.URL, kept.URL)
	assert.Equal(t, api.AuthTypeHmac, kept.Auth.Type)
	require.Len(t, good.Requests(), 3)
	assert.True(t, strings.HasPrefix(good.Requests()[2].Header.Get("Authorization"), "Bearer "))
}

func TestPlatformNarrowsWhatTenantsMayChoose(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Flags: map[harness.Service][]string{
		harness.Registry: {"--profiles=enterprise", "--auth-types=hmac,mtls", "--tenant-access=read-only"},
	}})
	acme, url := s.Tenant("acme"), s.Receiver().URL
	allowed := harness.JSON{"name": "Billing", "auth": harness.JSON{"type": "hmac"}}

	webhook := acme.Webhook(url, allowed)
	assert.Equal(t, "enterprise", webhook.Profile)
	assert.Contains(t, refusedWebhook(t, acme, 422, url, harness.JSON{"profile": "standard"}), `"field":"profile"`)
	assert.Contains(t, refusedWebhook(t, acme, 422, url, enterprise(harness.JSON{"type": "standardWebhooks"})), `"field":"auth.type"`)

	tenant := asTenantKey(s, acme)
	tenant.Must(http.MethodGet, "/v1/webhooks/"+webhook.ID, nil)
	refusedWebhook(t, tenant, http.StatusForbidden, url, allowed)
	assert.Equal(t, http.StatusForbidden, tenant.Do(http.MethodPost, "/v1/webhooks/"+webhook.ID+"/rotate", nil).Status)
}
