// Package catest is a certificate authority for tests and benchmarks.
package catest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate is a key with its chain, which leaves out the root unless it is one.
type Certificate struct {
	TLS           tls.Certificate
	PEM, KeyPEM   string
	intermediates [][]byte
}

// Options are what sets a certificate apart. The zero value serves loopback, as server and as client.
type Options struct {
	// Name is the common name.
	Name string
	// Hosts are names and addresses.
	Hosts []string
	// NotBefore and NotAfter default to a day before and after now.
	NotBefore, NotAfter time.Time
}

// CA issues certificates. Its PEM is what a verifier must trust.
type CA struct{ *Certificate }

// New returns a root that nobody trusts yet.
func New() *CA { return &CA{create(authority(), nil)} }

// Intermediate returns an authority below ca.
func (ca *CA) Intermediate() *CA {
	c := create(authority(), ca.Certificate)
	c.intermediates = c.TLS.Certificate
	return &CA{c}
}

// Issue returns a new leaf.
func (ca *CA) Issue(o Options) *Certificate {
	c := template(o)
	c.KeyUsage = x509.KeyUsageDigitalSignature
	c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	if o.Hosts == nil {
		o.Hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	for _, host := range o.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			c.IPAddresses = append(c.IPAddresses, ip)
		} else {
			c.DNSNames = append(c.DNSNames, host)
		}
	}
	return create(c, ca.Certificate)
}

// Pool returns a pool that trusts ca alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.TLS.Leaf)
	return pool
}

// Serve runs an HTTPS server on loopback until the test ends, with a certificate from ca and
// HTTP/1.1 only. Each of the adjustments may change the server or its TLS settings before it starts.
func (ca *CA) Serve(tb testing.TB, handler http.Handler, adjustments ...func(*httptest.Server)) *httptest.Server {
	tb.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(Options{}).TLS}}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	for _, adjust := range adjustments {
		adjust(server)
	}
	server.StartTLS()
	tb.Cleanup(server.Close)
	return server
}

// Files writes the chain and the key to a temporary directory, and returns their paths.
func (c *Certificate) Files(tb testing.TB) (certificateFile, keyFile string) {
	tb.Helper()
	dir := tb.TempDir()
	certificateFile, keyFile = filepath.Join(dir, "certificate.pem"), filepath.Join(dir, "key.pem")
	for path, text := range map[string]string{certificateFile: c.PEM, keyFile: c.KeyPEM} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	return certificateFile, keyFile
}

func template(o Options) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: cmp.Or(o.Name, "test")},
		NotBefore:             cmp.Or(o.NotBefore, now.Add(-24*time.Hour)),
		NotAfter:              cmp.Or(o.NotAfter, now.Add(24*time.Hour)),
		BasicConstraintsValid: true,
	}
}

func authority() *x509.Certificate {
	c := template(Options{Name: "Test CA " + rand.Text()})
	c.IsCA, c.KeyUsage = true, x509.KeyUsageCertSign
	return c
}

// create signs c with a new key, and by issuer unless that is nil.
func create(c *x509.Certificate, issuer *Certificate) *Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if issuer == nil {
		issuer = &Certificate{TLS: tls.Certificate{Leaf: c, PrivateKey: key}}
	}
	der := must(x509.CreateCertificate(rand.Reader, c, issuer.TLS.Leaf, key.Public(), issuer.TLS.PrivateKey))
	made := &Certificate{
		TLS: tls.Certificate{
			Certificate: append([][]byte{der}, issuer.intermediates...),
			PrivateKey:  key,
			Leaf:        must(x509.ParseCertificate(der)),
		},
		KeyPEM: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})),
	}
	for _, link := range made.TLS.Certificate {
		made.PEM += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: link}))
	}
	return made
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
