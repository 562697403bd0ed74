package send_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

var expired = catest.Options{Name: "expired", NotAfter: time.Now().Add(-time.Hour)}

func named(ca *catest.CA, name string) *catest.Certificate {
	return ca.Issue(catest.Options{Name: name})
}

func demanding(ca *catest.CA, version uint16) func(*httptest.Server) {
	return func(s *httptest.Server) {
		s.TLS.ClientAuth, s.TLS.ClientCAs, s.TLS.MaxVersion = tls.RequireAndVerifyClientCert, ca.Pool(), version
	}
}

func takingAny(s *httptest.Server) { s.TLS.ClientAuth = tls.RequireAnyClientCert }

func clientName(r *http.Request) string { return r.TLS.PeerCertificates[0].Subject.CommonName }

func echoClientName(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, clientName(r)) }

func deliverAndCheck(t *testing.T, endpoint *send.Endpoint) []*wire.Attempt {
	t.Helper()
	// A large body is still being written when a late refusal comes.
	return []*wire.Attempt{
		endpoint.Deliver(t.Context(), event, "").Attempt,
		endpoint.Deliver(t.Context(), eventOf(500<<10), "").Attempt,
		endpoint.Check(t.Context()),
	}
}

func TestTLSRefusalFallsBackToThePreviousCertificate(t *testing.T) {
	t.Parallel()
	for protocol, speak := range protocols {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			t.Run(protocol+" "+tls.VersionName(version), func(t *testing.T) {
				t.Parallel()
				f, trusted := newFixture(t), catest.New()
				good, bad := named(trusted.Intermediate(), "good"), named(catest.New(), "bad")
				r := f.receiver(accept, speak, demanding(trusted, version))

				for _, c := range []struct {
					current, previous *catest.Certificate
					served, kind      string
				}{
					{good, bad, "current", ""},
					{bad, good, "previous", ""},
					{bad, bad, "previous", send.KindClientCertificate},
					{bad, nil, "current", send.KindClientCertificate},
					{bad, trusted.Issue(expired), "current", send.KindClientCertificate},
				} {
					for _, attempt := range deliverAndCheck(t, f.endpoint(r.URL, mtls(c.current, c.previous))) {
						assert.Equal(t, c.kind, attempt.GetErrorKind(), attempt.GetError())
						assert.Equal(t, c.served, attempt.GetCertificate())
					}
				}
				assert.Len(t, r.requests(), 6)
				assert.Contains(t, f.deliver(r.URL, mtls(trusted.Issue(expired), nil)).GetError(), "; it expired at ")
			})
		}
	}
}

func TestRefusalWithoutAnAlertFallsBackToo(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	config := &tls.Config{Certificates: []tls.Certificate{named(f.ca, "server").TLS}, ClientAuth: tls.RequireAnyClientCert}
	address := listen(t, func(raw net.Conn) {
		conn := tls.Server(raw, config)
		if conn.Handshake() == nil && conn.ConnectionState().PeerCertificates[0].Subject.CommonName == "old" {
			respond(conn, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
		}
	})
	for _, attempt := range deliverAndCheck(t, f.endpoint("https://"+address, mtls(named(f.ca, "new"), named(f.ca, "old")))) {
		assert.Empty(t, attempt.GetError())
		assert.Equal(t, "previous", attempt.GetCertificate())
	}
}

func TestOnly401And403FallBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		refuse http.HandlerFunc
		served string
	}{
		"401":     {answer(http.StatusUnauthorized, ""), "previous"},
		"403":     {answer(http.StatusForbidden, ""), "previous"},
		"400":     {answer(http.StatusBadRequest, ""), "current"},
		"500":     {answer(http.StatusInternalServerError, ""), "current"},
		"hang-up": {hangUp, "current"},
	} {
		for protocol, speak := range protocols {
			t.Run(name+" "+protocol, func(t *testing.T) {
				t.Parallel()
				f := newFixture(t)
				r := f.receiver(func(w http.ResponseWriter, r *http.Request) {
					if clientName(r) == "new" {
						c.refuse(w, r)
					}
				}, takingAny, speak)
				endpoint := f.endpoint(r.URL, mtls(named(f.ca, "new"), named(f.ca, "old")))
				for _, attempt := range []*wire.Attempt{endpoint.Deliver(t.Context(), event, "").Attempt, endpoint.Check(t.Context())} {
					assert.Equal(t, c.served, attempt.GetCertificate())
					assert.Equal(t, c.served == "previous", attempt.GetError() == "", attempt.GetError())
				}
			})
		}
	}
}

