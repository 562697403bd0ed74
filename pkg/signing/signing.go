// Package signing makes and verifies the signatures of requests: those of the Standard Webhooks
// specification, and a plain HMAC of the body.
package signing

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"hash"
	"sync"
)

// The headers of a signed request, in the canonical form of net/http.
const (
	HeaderID        = "Webhook-Id"
	HeaderTimestamp = "Webhook-Timestamp"
	// HeaderSignature carries the signatures of a [Key].
	HeaderSignature = "Webhook-Signature"
	// HeaderBodySignature carries the signature of a [BodyKey].
	HeaderBodySignature = "X-Webhook-Signature"
)

// ErrMismatch means that a request has no signature made with the key.
var ErrMismatch = errors.New("no signature matches the secret")

func random() []byte {
	secret := make([]byte, 32)
	rand.Read(secret)
	return secret
}

// macKey keeps its hashes, since to set one up takes as long as to sign a kilobyte.
type macKey struct{ hashes sync.Pool }

func newMACKey(secret []byte) *macKey {
	return &macKey{sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}}
}

func (k *macKey) sum(prefix, body []byte) []byte {
	h, _ := k.hashes.Get().(hash.Hash)
	defer k.hashes.Put(h)
	h.Reset()
	h.Write(prefix)
	h.Write(body)
	return h.Sum(nil)
}

func encode(b []byte) string { return base64.StdEncoding.EncodeToString(b) }
