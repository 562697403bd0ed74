package send_test

import (
	"context"
	"crypto/ed25519"
	cryptohmac "crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

func verify(t *testing.T, secret string, r received) error {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	return verifier.Verify(r.body, r.Header)
}

func TestDeliverySendsExactlyTheSignedEnvelope(t *testing.T) {
	t.Parallel()
	for protocol, speak := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			r := f.receiver(answer(http.StatusAccepted, "thanks"), speak)
			credentials := standard(secret)
			credentials.Headers = map[string]string{"x-api-key": "k-123456"}

			attempt := f.deliver(r.URL, credentials)

			require.Empty(t, attempt.GetError())
			assert.EqualValues(t, http.StatusAccepted, attempt.GetStatusCode())
			assert.Equal(t, "thanks", string(attempt.GetResponse()))
			assert.Equal(t, []string{"webhook-signature", "x-api-key"}, attempt.GetSecretHeaders())
			require.Len(t, r.requests(), 1)
			got := r.requests()[0]
			require.NoError(t, verify(t, secret, got))
			assert.Equal(t, protocol, got.Proto)
			assert.Equal(t, http.MethodPost, got.Method)
			assert.Equal(t, `{"id":"`+event.GetId()+`","type":"membership.created","createdAt":"2026-11-03T10:15:42.123Z",`+
				`"testMode":false,"data":`+string(event.GetData())+`}`, string(got.body))
			assert.Equal(t, http.Header{
				"Content-Length":    {strconv.Itoa(len(got.body))},
				"Content-Type":      {"application/json"},
				"User-Agent":        {"Hookline"},
				"Webhook-Id":        {event.GetId()},
				"Webhook-Timestamp": {strconv.FormatInt(attempt.GetTimestamp(), 10)},
				"Webhook-Signature": got.Header["Webhook-Signature"],
				"X-Api-Key":         {"k-123456"},
			}, got.Header)
		})
	}
}

func TestEachAttemptIsSignedWhenItIsSent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(accept)
	endpoint := f.endpoint(r.URL, nil)
	first := endpoint.Deliver(t.Context(), event, "").Attempt
	require.Eventually(t, func() bool { return time.Now().Unix() > first.GetTimestamp() }, patience, tick)

	second := endpoint.Deliver(t.Context(), event, "").Attempt

	assert.Greater(t, second.GetTimestamp(), first.GetTimestamp())
	require.NoError(t, verify(t, secret, r.requests()[1]))
	assert.Equal(t, r.requests()[0].body, r.requests()[1].body)
}

func TestBothSecretsSignUntilTheOverlapEnds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(accept)
	former := signing.Generate(signing.HMACSHA256)
	for _, overlap := range []time.Duration{time.Hour, -time.Second} {
		credentials := standard(secret)
		credentials.GetStandardWebhooks().PreviousSecret = former
		credentials.GetStandardWebhooks().PreviousExpiresAt = timestamppb.New(time.Now().Add(overlap))
		f.deliver(r.URL, credentials)
	}
	during, after := r.requests()[0], r.requests()[1]
	require.NoError(t, verify(t, secret, during))
	require.NoError(t, verify(t, former, during))
	require.NoError(t, verify(t, secret, after))
	require.Error(t, verify(t, former, after))
}

func TestEd25519VerifiesWithThePublicKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(accept)
	private := signing.Generate(signing.Ed25519)
	f.deliver(r.URL, standard(private))

	key, err := signing.ParseKey(private)
	require.NoError(t, err)
	got := r.requests()[0]
	decode := func(text, prefix string) []byte {
		raw, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(text, prefix))
		require.NoError(t, err)
		return raw
	}
	signed := event.GetId() + "." + got.Header.Get("Webhook-Timestamp") + "." + string(got.body)
	assert.True(t, ed25519.Verify(decode(key.PublicKey(), "whpk_"), []byte(signed), decode(got.Header.Get("Webhook-Signature"), "v1a,")))
}

func TestHMACSignsTheEnterpriseBodyWithTheUntrimmedSecret(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(accept)
	f.deliver(r.URL, hmac(" sécret \n"), func(w *wire.Webhook) { w.Profile = profile.Enterprise })

	got := r.requests()[0]
	mac := cryptohmac.New(sha256.New, []byte(" sécret \n"))
	mac.Write(got.body)
	assert.Equal(t, base64.StdEncoding.EncodeToString(mac.Sum(nil)), got.Header.Get("X-Webhook-Signature"))
	assert.Empty(t, got.Header.Get("Webhook-Signature"))
	assert.Contains(t, string(got.body), `{"WebhookId":"`+webhookID+`","Name":"Billing",`)
}

