package send_test

import (
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

// refusingAddress returns a port that nobody else can take, and on which nothing listens.
func refusingAddress(t *testing.T) string {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", listen(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

func TestFailuresAreToldApartInOurOwnWords(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	with := func(c *catest.Certificate) string { return f.receiver(accept, serving(c.TLS)).URL }
	leafOnly := f.ca.Intermediate().Issue(catest.Options{})
	leafOnly.TLS.Certificate = leafOnly.TLS.Certificate[:1]
	selfSigned := httptest.NewUnstartedServer(nil)
	selfSigned.Config.ErrorLog = f.receiver(accept).Config.ErrorLog
	selfSigned.StartTLS()
	t.Cleanup(selfSigned.Close)
	banner := func(conn net.Conn) {
		_, _ = io.WriteString(conn, "private banner\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	}

	for _, c := range []struct{ url, kind, text string }{
		{with(f.ca.Issue(expired)), send.KindCertificateExpired, "expired at"},
		{with(f.ca.Issue(catest.Options{NotBefore: time.Now().Add(time.Hour)})), send.KindCertificateExpired, "not valid until"},
		{with(f.ca.Issue(catest.Options{Hosts: []string{"private.example"}})), send.KindCertificateHost, "for another host than 127.0.0.1"},
		{with(leafOnly), send.KindCertificateChain, "chain is incomplete"},
		{with(catest.New().Intermediate().Issue(catest.Options{})), send.KindCertificateUntrusted, "no known authority"},
		{selfSigned.URL, send.KindCertificateUntrusted, "self-signed"},
		{"https://" + listen(t, banner), send.KindTLS, "does not speak TLS"},
		{"https://" + listen(t, func(net.Conn) {}), send.KindTLS, "handshake failed"},
		{"https://" + refusingAddress(t), send.KindConnection, "connection refused"},
		{f.listenTLS(func(conn net.Conn) { respond(conn, "private banner\r\n\r\n") }), send.KindConnection, "not valid HTTP"},
		{f.listenTLS(func(conn net.Conn) { respond(conn, "") }), send.KindConnection, "without a response"},
		{"https://nowhere.invalid", send.KindDNS, "nowhere.invalid"},
	} {
		endpoint := f.endpoint(c.url+"/hooks?key=private", nil)
		for _, attempt := range []*wire.Attempt{endpoint.Deliver(t.Context(), event, "").Attempt, endpoint.Check(t.Context())} {
			assert.Equal(t, c.kind, attempt.GetErrorKind(), attempt.GetError())
			assert.Contains(t, attempt.GetError(), c.text)
			assert.NotRegexp(t, `private|10\.0\.0\.53`, attempt.GetError())
			assert.Zero(t, attempt.GetStatusCode())
		}
	}
}

func TestGuardCoversDeliveryCheckAndToken(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(cfg *send.Config) { cfg.Egress = egress.Policy{} })
	r := f.receiver(accept)

	assert.Equal(t, send.KindBlocked, f.deliver(r.URL, nil).GetErrorKind())
	assert.Equal(t, send.KindBlocked, f.deliver(r.URL, mtls(named(f.ca, "client"), nil)).GetErrorKind())
	assert.Equal(t, send.KindBlocked, f.endpoint(r.URL, nil).Check(t.Context()).GetErrorKind())
	assert.Equal(t, "the token request failed: the host has a loopback address, and only public addresses are allowed",
		f.deliver(r.URL, oauth2(r.URL, false)).GetError())
	assert.Zero(t, r.opened.Load())
}

func TestPlainHTTPIsForDevelopmentOnly(t *testing.T) {
	t.Parallel()
	url := "http://" + listen(t, func(conn net.Conn) { respond(conn, noContent) })
	assert.Equal(t, "only HTTPS is allowed", newFixture(t).deliver(url, nil).GetError())

	dev := newFixture(t, func(cfg *send.Config) { cfg.Egress = egress.Policy{DevLoopback: true} })
	assert.Empty(t, dev.deliver(url, nil).GetError())
	assert.Empty(t, dev.endpoint(url, nil).Check(t.Context()).GetError())
}

func TestOnlyTheConfiguredProxyIsUsed(t *testing.T) {
	var asked atomic.Int64
	proxy := "http://" + listen(t, func(conn net.Conn) {
		asked.Add(1)
		respond(conn, "HTTP/1.1 502 Bad Gateway\r\n\r\n")
	})
	t.Setenv("HTTPS_PROXY", proxy)
	t.Setenv("NO_PROXY", "none")
	assert.Equal(t, send.KindDNS, newFixture(t).deliver("https://nowhere.invalid", nil).GetErrorKind())
	assert.Zero(t, asked.Load())

	f := newFixture(t, func(cfg *send.Config) { cfg.ProxyURL = proxy })
	attempt := f.deliver(f.receiver(accept).URL, nil)
	assert.True(t, strings.HasSuffix(attempt.GetError(), "answered 502"), attempt.GetError())
}
