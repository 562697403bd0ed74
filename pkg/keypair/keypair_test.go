package keypair_test

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/keypair"
	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/pkg/problem"
)

func block(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestPEMAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	issuer := catest.New().Intermediate()
	c := issuer.Issue(catest.Options{Name: "billing"})
	sec1, err := x509.MarshalECPrivateKey(c.TLS.PrivateKey.(*ecdsa.PrivateKey))
	require.NoError(t, err)
	both := func(change func(string) string) [2]string { return [2]string{change(c.PEM), change(c.KeyPEM)} }

	for name, texts := range map[string][2]string{
		"clean":           {c.PEM, c.KeyPEM},
		"Notepad":         both(func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") }),
		"text before":     both(func(s string) string { return "Bag Attributes\n    friendlyName: x\n" + s }),
		"indented":        both(func(s string) string { return "  " + strings.ReplaceAll(s, "\n", "\n  ") }),
		"no last newline": both(strings.TrimSpace),
		"one file":        {c.KeyPEM + c.PEM, c.PEM + c.KeyPEM},
		"issuer first":    {issuer.PEM + block("CERTIFICATE", c.TLS.Certificate[0]), c.KeyPEM},
		"openssl ecparam": {c.PEM, block("EC PARAMETERS", []byte{6}) + block("EC PRIVATE KEY", sec1)},
	} {
		pair, err := keypair.Accept("", texts[0], texts[1], time.Now())
		require.NoError(t, err, name)
		assert.Equal(t, c.TLS.Certificate, pair.TLS.Certificate, name)
		assert.Equal(t, "CN=billing", pair.Subject())
		assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(c.TLS.Certificate[0])), pair.Fingerprint())
		assert.Equal(t, c.TLS.Leaf.NotAfter, pair.ExpiresAt())
	}
}

func TestAcceptNamesTheFieldAndTheCause(t *testing.T) {
	t.Parallel()
	ca := catest.New()
	now := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	c := ca.Issue(catest.Options{NotBefore: now.Add(-time.Hour), NotAfter: now.Add(time.Hour)})
	expired := ca.Issue(catest.Options{NotBefore: now.Add(-time.Hour), NotAfter: now.Add(-time.Second)})
	early := ca.Issue(catest.Options{NotBefore: now.Add(time.Second), NotAfter: now.Add(time.Hour)})
	weak, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)

	for want, texts := range map[string][2]string{
		"auth.privateKey: does not match the certificate":               {c.PEM, early.KeyPEM},
		"auth.certificate: expired at 2030-01-02T03:04:04.000Z":         {expired.PEM, expired.KeyPEM},
		"auth.certificate: is not valid until 2030-01-02T03:04:06.000Z": {early.PEM, early.KeyPEM},
		"auth.certificate: must be PEM":                                 {c.KeyPEM, c.PEM},
		"auth.certificate: holds a certificate that cannot be read":     {block("CERTIFICATE", []byte("x")), c.KeyPEM},
		"auth.certificate: is longer than 64 KiB":                       {strings.Repeat(c.PEM, 200), c.KeyPEM},
		"auth.privateKey: must be PEM":                                  {c.PEM, ""},
		"auth.privateKey: is encrypted":                                 {c.PEM, block("ENCRYPTED PRIVATE KEY", []byte("x"))},
		"auth.privateKey: is not an RSA, ECDSA or Ed25519 key":          {c.PEM, block("OPENSSH PRIVATE KEY", []byte("x"))},
		"auth.privateKey: is an RSA key of 1024 bits":                   {c.PEM, block("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(weak))},
	} {
		_, err := keypair.Accept("auth.", texts[0], texts[1], now)
		require.ErrorContains(t, err, want)
		assert.NotNil(t, problem.From(err))
	}

	_, err = keypair.Parse(expired.PEM, expired.KeyPEM)
	assert.NoError(t, err, "a stored pair stays readable")
}

func FuzzParse(f *testing.F) {
	c := catest.New().Issue(catest.Options{})
	f.Add(c.PEM, c.KeyPEM)
	f.Add(c.KeyPEM, c.PEM)
	f.Fuzz(func(t *testing.T, certificate, key string) {
		pair, err := keypair.Parse(certificate, key)
		assert.NotEqual(t, pair == nil, problem.From(err) == nil, "a pair or a problem")
	})
}
