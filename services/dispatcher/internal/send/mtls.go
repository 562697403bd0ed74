package send

import (
	"bytes"
	"context"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/hookline-dev/hookline/pkg/keypair"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// The values of [wire.Attempt.Certificate].
const (
	certificateCurrent  = "current"
	certificatePrevious = "previous"
)

// identity is a client certificate.
type identity struct {
	*keypair.Pair
	// digest covers the whole chain, so that one that was mended gets new connections.
	digest digest
}

type digest [sha256.Size]byte

func parseIdentity(certificate, privateKey string) (*identity, error) {
	pair, err := keypair.Parse(certificate, privateKey)
	if err != nil {
		return nil, err
	}
	return &identity{Pair: pair, digest: sha256.Sum256(bytes.Join(pair.TLS.Certificate, nil))}, nil
}

// mtls returns the certificates to present. Either may be nil.
type mtls func() (current, previous *identity)

func (s *Sender) newMTLS(w *wire.Mtls) (method, error) {
	if w.GetCurrent() == nil {
		return mtls(s.platform.identities), nil
	}
	current, err := parseIdentity(w.GetCurrent().GetCertificate(), w.GetCurrent().GetPrivateKey())
	if err != nil {
		return nil, err
	}
	if w.GetPreviousIsPlatform() {
		return mtls(func() (*identity, *identity) {
			platform, _ := s.platform.identities()
			return current, platform
		}), nil
	}
	var previous *identity
	if w.GetPrevious() != nil {
		previous, err = parseIdentity(w.GetPrevious().GetCertificate(), w.GetPrevious().GetPrivateKey())
	}
	return mtls(func() (*identity, *identity) { return current, previous }), err
}

func (mtls) header() string { return "" }

func (m mtls) send(ctx context.Context, c *call) reply {
	current, previous := m()
	if current == nil {
		return reply{failure: fail(KindClientCertificate, "the platform has no client certificate; give the webhook one of its own")}
	}
	c.certificate = certificateCurrent
	r := c.do(ctx, current, c.newHeader(), nil)
	refusedByTLS := r.failure != nil && r.failure.kind == KindClientCertificate
	if !refusedByTLS && r.status != http.StatusUnauthorized && r.status != http.StatusForbidden {
		return r
	}
	if previous != nil && previous.CheckValid(time.Now()) == nil {
		c.certificate = certificatePrevious
		return c.do(ctx, previous, c.newHeader(), nil)
	}
	if invalid := problem.From(current.CheckValid(time.Now())); invalid != nil && refusedByTLS {
		r.failure = fail(KindClientCertificate, "%s; it %s", r.failure.text, invalid.Detail)
	}
	return r
}
