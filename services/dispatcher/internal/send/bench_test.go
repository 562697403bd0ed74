package send_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// BenchmarkDeliver compares each method with a bare signed POST. The receiver's cost is included.
func BenchmarkDeliver(b *testing.B) {
	f := newFixture(b)
	server := f.ca.Serve(b, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }),
		func(s *httptest.Server) { s.TLS.ClientAuth = tls.RequestClientCert })
	event := eventOf(1 << 10)
	run := func(name string, send func() bool) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(32)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if !send() {
						b.Error("a request failed")
					}
				}
			})
		})
	}

	key, err := signing.ParseKey(secret)
	require.NoError(b, err)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: f.ca.Pool()}, MaxIdleConnsPerHost: 1024}}
	defer client.CloseIdleConnections()
	run("bare", func() bool {
		req, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, server.URL, bytes.NewReader(event.GetData()))
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set(signing.HeaderID, event.GetId())
		req.Header.Set(signing.HeaderTimestamp, "1793700942")
		req.Header.Set(signing.HeaderSignature, key.Sign(event.GetId(), "1793700942", event.GetData()))
		resp, err := client.Do(req)
		return err == nil && resp.Body.Close() == nil
	})

	for _, c := range []struct {
		name        string
		credentials *wire.Credentials
	}{
		{"standardWebhooks", standard(secret)},
		{"hmac", hmac("secret")},
		{"mtls", mtls(named(f.ca, "client"), nil)},
		{"reusedToken", oauth2(f.issuer("3600").URL, true)},
		{"ed25519", standard(signing.Generate(signing.Ed25519))},
	} {
		endpoint := f.endpoint(server.URL, c.credentials)
		run(c.name, func() bool { return endpoint.Deliver(b.Context(), event, "").Attempt.GetErrorKind() == "" })
	}
}
