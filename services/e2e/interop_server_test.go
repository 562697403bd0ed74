//go:build interop

package e2e_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// runProgram runs a command in dir, and returns its output.
func runProgram(t *testing.T, dir string, stdin []byte, command ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(stdin), &stderr
	output, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return output
}

// startServer runs a command until the test ends, and returns its URL once it listens on address.
func startServer(t *testing.T, address *net.TCPAddr, command ...string) string {
	t.Helper()
	p := &harness.Process{Name: command[0], Command: command, LogFile: filepath.Join(t.TempDir(), "log")}
	require.NoError(t, p.Start())
	t.Cleanup(p.Kill)
	systest.Await(t, func() error {
		if !p.Running() {
			return fmt.Errorf("%w: %s", harness.ErrHopeless, p.Log())
		}
		conn, err := net.DialTCP("tcp", nil, address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return "https://" + address.String()
}

func TestInteropNginxDemandsAClientCertificate(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	nginx, err := exec.LookPath("nginx")
	if err != nil {
		nginx = "/usr/sbin/nginx" // Debian keeps it off the PATH of all but root.
	}
	certificateFile, keyFile := s.CA.Issue(catest.Options{}).Files(t)
	for tenant, c := range map[string]struct{ version, protocol string }{
		"tls12": {"TLSv1.2", ""}, "tls13": {"TLSv1.3", ""}, "tls13-h2": {"TLSv1.3", "http2"},
	} {
		t.Run(tenant, func(t *testing.T) {
			t.Parallel()
			dir, address := t.TempDir(), s.Ports.Reserve()
			config := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
				http {
					access_log off;
					client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
					server {
						listen %s ssl %s; ssl_protocols %s; ssl_certificate %q; ssl_certificate_key %q; ssl_client_certificate %q;
						%s
						location / { return 204; }
					}
				}`, address, c.protocol, c.version, certificateFile, keyFile, s.CAFile(), documentedCode(t, "nginx"))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600))
			url := startServer(t, address, nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr")

			client := s.For(t).Tenant(tenant)
			assert.Contains(t, refusedWebhook(t, client, 422, url, harness.JSON{"checkUrl": true}), "403 Forbidden")
			assertFallsBack(t, client, url, clientCertificate(s.CA, "former"), clientCertificate(catest.New(), "next"))
		})
	}
}

func TestInteropNodeRefusesACertificateLate(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	certificateFile, keyFile := s.CA.Issue(catest.Options{}).Files(t)
	for _, way := range []string{"hang-up", "renegotiation"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			address := s.Ports.Reserve()
			url := startServer(t, address, "node", "testdata/late_refusal.mjs", way, fmt.Sprint(address.Port), certificateFile, keyFile, s.CAFile())
			assertFallsBack(t, s.For(t).Tenant(way), url, clientCertificate(s.CA, "former"), clientCertificate(catest.New(), "next"))
		})
	}
}

func TestInteropOpenSSL(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	dir := t.TempDir()

	const secret = " sécret with spaces "
	client, receiver := s.Tenant("hmac"), s.Receiver(askingForCertificate)
	client.Webhook(receiver.URL, enterprise(harness.JSON{"type": "hmac", "secret": secret}))
	request := deliverOne(client, receiver)
	mac := runProgram(t, dir, request.Body, "openssl", "dgst", "-sha256", "-hmac", secret, "-binary")
	assert.Equal(t, base64.StdEncoding.EncodeToString(mac), request.Header.Get("X-Webhook-Signature"))

	for tenant, algorithm := range map[string]string{"rsa": "rsa:2048", "ed25519": "ed25519"} {
		both := string(runProgram(t, dir, nil, "openssl", "req", "-x509", "-newkey", algorithm, "-nodes", "-subj", "/CN="+tenant, "-keyout", "-"))
		client = s.Tenant(tenant)
		client.Webhook(receiver.URL, enterprise(harness.JSON{"type": "mtls", "certificate": both, "privateKey": both}))
		assert.Equal(t, tenant, presentedName(deliverOne(client, receiver)))
	}
}
