// Package seal encrypts secrets for storage, in PostgreSQL and on the broker.
//
// A sealed value is the id of its key followed by AES-256-GCM output. It opens only with the
// associated data that it was sealed with, so it cannot be moved to another owner.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

const (
	keyBytes = 32
	idBytes  = 4
)

// ErrUnknownKey means that a value was sealed with a key that the keyring lacks.
var ErrUnknownKey = errors.New("sealed with a key that is not among the encryption keys")

// Keyring seals with its first key and opens with any. It is safe for concurrent use.
type Keyring struct {
	keys []key
}

type key struct {
	id   []byte
	aead cipher.AEAD
}

// GenerateKey returns a new key in the form that [Parse] reads.
func GenerateKey() string {
	secret := make([]byte, keyBytes)
	rand.Read(secret)
	return base64.StdEncoding.EncodeToString(secret)
}

// Parse reads keys separated by commas or line breaks, each the base64 of 32 bytes.
// Its errors never quote a key.
func Parse(list string) (*Keyring, error) {
	isSeparator := func(r rune) bool { return r == ',' || r == '\uFEFF' || unicode.IsSpace(r) }
	var ring Keyring
	for i, text := range strings.FieldsFunc(list, isSeparator) {
		k, err := parseKey(text)
		if err != nil {
			return nil, fmt.Errorf("encryption key %d: %w", i+1, err)
		}
		ring.keys = append(ring.keys, k)
	}
	if len(ring.keys) == 0 {
		return nil, errors.New("no encryption key is set; make one with `openssl rand -base64 32`")
	}
	return &ring, nil
}

func parseKey(text string) (key, error) {
	secret, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil || len(secret) != keyBytes {
		return key{}, errors.New("must be the base64 of 32 bytes, as `openssl rand -base64 32` prints")
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return key{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return key{}, err
	}
	digest := sha256.Sum256(append([]byte("hookline key id "), secret...))
	return key{id: digest[:idBytes], aead: aead}, nil
}

// Seal encrypts plaintext with the current key.
func (r *Keyring) Seal(plaintext, associated []byte) []byte {
	return r.keys[0].aead.Seal(r.CurrentID(), nil, plaintext, associated) //nolint:gosec // The AEAD draws the nonce itself.
}

// Open is the inverse of [Keyring.Seal].
func (r *Keyring) Open(sealed, associated []byte) ([]byte, error) {
	for _, k := range r.keys {
		if ciphertext, ok := bytes.CutPrefix(sealed, k.id); ok {
			return k.aead.Open(nil, nil, ciphertext, associated)
		}
	}
	return nil, fmt.Errorf("%w (key id %.*x)", ErrUnknownKey, idBytes, sealed)
}

// CurrentID returns the bytes that start every value sealed with the current key.
func (r *Keyring) CurrentID() []byte { return bytes.Clone(r.keys[0].id) }

// IsCurrent reports whether sealed would still open if all keys but the first were dropped.
func (r *Keyring) IsCurrent(sealed []byte) bool { return bytes.HasPrefix(sealed, r.keys[0].id) }
