package receiver

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	tolerance = 5 * time.Minute
	// maxSignatures bounds the work that one request can cause. Hookline sends one, or two during a rotation.
	maxSignatures = 8
)

// StandardWebhooks returns the verifier for a webhook whose auth type is standardWebhooks. A secret is
// "whsec_…", or with ed25519 the public key, "whpk_…". A request is good for five minutes.
func StandardWebhooks(secrets ...string) (*Verifier, error) {
	return newVerifier(&Verifier{read: readStandard}, secrets, func(secret string) (key, error) {
		kind, encoded, _ := strings.Cut(strings.TrimSpace(secret), "_")
		raw, err := base64.StdEncoding.DecodeString(encoded)
		switch {
		case err == nil && kind == "whsec" && len(raw) > 0:
			return sharedKey("v1,", raw), nil
		case err == nil && kind == "whpk" && len(raw) == ed25519.PublicKeySize:
			return publicKey("v1a,", raw), nil
		default:
			return nil, errors.New(`must be "whsec_" and a key in base64, or "whpk_" and an ed25519 public key in base64`)
		}
	})
}

// HMAC returns the verifier for a webhook whose auth type is hmac. The secrets are used as they are, untrimmed.
// This method signs only the body, so it cannot tell a request from a recording of it.
func HMAC(secrets ...string) (*Verifier, error) {
	return newVerifier(&Verifier{read: readHMAC}, secrets, func(secret string) (key, error) {
		if secret == "" {
			return nil, errors.New("is empty")
		}
		return sharedKey("", []byte(secret)), nil
	})
}

func newVerifier(v *Verifier, secrets []string, parse func(secret string) (key, error)) (*Verifier, error) {
	if len(secrets) == 0 {
		return nil, errors.New("a verifier needs a secret")
	}
	for i, secret := range secrets {
		k, err := parse(secret)
		if err != nil {
			return nil, fmt.Errorf("secret %d %w", i+1, err)
		}
		v.keys = append(v.keys, k)
	}
	return v, nil
}

func readStandard(header http.Header, body []byte) (content []byte, signatures []string, err error) {
	timestamp := header.Get("Webhook-Timestamp")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || time.Since(time.Unix(seconds, 0)).Abs() > tolerance {
		return nil, nil, ErrTimestamp
	}
	signatures = strings.Fields(header.Get("Webhook-Signature"))
	content = slices.Concat([]byte(header.Get("Webhook-Id")+"."+timestamp+"."), body)
	return content, signatures[:min(len(signatures), maxSignatures)], nil
}

func readHMAC(header http.Header, body []byte) (content []byte, signatures []string, err error) {
	return body, []string{header.Get("X-Webhook-Signature")}, nil
}

func sharedKey(version string, secret []byte) key {
	return func(content []byte, signatures []string) bool {
		mac := hmac.New(sha256.New, secret)
		mac.Write(content)
		want := []byte(version + base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		return slices.ContainsFunc(signatures, func(got string) bool { return hmac.Equal([]byte(got), want) })
	}
}

func publicKey(version string, public ed25519.PublicKey) key {
	return func(content []byte, signatures []string) bool {
		return slices.ContainsFunc(signatures, func(signature string) bool {
			encoded, ok := strings.CutPrefix(signature, version)
			raw, err := base64.StdEncoding.DecodeString(encoded)
			return ok && err == nil && ed25519.Verify(public, content, raw)
		})
	}
}