func TestURLIsRequestedAsTyped(t *testing.T) {
	t.Parallel()
	for _, speak := range protocols {
		f := newFixture(t)
		r := f.receiver(accept, speak)
		for i, target := range []string{"/hooks/", "//a/../b", "/a%2Fb%2f", "/h?b=%2f%20+&a=1&a&x=[]", "/h?", "/a;b=c:@"} {
			require.Empty(t, f.deliver(r.URL+target, nil).GetError())
			assert.Equal(t, target, r.requests()[i].RequestURI)
		}
	}
}

func TestIPv6LiteralsAndInternationalHostsAreReached(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(accept)
	// These forms reach loopback without a name server, and on a machine without IPv6.
	for typed, sent := range map[string]string{"[::ffff:127.0.0.1]": "[::ffff:127.0.0.1]", "ｌｏｃａｌｈｏｓｔ": "localhost"} {
		require.Empty(t, f.deliver(strings.Replace(r.URL, "127.0.0.1", typed, 1), nil).GetError())
		assert.Equal(t, strings.Replace(r.URL, "127.0.0.1", sent, 1), "https://"+r.requests()[len(r.requests())-1].Host)
	}
}

func TestOnly2xxSucceeds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for status, want := range map[int]string{
		200: "", 204: "", 299: "",
		302: "the endpoint answered 302 Found; redirects are not followed",
		307: "the endpoint answered 307 Temporary Redirect; redirects are not followed",
		401: "the endpoint answered 401 Unauthorized",
		500: "the endpoint answered 500 Internal Server Error",
		799: "the endpoint answered 799",
	} {
		r := f.receiver(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		})
		attempt := f.deliver(r.URL, nil)
		assert.Equal(t, want, attempt.GetError())
		assert.Equal(t, want != "", attempt.GetErrorKind() == send.KindStatus)
		assert.EqualValues(t, status, attempt.GetStatusCode())
		assert.Len(t, r.requests(), 1)
	}
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for value, want := range map[string]time.Duration{
		"120": 2 * time.Minute, "99999999999999": 24 * time.Hour, "-5": 0, "soon": 0, "Sun, 06 Nov 1994 08:49:37 GMT": 0,
		time.Now().Add(time.Hour).UTC().Format(http.TimeFormat): time.Hour,
	} {
		r := f.receiver(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		assert.InDelta(t, want, f.endpoint(r.URL, nil).Deliver(t.Context(), event, "").RetryAfter, float64(want/100), value)
	}
}

func TestTimeoutAndInterruption(t *testing.T) {
	t.Parallel()
	for _, speak := range protocols {
		f := newFixture(t)
		attempt := f.deliver(f.receiver(hang, speak).URL, nil, timeout(300*time.Millisecond))
		assert.Equal(t, send.KindTimeout, attempt.GetErrorKind())
		assert.GreaterOrEqual(t, attempt.GetDurationMicros(), (300 * time.Millisecond).Microseconds())

		ctx, cancel := context.WithCancel(t.Context())
		r := f.receiver(func(w http.ResponseWriter, r *http.Request) { cancel(); hang(w, r) }, speak)
		assert.Equal(t, send.KindInterrupted, f.endpoint(r.URL, nil).Deliver(ctx, event, "").Attempt.GetErrorKind())
	}
}

func TestCheckSendsAnUnsignedHEAD(t *testing.T) {
	t.Parallel()
	for _, speak := range protocols {
		f := newFixture(t)
		r := f.receiver(answer(http.StatusOK, "private"), speak)
		credentials := standard(secret)
		credentials.Headers = map[string]string{"X-Api-Key": "k-123456"}

		attempt := f.endpoint(r.URL, credentials).Check(t.Context())

		assert.Empty(t, attempt.GetError())
		assert.Empty(t, attempt.GetResponse())
		assert.Equal(t, http.MethodHead, r.requests()[0].Method)
		assert.ElementsMatch(t, []string{"User-Agent", "X-Api-Key"}, slices.Collect(maps.Keys(r.requests()[0].Header)))
		assert.Eventually(t, func() bool { return r.closed.Load() == 1 }, patience, tick)
	}
}

func TestCheckTellsAPOSTOnlyReceiverWhatToMend(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	attempt := f.endpoint(f.receiver(answer(http.StatusMethodNotAllowed, "private")).URL, nil).Check(t.Context())
	assert.Equal(t, "the endpoint answered 405 Method Not Allowed to a HEAD request, and HEAD must answer 2xx", attempt.GetError())
	assert.Empty(t, attempt.GetResponse())
}

func TestEndpointFailsWithoutTheKey(t *testing.T) {
	t.Parallel()
	sealed, err := baseConfig(t).Keyring.SealCredentials(webhookID, standard(secret))
	require.NoError(t, err)
	_, err = newFixture(t).sender.Endpoint(&wire.Webhook{Id: webhookID, SealedCredentials: sealed})
	require.ErrorIs(t, err, seal.ErrUnknownKey)
}
