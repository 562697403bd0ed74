// Package keypair reads client certificates and their keys from PEM, as people save it:
// with a byte-order mark, CRLF, indentation, text around the blocks, or the chain in any order.
package keypair

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
)

const (
	certificateField = "certificate"
	keyField         = "privateKey"

	maxPEMBytes = 64 << 10
)

// Pair is a certificate chain with the private key of its leaf.
type Pair struct {
	TLS tls.Certificate
}

// Accept is [Parse] for a pair that a caller submits, which must also be valid at now. Its errors
// are problems that name the field: fieldPrefix, then "certificate" or "privateKey".
func Accept(fieldPrefix, certificate, privateKey string, now time.Time) (*Pair, error) {
	pair, err := Parse(certificate, privateKey)
	if err == nil {
		err = pair.CheckValid(now)
	}
	if p := problem.From(err); p != nil {
		return nil, p.At(fieldPrefix + p.Field)
	}
	return pair, err
}

// Parse reads a chain and its key, whatever their dates. Its errors are problems that quote no key.
func Parse(certificate, privateKey string) (*Pair, error) {
	if len(certificate) > maxPEMBytes {
		return nil, problem.OverLimit(certificateField, "is longer than %d KiB", maxPEMBytes>>10)
	}
	if len(privateKey) > maxPEMBytes {
		return nil, problem.OverLimit(keyField, "is longer than %d KiB", maxPEMBytes>>10)
	}
	chain, err := Certificates(certificate)
	if err != nil {
		return nil, problem.Invalid(certificateField, "%v", err)
	}
	key, err := parseKey(privateKey)
	if err != nil {
		return nil, problem.Invalid(keyField, "%v", err)
	}
	at := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return key.public.Equal(c.PublicKey) })
	if at < 0 {
		return nil, problem.Invalid(keyField, "does not match the certificate")
	}
	pair := &Pair{TLS: tls.Certificate{Leaf: chain[at], Certificate: [][]byte{chain[at].Raw}, PrivateKey: key.private}}
	for _, issuer := range slices.Delete(chain, at, at+1) {
		pair.TLS.Certificate = append(pair.TLS.Certificate, issuer.Raw)
	}
	return pair, nil
}

// Certificates reads the certificates in text, of which there must be at least one.
func Certificates(text string) ([]*x509.Certificate, error) {
	var certificates []*x509.Certificate
	for _, block := range blocks(text, "CERTIFICATE") {
		c, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("holds a certificate that cannot be read: %w", err)
		}
		certificates = append(certificates, c)
	}
	if len(certificates) == 0 {
		return nil, errors.New("must be PEM with a -----BEGIN CERTIFICATE----- block")
	}
	return certificates, nil
}

// blocks returns the PEM blocks whose type ends in kind.
func blocks(text, kind string) []*pem.Block {
	var clean []byte
	for line := range strings.Lines(text) {
		clean = append(append(clean, strings.Trim(line, "\uFEFF \t\r\n")...), '\n')
	}
	var found []*pem.Block
	for block, rest := pem.Decode(clean); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			found = append(found, block)
		}
	}
	return found
}

// CheckValid returns a problem if the certificate is expired or not yet valid at now.
func (p *Pair) CheckValid(now time.Time) error {
	switch leaf := p.TLS.Leaf; {
	case now.After(leaf.NotAfter):
		return problem.Invalid(certificateField, "expired at %s", api.Time(leaf.NotAfter))
	case now.Before(leaf.NotBefore):
		return problem.Invalid(certificateField, "is not valid until %s", api.Time(leaf.NotBefore))
	default:
		return nil
	}
}

// Subject returns the certificate's distinguished name.
func (p *Pair) Subject() string { return strings.ToValidUTF8(p.TLS.Leaf.Subject.String(), "\uFFFD") }

// Fingerprint returns the SHA-256 of the certificate, in hexadecimal.
func (p *Pair) Fingerprint() string {
	digest := sha256.Sum256(p.TLS.Leaf.Raw)
	return hex.EncodeToString(digest[:])
}

// ExpiresAt returns the end of the certificate's validity.
func (p *Pair) ExpiresAt() time.Time { return p.TLS.Leaf.NotAfter }
