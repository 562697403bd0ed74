package signing

import (
	"crypto/hmac"
	"encoding/hex"
	"fmt"
	"net/http"
)

const maxBodySecretBytes = 1024

// BodyKey signs the body alone, with HMAC-SHA256.
type BodyKey struct {
	secret *macKey
}

// GenerateBodySecret returns a new secret for [ParseBodyKey].
func GenerateBodySecret() string { return hex.EncodeToString(random()) }

// ParseBodyKey takes the bytes of secret as they are. Its error is fit to follow a field's name.
func ParseBodyKey(secret string) (*BodyKey, error) {
	if secret == "" || len(secret) > maxBodySecretBytes {
		return nil, fmt.Errorf("must be 1 to %d bytes long", maxBodySecretBytes)
	}
	return &BodyKey{secret: newMACKey([]byte(secret))}, nil
}

// Sign returns the value of [HeaderBodySignature].
func (k *BodyKey) Sign(body []byte) string { return encode(k.secret.sum(nil, body)) }

// Verify checks a received request.
func (k *BodyKey) Verify(header http.Header, body []byte) error {
	if !hmac.Equal([]byte(header.Get(HeaderBodySignature)), []byte(k.Sign(body))) {
		return ErrMismatch
	}
	return nil
}
