package signing

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Algorithm is a signature scheme of Standard Webhooks, by its name in the API.
type Algorithm string

// The algorithms.
const (
	HMACSHA256 Algorithm = "hmac-sha256"
	Ed25519    Algorithm = "ed25519"
)

// Tolerance is how far a request's timestamp may be from the receiver's clock.
const Tolerance = 5 * time.Minute

// The prefixes and sizes are the specification's.
const (
	sharedPrefix  = "whsec_"
	privatePrefix = "whsk_"
	publicPrefix  = "whpk_"

	sharedVersion  = "v1,"
	ed25519Version = "v1a,"

	minSharedBytes = 24
	maxSharedBytes = 64
)

// ErrTimestamp means that a request's timestamp is missing or not within [Tolerance].
var ErrTimestamp = errors.New("the webhook-timestamp is missing, or more than five minutes off")

// Key signs as Standard Webhooks says.
type Key struct {
	// Exactly one is set.
	shared  *macKey
	private ed25519.PrivateKey
}

// Generate returns a new secret for [ParseKey].
func Generate(algorithm Algorithm) string {
	if algorithm == Ed25519 {
		return privatePrefix + encode(ed25519.NewKeyFromSeed(random()))
	}
	return sharedPrefix + encode(random())
}

// ParseKey reads a "whsec_" or "whsk_" secret. Its error is fit to follow a field's name.
func ParseKey(secret string) (*Key, error) {
	if raw, ok := decode(secret, sharedPrefix); ok && len(raw) >= minSharedBytes && len(raw) <= maxSharedBytes {
		return &Key{shared: newMACKey(raw)}, nil
	}
	if !strings.HasPrefix(secret, privatePrefix) {
		return nil, fmt.Errorf("must be %q and the base64 of %d to %d bytes, or with ed25519 start with %q",
			sharedPrefix, minSharedBytes, maxSharedBytes, privatePrefix)
	}
	// Libraries write an ed25519 key as its seed, or as the seed and the public key.
	if raw, ok := decode(secret, privatePrefix); ok && len(raw) >= ed25519.SeedSize {
		private := ed25519.NewKeyFromSeed(raw[:ed25519.SeedSize])
		if len(raw) == ed25519.SeedSize || bytes.Equal(raw, private) {
			return &Key{private: private}, nil
		}
	}
	return nil, fmt.Errorf("must be %q and the base64 of an ed25519 private key of 32 or 64 bytes", privatePrefix)
}

func decode(text, prefix string) ([]byte, bool) {
	encoded, ok := strings.CutPrefix(text, prefix)
	raw, err := base64.StdEncoding.DecodeString(encoded)
	return raw, ok && err == nil
}

// Algorithm tells which kind of secret the key came from.
func (k *Key) Algorithm() Algorithm {
	if k.private != nil {
		return Ed25519
	}
	return HMACSHA256
}

// PublicKey returns the "whpk_" key that verifies an ed25519 key's signatures, or else "".
func (k *Key) PublicKey() string {
	if k.private == nil {
		return ""
	}
	return publicPrefix + encode(k.private[ed25519.SeedSize:])
}

// Sign returns one signature for [HeaderSignature], where several are separated by spaces.
func (k *Key) Sign(id, timestamp string, body []byte) string {
	prefix := []byte(id + "." + timestamp + ".")
	if k.private != nil {
		return ed25519Version + encode(ed25519.Sign(k.private, slices.Concat(prefix, body)))
	}
	return sharedVersion + encode(k.shared.sum(prefix, body))
}

// Verify checks a request that was received at now. Both algorithms are deterministic,
// so it signs again and compares.
func (k *Key) Verify(header http.Header, body []byte, now time.Time) error {
	timestamp := header.Get(HeaderTimestamp)
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > Tolerance {
		return ErrTimestamp
	}
	want := []byte(k.Sign(header.Get(HeaderID), timestamp, body))
	for got := range strings.FieldsSeq(header.Get(HeaderSignature)) {
		if hmac.Equal([]byte(got), want) {
			return nil
		}
	}
	return ErrMismatch
}
