package web

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"time"

	"github.com/hookline-dev/hookline/services/registry/internal/httpapi"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
)

// Once makes a change for a form that has a [view.Nonce]. If the same form was sent before, as by
// a double click, it returns the first result: a second secret would replace one that nobody has seen.
func Once[T any](r *Request, store *idempotency.Store, change func(context.Context) (T, error)) (result T, err error) {
	if !r.Form.Has(view.NonceField) {
		return change(r.Context())
	}
	// A browser abandons the first request at the second click. If that cut the change short, the second would make it again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), httpapi.ChangeTimeout)
	defer cancel()
	key := sha256.Sum256([]byte(r.URL.Path + "?" + r.Form.Encode()))
	var failure error
	first, err := store.Do(ctx, r.Caller, hex.EncodeToString(key[:]), nil, func(ctx context.Context) idempotency.Answer {
		var body []byte
		if result, failure = change(ctx); failure == nil {
			body, failure = json.Marshal(result)
		}
		if failure != nil {
			return idempotency.Answer{Status: http.StatusServiceUnavailable} // Such an answer is not kept.
		}
		return idempotency.Answer{Status: http.StatusOK, Body: body}
	})
	switch {
	case err != nil:
		return result, err
	case first != nil:
		r.repeated = true
		err = json.Unmarshal(first.Body, &result)
		return result, err
	}
	return result, failure
}

// RemoveOnce is [Once] for a deletion, which has no result, and whose repeat would find nothing.
func RemoveOnce(r *Request, store *idempotency.Store, remove func(context.Context) error) error {
	_, err := Once(r, store, func(ctx context.Context) (struct{}, error) { return struct{}{}, remove(ctx) })
	return err
}

// MayReveal reports whether to show a secret that was made at some time: to a double click, but not to a later reload.
func (r *Request) MayReveal(made time.Time) bool {
	return !r.repeated || time.Since(made) < time.Minute
}
