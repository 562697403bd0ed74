package send_test

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const kept = 4 << 10

func TestBodyNeverChangesTheOutcome(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"broken gzip": {func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			answer(http.StatusOK, "\x1f\x8b\x00\xff")(w, r)
		}, "\x1f\x8b\x00\xff"},
		"endless": {func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat("~", kept))
			}
		}, strings.Repeat("~", kept)},
		"stalled": {func(w http.ResponseWriter, r *http.Request) {
			answer(http.StatusOK, "so far!")(w, r)
			_ = http.NewResponseController(w).Flush()
			hang(w, r)
		}, "so far!"},
		"shorter than announced": {func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "100")
			answer(http.StatusOK, "so far!")(w, r)
		}, "so far!"},
	} {
		for protocol, speak := range protocols {
			t.Run(name+" "+protocol, func(t *testing.T) {
				t.Parallel()
				f := newFixture(t)
				attempt := f.deliver(f.receiver(c.handler, speak).URL, nil)
				assert.Empty(t, attempt.GetError())
				assert.Equal(t, c.want, string(attempt.GetResponse()))
				assert.Less(t, attempt.GetDurationMicros(), patience.Microseconds())
			})
		}
	}
}

func TestSwitchingProtocolsDoesNotHoldTheAttempt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	url := f.listenTLS(func(conn net.Conn) {
		respond(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})
	assert.Equal(t, "the endpoint answered 101 Switching Protocols", f.deliver(url, nil).GetError())
}

func TestLongerResponseKeepsItsConnection(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(answer(http.StatusOK, strings.Repeat("~", 5*kept)))
	for range 3 {
		assert.Len(t, f.deliver(r.URL, nil).GetResponse(), kept)
	}
	assert.EqualValues(t, 1, r.opened.Load())
}

func TestEchoedSecretsAreRedacted(t *testing.T) {
	t.Parallel()
	const value = `k/1+2<"3">`
	quoted, _ := json.Marshal(value)
	filler := strings.Repeat("~", kept-20)
	f := newFixture(t)
	credentials := standard(secret)
	credentials.Headers = map[string]string{"X-Key": value, "Authorization": "Token t-123456", "X-Version": "2"}

	for echo, want := range map[string]string{
		"is " + secret + ".":                 "is [redacted].",
		strings.TrimPrefix(secret, "whsec_"): "[redacted]",
		value + value + " " + value:          "[redacted] [redacted]",
		string(quoted):                       `"[redacted]"`,
		`k\/1+2<\"3\">`:                      "[redacted]",
		html.EscapeString(value):             "[redacted]",
		url.QueryEscape(value):               "[redacted]",
		"bad token t-123456":                 "bad token [redacted]",
		"200 for version 2":                  "200 for version [redacted]",
		filler + secret + "more":             filler + "[redacted]",
	} {
		assert.Equal(t, want, string(f.deliver(f.receiver(answer(http.StatusOK, echo)).URL, credentials).GetResponse()))
	}

	cutShort := f.listenTLS(func(conn net.Conn) { respond(conn, "HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nis "+secret[:30]) })
	assert.Equal(t, "is [redacted]", string(f.deliver(cutShort, credentials).GetResponse()))
}

func TestEchoedProofsAreRedacted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"), r.Header.Get("Webhook-Signature"), r.Header.Get("X-Webhook-Signature"))
	})
	assert.Equal(t, "[redacted]", string(f.deliver(r.URL, nil).GetResponse()))
	assert.Equal(t, "[redacted]", string(f.deliver(r.URL, hmac("secret")).GetResponse()))
	assert.Equal(t, "Bearer [redacted]", string(f.deliver(r.URL, oauth2(f.issuer("60").URL, false)).GetResponse()))

	identity := named(f.ca, "client")
	echo := f.receiver(answer(http.StatusOK, identity.KeyPEM))
	assert.Empty(t, strings.TrimSpace(strings.ReplaceAll(string(f.deliver(echo.URL, mtls(identity, nil)).GetResponse()), "[redacted]", "")))
}
