package send_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

const (
	webhookID = "7b0c5f0e-55b2-4f0b-9d52-0c6f3f1f7a11"
	// patience is how long a test waits for what must happen.
	patience = 20 * time.Second
	tick     = 10 * time.Millisecond
)

var (
	secret = signing.Generate(signing.HMACSHA256)
	event  = &wire.Event{
		Id:          "0e8d1c5a-3f4b-4c6d-8e7f-1a2b3c4d5e6f",
		Type:        "membership.created",
		CreatedAt:   timestamppb.New(time.Date(2026, 11, 3, 10, 15, 42, 123e6, time.UTC)),
		Data:        []byte(`{"zz":9007199254740993, "a":1.10,"s":"R&D <b> \u001B"}`),
		Traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
	}
)

func TestMain(m *testing.M) {
	// No test asks a real name server.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("name server 10.0.0.53 is unreachable")
	}}
	goleak.VerifyTestMain(m)
}

// fixture is a sender that trusts ca and may reach loopback.
type fixture struct {
	tb      testing.TB
	ca      *catest.CA
	keyring *seal.Keyring
	sender  *send.Sender
}

func newFixture(tb testing.TB, adjustments ...func(*send.Config)) *fixture {
	tb.Helper()
	f := &fixture{tb: tb, ca: catest.New()}
	cfg := baseConfig(tb)
	cfg.ExtraCAFile, _ = f.ca.Files(tb)
	for _, adjust := range adjustments {
		adjust(&cfg)
	}
	var err error
	f.keyring = cfg.Keyring
	f.sender, err = send.New(cfg)
	require.NoError(tb, err)
	tb.Cleanup(f.sender.Close)
	return f
}

func baseConfig(tb testing.TB) send.Config {
	tb.Helper()
	keyring, err := seal.Parse(seal.GenerateKey())
	require.NoError(tb, err)
	loopback, err := egress.ParseNetworks([]string{"127.0.0.0/8", "::1"})
	require.NoError(tb, err)
	return send.Config{Keyring: keyring, Egress: egress.Policy{Networks: loopback}, Log: slog.New(slog.DiscardHandler)}
}

func (f *fixture) endpoint(url string, credentials *wire.Credentials, adjustments ...func(*wire.Webhook)) *send.Endpoint {
	f.tb.Helper()
	sealed, err := f.keyring.SealCredentials(webhookID, cmp.Or(credentials, standard(secret)))
	require.NoError(f.tb, err)
	w := &wire.Webhook{Id: webhookID, Url: url, Profile: profile.Standard, SealedCredentials: sealed, Timeout: durationpb.New(patience)}
	for _, adjust := range adjustments {
		adjust(w)
	}
	endpoint, err := f.sender.Endpoint(w)
	require.NoError(f.tb, err)
	return endpoint
}

// deliver makes one attempt. Nil credentials are the Standard Webhooks ones of secret.
func (f *fixture) deliver(url string, credentials *wire.Credentials, adjustments ...func(*wire.Webhook)) *wire.Attempt {
	f.tb.Helper()
	return f.endpoint(url, credentials, adjustments...).Deliver(f.tb.Context(), event, "Billing").Attempt
}

func timeout(d time.Duration) func(*wire.Webhook) {
	return func(w *wire.Webhook) { w.Timeout = durationpb.New(d) }
}

func standard(secret string) *wire.Credentials {
	return &wire.Credentials{Method: &wire.Credentials_StandardWebhooks{StandardWebhooks: &wire.StandardWebhooks{Secret: secret}}}
}

func hmac(secret string) *wire.Credentials {
	return &wire.Credentials{Method: &wire.Credentials_Hmac{Hmac: &wire.Hmac{Secret: secret}}}
}

func oauth2(tokenURL string, reuse bool) *wire.Credentials {
	return &wire.Credentials{Method: &wire.Credentials_Oauth2{Oauth2: &wire.OAuth2{
		TokenUrl: tokenURL, ClientId: clientID, ClientSecret: clientSecret, Scope: "hooks write", ReuseToken: reuse,
	}}}
}

func mtls(current, previous *catest.Certificate) *wire.Credentials {
	pair := func(c *catest.Certificate) *wire.KeyPair {
		if c == nil {
			return nil
		}
		return &wire.KeyPair{Certificate: c.PEM, PrivateKey: c.KeyPEM}
	}
	return &wire.Credentials{Method: &wire.Credentials_Mtls{Mtls: &wire.Mtls{Current: pair(current), Previous: pair(previous)}}}
}

// receiver is a server that remembers its requests and counts its connections.
type receiver struct {
	*httptest.Server
	opened, closed atomic.Int64

	mu  sync.Mutex
	got []received
}

type received struct {
	*http.Request
	body []byte
}

func (f *fixture) receiver(handler http.HandlerFunc, adjustments ...func(*httptest.Server)) *receiver {
	f.tb.Helper()
	r := &receiver{}
	count := func(s *httptest.Server) {
		s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				r.opened.Add(1)
			case http.StateClosed:
				r.closed.Add(1)
			default:
			}
		}
	}
	r.Server = f.ca.Serve(f.tb, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.mu.Lock()
		r.got = append(r.got, received{req, body})
		r.mu.Unlock()
		handler(w, req)
	}), append(adjustments, count)...)
	return r
}

func (r *receiver) requests() []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.got
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func accept(http.ResponseWriter, *http.Request) {}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func http1(*httptest.Server) {}

func http2(s *httptest.Server) { s.EnableHTTP2 = true }

var protocols = map[string]func(*httptest.Server){"HTTP/1.1": http1, "HTTP/2.0": http2}

func serving(c tls.Certificate) func(*httptest.Server) {
	return func(s *httptest.Server) { s.TLS.Certificates = []tls.Certificate{c} }
}

// listen serves each TCP connection with serve, and then closes it. It returns the address.
func listen(tb testing.TB, serve func(net.Conn)) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// together runs do n times at once.
func together(n int, do func()) {
	var wg sync.WaitGroup
	for range n {
		wg.Go(do)
	}
	wg.Wait()
}

// respond reads one HTTP/1 request from conn, and writes response as it is.
func respond(conn net.Conn, response string) {
	if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		_, _ = io.Copy(io.Discard, req.Body)
		_, _ = io.WriteString(conn, response)
	}
}

// listenTLS is [listen] behind a trusted certificate. It returns the URL.
func (f *fixture) listenTLS(serve func(net.Conn), protocols ...string) string {
	config := &tls.Config{Certificates: []tls.Certificate{f.ca.Issue(catest.Options{}).TLS}, NextProtos: protocols}
	return "https://" + listen(f.tb, func(conn net.Conn) { serve(tls.Server(conn, config)) })
}

type logs struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logs) capture(cfg *send.Config) { cfg.Log = slog.New(slog.NewTextHandler(l, nil)) }

func (l *logs) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logs) contain(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

// eventOf returns an event with about that many bytes of data.
func eventOf(size int) *wire.Event {
	e := proto.CloneOf(event)
	e.Data = []byte(`{"a":"` + strings.Repeat("x", size) + `"}`)
	return e
}
