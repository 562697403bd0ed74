package e2e_test

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

const oauth2ClientSecret, tokenPrefix = "client+secret/of=acme", "access-token-number-"

func oauth2Auth(tokenURL string) harness.JSON {
	return harness.JSON{"type": "oauth2", "tokenUrl": tokenURL, "clientId": "hookline", "clientSecret": oauth2ClientSecret}
}

// tokenEndpoint wants its credentials in the form, and writes expires_in as a string.
type tokenEndpoint struct {
	systest.Receiver

	issued atomic.Int64
}

func newTokenEndpoint(s *systest.System) *tokenEndpoint {
	e := &tokenEndpoint{Receiver: s.Receiver()}
	e.Answer(func(w http.ResponseWriter, r harness.Request) {
		if form, _ := url.ParseQuery(string(r.Body)); form.Get("client_secret") != oauth2ClientSecret {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token":"%s%d","expires_in":"3600"}`, tokenPrefix, e.issued.Add(1))
	})
	return e
}

// deliverOne publishes an event, and returns its first request.
func deliverOne(client systest.API, receiver systest.Receiver) harness.Request {
	id := client.Publish("a.b", `{"name":"Zoë", "n":1.10}`)
	receiver.AwaitIDs(id)
	for _, request := range receiver.Requests() {
		if request.ID() == id {
			return request
		}
	}
	panic("a request that had arrived is gone")
}

func signedWith(secret string, r harness.Request) bool {
	verifier, err := standardwebhooks.NewWebhook(secret)
	return err == nil && verifier.Verify(r.Body, r.Header) == nil
}

func bodySignedWith(secret string, r harness.Request) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(r.Body)
	return r.Header.Get("X-Webhook-Signature") == base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func signedFor(publicKey string, r harness.Request) bool {
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(publicKey, "whpk_"))
	signed := fmt.Appendf(nil, "%s.%s.%s", r.ID(), r.Header.Get("Webhook-Timestamp"), r.Body)
	for entry := range strings.FieldsSeq(r.Header.Get("Webhook-Signature")) {
		if signature, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(entry, "v1a,")); ed25519.Verify(key, signed, signature) {
			return true
		}
	}
	return false
}

func rotateWebhook(client systest.API, webhook api.Webhook, rotation harness.JSON) api.Webhook {
	return systest.Call[api.Webhook](client, http.MethodPost, "/v1/webhooks/"+webhook.ID+"/rotate", rotation)
}

func TestEveryAuthenticationWorksWithEitherProfile(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	type proof func(api.Webhook, harness.Request) bool
	for name, c := range map[string]struct {
		auth   harness.JSON
		proves proof
	}{
		"standardWebhooks": {harness.JSON{"type": "standardWebhooks"}, func(w api.Webhook, r harness.Request) bool {
			return signedWith(*w.Secret, r)
		}},
		"ed25519": {harness.JSON{"type": "standardWebhooks", "algorithm": "ed25519"}, func(w api.Webhook, r harness.Request) bool {
			return signedFor(*w.Auth.PublicKey, r)
		}},
		"hmac": {harness.JSON{"type": "hmac", "secret": " sécret "}, func(w api.Webhook, r harness.Request) bool {
			return bodySignedWith(" sécret ", r) && w.Secret == nil
		}},
		"oauth2": {oauth2Auth(newTokenEndpoint(s).URL), func(_ api.Webhook, r harness.Request) bool {
			return strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "+tokenPrefix)
		}},
		"mtls": {mtlsAuth(clientCertificate(s.CA, "acme")), func(_ api.Webhook, r harness.Request) bool {
			return presentedName(r) == "acme"
		}},
	} {
		for profile, start := range map[string]string{"standard": `{"id":`, "enterprise": `{"WebhookId":`} {
			client, receiver := s.Tenant(name+"-"+profile), s.Receiver(askingForCertificate)
			webhook := client.Webhook(receiver.URL, harness.JSON{
				"profile": profile, "name": "Billing", "auth": c.auth, "headers": harness.JSON{"x-api-key": "k-123"},
			})
			request := deliverOne(client, receiver)
			assert.True(t, c.proves(webhook, request), "%s with %s", name, profile)
			assert.True(t, strings.HasPrefix(string(request.Body), start))
			assert.Equal(t, "k-123", request.Header.Get("X-Api-Key"))
		}
	}
	for _, owned := range []string{"host", "Content-Type", "webhook-id", "x-webhook-signature", "Transfer-Encoding"} {
		problem := refusedWebhook(t, s.Tenant("acme"), 422, s.Receiver().URL, harness.JSON{"headers": harness.JSON{owned: "x"}})
		assert.Contains(t, problem, "cannot be set")
	}
}

