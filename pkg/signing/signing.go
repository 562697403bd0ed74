// Package signing makes and verifies the signatures of requests: those of the Standard Webhooks
// specification, and a plain HMAC of the body.
package signing

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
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

func mac(key, prefix, body []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(prefix)
	h.Write(body)
	return h.Sum(nil)
}

func encode(b []byte) string { return base64.StdEncoding.EncodeToString(b) }
