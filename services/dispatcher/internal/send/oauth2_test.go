package send_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

const clientID, clientSecret = "hook line", "a+b/c=&<d>"

// issuer gives out token-1, token-2 and so on, with this expires_in.
func (f *fixture) issuer(expiresIn string) *receiver {
	var issued atomic.Int64
	return f.receiver(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"bearer","expires_in":%s}`, issued.Add(1), expiresIn)
	})
}

func bearers(r *receiver) []string {
	var sent []string
	for _, got := range r.requests() {
		sent = append(sent, got.Header.Get("Authorization"))
	}
	return sent
}

func TestEveryAttemptAndCheckFetchesAFreshToken(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	issuer, r := f.issuer("3600"), f.receiver(answer(http.StatusUnauthorized, ""))
	credentials := oauth2(issuer.URL, false)
	credentials.Headers = map[string]string{"X-Api-Key": "for the receiver alone"}
	endpoint := f.endpoint(r.URL, credentials)

	endpoint.Check(t.Context())
	endpoint.Deliver(t.Context(), event, "")
	endpoint.Deliver(t.Context(), event, "")

	assert.Equal(t, []string{"Bearer token-1", "Bearer token-2", "Bearer token-3"}, bearers(r))
	assert.Equal(t, "grant_type=client_credentials&scope=hooks+write", string(issuer.requests()[0].body))
	assert.Empty(t, issuer.requests()[0].Header.Get("X-Api-Key"))
}

func TestReusedTokenIsFetchedOnceForAllAndOutlivesItsEndpoint(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	issuer, r := f.issuer("3600"), f.receiver(accept)
	together(50, func() { assert.Empty(t, f.deliver(r.URL, oauth2(issuer.URL, true)).GetError()) })
	assert.Len(t, issuer.requests(), 1)

	changed := oauth2(issuer.URL, true)
	changed.GetOauth2().ClientSecret = "another"
	f.deliver(r.URL, changed)
	assert.Equal(t, "Bearer token-2", bearers(r)[50])
}

func TestReusedTokenIsRenewedWhenItExpires(t *testing.T) {
	t.Parallel()
	for _, expiresIn := range []string{`1`, `"1"`, `0.5`} {
		t.Run(expiresIn, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			issuer := f.issuer(expiresIn)
			endpoint := f.endpoint(f.receiver(accept).URL, oauth2(issuer.URL, true))
			assert.Eventually(t, func() bool {
				return endpoint.Deliver(t.Context(), event, "").Attempt.GetError() == "" && len(issuer.requests()) > 1
			}, patience, 10*tick)
		})
	}
}

func TestRevokedTokenIsReplacedOnceWithinTheAttempt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	issuer := f.issuer("3600")
	r := f.receiver(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token-2" || r.URL.Path == "/never" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	endpoint := f.endpoint(r.URL, oauth2(issuer.URL, true))
	together(20, func() { assert.Empty(t, endpoint.Deliver(t.Context(), event, "").Attempt.GetError()) })
	assert.Len(t, issuer.requests(), 2)

	before := len(r.requests())
	assert.EqualValues(t, http.StatusUnauthorized, f.deliver(r.URL+"/never", oauth2(issuer.URL, true)).GetStatusCode())
	assert.Equal(t, []string{"Bearer token-2", "Bearer token-3"}, bearers(r)[before:])
}

func TestTokenEndpointsWantCredentialsInDifferentPlaces(t *testing.T) {
	t.Parallel()
	for name, credentialsOf := range map[string]func(r *http.Request, form url.Values) (string, string){
		"escaped Basic": func(r *http.Request, _ url.Values) (string, string) {
			id, secret, _ := r.BasicAuth()
			id, _ = url.QueryUnescape(id)
			secret, _ = url.QueryUnescape(secret)
			return id, secret
		},
		"raw Basic": func(r *http.Request, _ url.Values) (string, string) {
			id, secret, _ := r.BasicAuth()
			return id, secret
		},
		"body": func(_ *http.Request, form url.Values) (string, string) {
			return form.Get("client_id"), form.Get("client_secret")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			var asked atomic.Int64
			issuer := f.ca.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				asked.Add(1)
				assert.NoError(t, r.ParseForm())
				if id, secret := credentialsOf(r, r.PostForm); id != clientID || secret != clientSecret {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				_, _ = io.WriteString(w, `{"access_token":"granted"}`)
			}))
			r := f.receiver(accept)
			require.Empty(t, f.deliver(r.URL, oauth2(issuer.URL, false)).GetError())

			asked.Store(0)
			require.Empty(t, f.deliver(r.URL, oauth2(issuer.URL, false)).GetError())
			assert.EqualValues(t, 1, asked.Load(), "the style that worked is remembered")
		})
	}
}

func TestTokenAnswers(t *testing.T) {
	t.Parallel()
	const answered = "the token endpoint answered "
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, "\uFEFF{\"access_token\":\"t\",\"expires_in\":null}\r\n", ""},
		{200, `{"access_token":"t","expires_in":"soon","error":null,"scope":["a"]}`, ""},
		{200, "access_token=t&expires_in=60\n", ""},
		{200, `{"access_token":"a\nb"}`, answered + "200 OK without a usable access_token"},
		{200, `<html>internal page</html>`, answered + "200 OK without a usable access_token"},
		{200, `{"error":"invalid_scope"}`, answered + "200 OK: invalid_scope"},
		{302, `{"access_token":"t"}`, answered + "302 Found"},
		{404, `{"error":"internal text","error_description":"more of it"}`, answered + "404 Not Found"},
		{503, ``, answered + "503 Service Unavailable"},
		{
			401, `{"error":"invalid_client","error_description":"a+b/c=&<d> is\u0000 wrong","debug":"x"}`,
			answered + `401 Unauthorized: invalid_client "[redacted] is\x00 wrong"`,
		},
	} {
		f := newFixture(t)
		r := f.receiver(accept)
		attempt := f.endpoint(r.URL, oauth2(f.receiver(answer(c.status, c.body)).URL, false)).Check(t.Context())
		assert.Equal(t, c.want, attempt.GetError())
		assert.Equal(t, c.want != "", attempt.GetErrorKind() == send.KindToken)
		assert.Equal(t, c.want == "", len(r.requests()) == 1)
		assert.Empty(t, attempt.GetResponse())
	}
}

func TestTheMostTellingRefusalIsReported(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	issuer := f.receiver(func(w http.ResponseWriter, r *http.Request) {
		code := "invalid_scope"
		if r.Header.Get("Authorization") != "" {
			code = "invalid_client"
		}
		answer(http.StatusBadRequest, `{"error":"`+code+`"}`)(w, r)
	})
	assert.Contains(t, f.deliver(f.receiver(accept).URL, oauth2(issuer.URL, false)).GetError(), "invalid_scope")
}

func TestHangingTokenEndpointStallsOnlyItsOwnWebhook(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r, stuck := f.receiver(accept), f.receiver(hang)
	ctx, cancel := context.WithCancel(t.Context())
	waiting := make(chan *wire.Attempt)
	endpoint := f.endpoint(r.URL, oauth2(stuck.URL+"/long", true), timeout(2*time.Second))
	go func() { waiting <- endpoint.Deliver(ctx, event, "").Attempt }()
	require.Eventually(t, func() bool { return len(stuck.requests()) == 1 }, patience, tick)

	assert.Empty(t, f.deliver(r.URL, oauth2(f.issuer("60").URL, true)).GetError())
	cancel()
	assert.NotEmpty(t, (<-waiting).GetError())

	for _, reuse := range []bool{false, true} {
		attempt := f.deliver(r.URL, oauth2(stuck.URL, reuse), timeout(200*time.Millisecond))
		assert.Equal(t, send.KindTimeout, attempt.GetErrorKind())
		assert.Contains(t, attempt.GetError(), "the token request failed")
		assert.Zero(t, attempt.GetTimestamp())
	}
}