func TestRotationOfSecretsAndTokens(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	open := func(t *testing.T) (systest.API, systest.Receiver) {
		t.Helper()
		return s.For(t).Tenant(path.Base(t.Name())), s.For(t).Receiver()
	}

	t.Run("both secrets sign for the overlap", func(t *testing.T) {
		t.Parallel()
		client, receiver := open(t)
		first := client.Webhook(receiver.URL)
		second := rotateWebhook(client, first, harness.JSON{})
		request := deliverOne(client, receiver)
		assert.True(t, signedWith(*first.Secret, request) && signedWith(*second.Secret, request))
		assert.WithinDuration(t, time.Now().Add(24*time.Hour), time.Time(*second.Auth.PreviousExpiresAt), time.Hour)

		third := rotateWebhook(client, first, harness.JSON{"overlap": "1s"})
		time.Sleep(time.Until(time.Time(*third.Auth.PreviousExpiresAt).Add(time.Millisecond)))
		request = deliverOne(client, receiver)
		assert.True(t, signedWith(*third.Secret, request))
		assert.False(t, signedWith(*first.Secret, request) || signedWith(*second.Secret, request))
	})

	t.Run("ed25519 keys overlap too", func(t *testing.T) {
		t.Parallel()
		client, receiver := open(t)
		first := client.Webhook(receiver.URL, harness.JSON{"auth": harness.JSON{"type": "standardWebhooks", "algorithm": "ed25519"}})
		second := rotateWebhook(client, first, harness.JSON{})
		request := deliverOne(client, receiver)
		assert.NotEqual(t, first.Auth.PublicKey, second.Auth.PublicKey)
		assert.True(t, signedFor(*first.Auth.PublicKey, request) && signedFor(*second.Auth.PublicKey, request))
	})

	t.Run("an hmac secret is replaced", func(t *testing.T) {
		t.Parallel()
		client, receiver := open(t)
		webhook := client.Webhook(receiver.URL, harness.JSON{"auth": harness.JSON{"type": "hmac"}})
		assert.True(t, bodySignedWith(*webhook.Secret, deliverOne(client, receiver)))
		assert.Nil(t, rotateWebhook(client, webhook, harness.JSON{"secret": "installed first"}).Secret)
		assert.True(t, bodySignedWith("installed first", deliverOne(client, receiver)))
	})

	t.Run("each attempt has a fresh token", func(t *testing.T) {
		t.Parallel()
		client, receiver := open(t)
		client.Webhook(receiver.URL, harness.JSON{"auth": oauth2Auth(newTokenEndpoint(s).URL)})
		for i := range 3 {
			assert.Equal(t, fmt.Sprint("Bearer ", tokenPrefix, i+1), deliverOne(client, receiver).Header.Get("Authorization"))
		}
	})

	t.Run("a reused token lasts until a 401", func(t *testing.T) {
		t.Parallel()
		client, receiver := open(t)
		tokens := newTokenEndpoint(s)
		auth := oauth2Auth(tokens.URL)
		auth["reuseToken"] = true
		client.Webhook(receiver.URL, harness.JSON{"auth": auth})
		for range 20 {
			client.Publish("a.b", "{}")
		}
		receiver.Await(20)
		assert.EqualValues(t, 1, tokens.issued.Load())

		receiver.Answer(harness.Statuses(http.StatusUnauthorized, http.StatusOK))
		delivery := awaitFirstAttempt(client, client.Publish("a.b", "{}"))
		assert.Equal(t, api.DeliveryStatusSucceeded, delivery.Status)
		assert.Equal(t, "Bearer "+tokenPrefix+"2", receiver.Await(22)[21].Header.Get("Authorization"))
	})
}

// awaitFirstAttempt returns an event's only delivery, once history shows one attempt of it.
func awaitFirstAttempt(client systest.API, eventID string) api.Delivery {
	type list struct{ Data []api.Delivery }
	found := systest.AwaitGet(client, "/v1/deliveries?eventId="+eventID, func(l list) bool {
		return len(l.Data) == 1 && l.Data[0].AttemptCount == 1
	})
	return systest.Call[api.Delivery](client, http.MethodGet, "/v1/deliveries/"+found.Data[0].ID, nil)
}
