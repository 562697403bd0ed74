// Package receiver verifies that a request to a webhook comes from Hookline. It needs only the standard library.
package receiver

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
)

// MaxBodyBytes is how much [Verifier.Middleware] reads. It leaves room for the envelope around the largest event.
const MaxBodyBytes = 2 << 20

// The reasons to refuse a request.
var (
	ErrSignature = errors.New("no signature matches a secret")
	ErrTimestamp = errors.New("the webhook-timestamp is missing, or more than five minutes off")
)

// Verifier accepts a request that any of its secrets has signed, so that a secret can be changed
// without a gap. It is safe for concurrent use.
type Verifier struct {
	keys []key
	// read returns what a request's signatures are over, and those signatures.
	read func(header http.Header, body []byte) (content []byte, signatures []string, err error)
}

// key reports whether one of the signatures is its own over content.
type key func(content []byte, signatures []string) bool

// Verify checks a request, given the exact bytes of its body.
func (v *Verifier) Verify(header http.Header, body []byte) error {
	content, signatures, err := v.read(header, body)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(v.keys, func(signed key) bool { return signed(content, signatures) }) {
		return ErrSignature
	}
	return nil
}

// Middleware passes verified requests on, with their bodies still to be read, and answers others with 401.
// It answers HEAD itself, with 204, because Hookline's check of a URL is not signed.
//
// An event can arrive more than once: next should drop one whose webhook-id header it has seen.
func (v *Verifier) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
		if err != nil {
			status := http.StatusBadRequest
			if errors.As(err, new(*http.MaxBytesError)) {
				status = http.StatusRequestEntityTooLarge
			}
			http.Error(w, http.StatusText(status), status)
			return
		}
		if err := v.Verify(r.Header, body); err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		verified := *r
		verified.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, &verified)
	})
}