func TestConnectionsAreNeverSharedBetweenCertificates(t *testing.T) {
	t.Parallel()
	for _, speak := range protocols {
		f := newFixture(t)
		r := f.receiver(echoClientName, speak, takingAny)
		certificates := map[string]*catest.Certificate{"a": named(f.ca, "a"), "b": named(f.ca, "b")}
		for range 3 {
			for name, certificate := range certificates {
				assert.Equal(t, name, string(f.deliver(r.URL, mtls(certificate, nil)).GetResponse()))
			}
		}
		assert.EqualValues(t, 2, r.opened.Load())
		assert.NotEmpty(t, f.deliver(r.URL, nil).GetError())
		assert.Len(t, r.requests(), 6)
	}
}

func TestServerThatDemandsACertificateIsNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	attempt := f.deliver(f.receiver(accept, demanding(f.ca, tls.VersionTLS12)).URL, nil)
	assert.Equal(t, send.KindClientCertificate, attempt.GetErrorKind())
	assert.Contains(t, attempt.GetError(), "demands a client certificate")
}

func TestPlatformCertificateFollowsItsFiles(t *testing.T) {
	t.Parallel()
	ca := catest.New()
	first, second := named(ca, "first"), ca.Issue(catest.Options{Name: "second", NotAfter: time.Now().Add(time.Hour)})
	certificateFile, keyFile := first.Files(t)
	previousFile := filepath.Join(t.TempDir(), "previous.pem")
	logs := &logs{}
	f := newFixture(t, logs.capture, func(cfg *send.Config) {
		cfg.CertificateFile, cfg.KeyFile, cfg.PreviousCertificateFile = certificateFile, keyFile, previousFile
	})
	write := func(path, text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	endpoint := f.endpoint(f.receiver(echoClientName, takingAny).URL, mtls(nil, nil))
	presented := func() string { return string(endpoint.Deliver(t.Context(), event, "").Attempt.GetResponse()) }
	assert.Equal(t, "first", presented())

	write(certificateFile, second.PEM)
	require.Eventually(t, func() bool { return logs.contain("does not match the certificate") }, patience, tick)
	assert.Equal(t, "first", presented(), "half of a new pair changes nothing")

	write(previousFile, first.KeyPEM+first.PEM)
	write(keyFile, second.KeyPEM)
	require.Eventually(t, func() bool { return presented() == "second" && len(f.sender.CertificateExpiries()) == 2 }, patience, tick)
	assert.Equal(t, map[string]time.Time{"current": second.TLS.Leaf.NotAfter, "previous": first.TLS.Leaf.NotAfter}, f.sender.CertificateExpiries())

	behind := f.receiver(func(w http.ResponseWriter, r *http.Request) {
		if clientName(r) != "first" {
			w.WriteHeader(http.StatusForbidden)
		}
	}, takingAny)
	attempt := f.deliver(behind.URL, mtls(nil, nil))
	assert.Empty(t, attempt.GetError())
	assert.Equal(t, "previous", attempt.GetCertificate())

	stale := ca.Issue(expired)
	write(certificateFile, stale.PEM)
	write(keyFile, stale.KeyPEM)
	require.Eventually(t, func() bool { return logs.contain("expired at") }, patience, tick)
	assert.Equal(t, "second", presented())
}

func TestMissingPlatformCertificateFailsTheAttempt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(accept)
	assert.Contains(t, f.deliver(r.URL, mtls(nil, nil)).GetError(), "the platform has no client certificate")
	assert.Empty(t, r.requests())
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	ca := catest.New()
	certificateFile, keyFile := named(ca, "a").Files(t)
	_, otherKeyFile := named(ca, "b").Files(t)
	for want, adjust := range map[string]func(*send.Config){
		"no encryption keys":           func(c *send.Config) { c.Keyring = nil },
		"egress proxy must be":         func(c *send.Config) { c.ProxyURL = "proxy:3128" },
		"BEGIN CERTIFICATE":            func(c *send.Config) { c.ExtraCAFile = keyFile },
		"no such file":                 func(c *send.Config) { c.CertificateFile = certificateFile + ".missing" },
		"without its certificate file": func(c *send.Config) { c.KeyFile = keyFile },
		"does not match":               func(c *send.Config) { c.CertificateFile, c.KeyFile = certificateFile, otherKeyFile },
	} {
		cfg := baseConfig(t)
		adjust(&cfg)
		_, err := send.New(cfg)
		assert.ErrorContains(t, err, want)
	}
}
