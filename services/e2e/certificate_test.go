package e2e_test

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func clientCertificate(ca *catest.CA, name string) *catest.Certificate {
	return ca.Issue(catest.Options{Name: name})
}

func keyPair(c *catest.Certificate) harness.JSON {
	return harness.JSON{"certificate": c.PEM, "privateKey": c.KeyPEM}
}

func mtlsAuth(c *catest.Certificate) harness.JSON {
	auth := keyPair(c)
	auth["type"] = "mtls"
	return auth
}

func askingForCertificate(s *httptest.Server) { s.TLS.ClientAuth = tls.RequestClientCert }

func presentedName(r harness.Request) string {
	if len(r.TLS.PeerCertificates) == 0 {
		return ""
	}
	return r.TLS.PeerCertificates[0].Subject.CommonName
}

// assertServed publishes an event, and checks which certificate history shows, and with what outcome.
func assertServed(t *testing.T, client systest.API, certificate string, succeeded bool) {
	t.Helper()
	attempt := (*awaitFirstAttempt(client, client.Publish("a.b", "{}")).Attempts)[0]
	assert.Equal(t, &certificate, attempt.Certificate)
	assert.Equal(t, succeeded, attempt.Succeeded, attempt.Error)
}

// assertFallsBack rotates from a certificate that url accepts to one that it does not.
func assertFallsBack(t *testing.T, client systest.API, url string, accepted, refused *catest.Certificate) {
	t.Helper()
	refusedWebhook(t, client, http.StatusUnprocessableEntity, url, enterprise(mtlsAuth(refused)))
	webhook := client.Webhook(url, enterprise(mtlsAuth(accepted)))
	assertServed(t, client, "current", true)

	rotateWebhook(client, webhook, keyPair(refused))
	assertServed(t, client, "previous", true)
	client.Must(http.MethodPatch, "/v1/webhooks/"+webhook.ID, harness.JSON{"url": url + "/checked-again"})
}

func TestCertificateRotationFallsBackOnlyOnAuthenticationFailures(t *testing.T) {
	t.Parallel()
	s, stranger := systest.Start(t, harness.Config{}), catest.New()
	former, next := clientCertificate(s.CA, "former"), clientCertificate(stranger, "next")
	refusingNextWith := func(status int) string {
		receiver := s.Receiver(askingForCertificate)
		receiver.Answer(func(w http.ResponseWriter, r harness.Request) {
			if presentedName(r) == "next" {
				w.WriteHeader(status)
			}
		})
		return receiver.URL
	}
	demandingUnder := func(version uint16) string {
		return s.Receiver(func(server *httptest.Server) {
			server.TLS.ClientAuth, server.TLS.ClientCAs, server.TLS.MaxVersion = tls.RequireAndVerifyClientCert, s.CA.Pool(), version
		}).URL
	}
	for tenant, url := range map[string]string{
		"tls12": demandingUnder(tls.VersionTLS12), "tls13": demandingUnder(tls.VersionTLS13),
		"401": refusingNextWith(http.StatusUnauthorized), "403": refusingNextWith(http.StatusForbidden),
	} {
		t.Run(tenant, func(t *testing.T) {
			t.Parallel()
			assertFallsBack(t, s.For(t).Tenant(tenant), url, former, next)
		})
	}

	client := s.Tenant("500")
	rotateWebhook(client, client.Webhook(refusingNextWith(500), enterprise(mtlsAuth(former))), keyPair(next))
	assertServed(t, client, "current", false)

	client = s.Tenant("expired")
	expiring := s.CA.Issue(catest.Options{NotAfter: time.Now().Add(6 * time.Second)})
	webhook := client.Webhook(refusingNextWith(http.StatusForbidden), harness.JSON{"auth": mtlsAuth(expiring)})
	rotateWebhook(client, webhook, keyPair(next))
	time.Sleep(time.Until(expiring.TLS.Leaf.NotAfter))
	assertServed(t, client, "current", false)

	mismatch := mtlsAuth(former)
	mismatch["privateKey"] = next.KeyPEM
	assert.Contains(t, refusedWebhook(t, client, 422, webhook.URL, harness.JSON{"auth": mismatch}), "auth.privateKey: does not match")
	assert.Contains(t, refusedWebhook(t, client, 422, webhook.URL, harness.JSON{"auth": mtlsAuth(expiring)}), "auth.certificate: expired")
}

func TestPlatformCertificateIsReloadedAndNotForTenantsToAim(t *testing.T) {
	t.Parallel()
	ca := catest.New()
	first, second := clientCertificate(ca, "first"), clientCertificate(ca, "second")
	certificateFile, keyFile := first.Files(t)
	previousCertificateFile, previousKeyFile := first.Files(t)
	s := systest.Start(t, harness.Config{Flags: map[harness.Service][]string{harness.Dispatcher: {
		"--platform-certificate-file", certificateFile, "--platform-key-file", keyFile,
		"--previous-platform-certificate-file", previousCertificateFile, "--previous-platform-key-file", previousKeyFile,
	}}})
	acme, receiver, platform := s.Tenant("acme"), s.Receiver(askingForCertificate), enterprise(harness.JSON{"type": "mtls"})
	webhook := acme.Webhook(receiver.URL, platform)
	assert.Equal(t, "first", presentedName(deliverOne(acme, receiver)))

	require.NoError(t, os.WriteFile(certificateFile, []byte(second.PEM), 0o600))
	require.NoError(t, os.WriteFile(keyFile, []byte(second.KeyPEM), 0o600))
	systest.Await(t, func() error {
		if presentedName(deliverOne(acme, receiver)) != "second" {
			return errors.New("the first certificate is still presented")
		}
		return nil
	})
	receiver.Answer(harness.Statuses(http.StatusForbidden, http.StatusOK))
	assertServed(t, acme, "previous", true)

	tenant := asTenantKey(s, acme)
	refusedWebhook(t, tenant, http.StatusForbidden, receiver.URL, platform)
	assert.Equal(t, http.StatusForbidden, tenant.Do(http.MethodPatch, "/v1/webhooks/"+webhook.ID, harness.JSON{"url": receiver.URL + "/b"}).Status)
}

func TestRotationFromThePlatformCertificateFallsBackToIt(t *testing.T) {
	t.Parallel()
	ca := catest.New()
	certificateFile, keyFile := clientCertificate(ca, "platform").Files(t)
	s := systest.Start(t, harness.Config{Flags: map[harness.Service][]string{harness.Dispatcher: {
		"--platform-certificate-file", certificateFile, "--platform-key-file", keyFile,
	}}})
	acme, receiver := s.Tenant("acme"), s.Receiver(askingForCertificate)
	receiver.Answer(func(w http.ResponseWriter, r harness.Request) {
		if presentedName(r) != "platform" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	webhook, tenant := acme.Webhook(receiver.URL, enterprise(harness.JSON{"type": "mtls"})), asTenantKey(s, acme)
	rotateWebhook(tenant, webhook, keyPair(clientCertificate(ca, "own")))
	assertServed(t, acme, "previous", true)

	moved := tenant.Do(http.MethodPatch, "/v1/webhooks/"+webhook.ID, harness.JSON{"url": receiver.URL + "/b"})
	assert.Equal(t, http.StatusUnprocessableEntity, moved.Status, "the URL check must not present the platform's certificate")
}
