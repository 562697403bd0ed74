package receiver_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/sdk/receiver"
)

func ExampleHMAC() {
	verifier, err := receiver.HMAC("the new secret", "key")
	if err != nil {
		panic(err)
	}
	handler := verifier.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Printf("verified: %s\n", body)
	}))

	for _, body := range []string{"The quick brown fox jumps over the lazy dog", "Something else"} {
		request, response := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("X-Webhook-Signature", "97yD9DBThCSxMpjmqm+xQ+9NWaFJRhdZl0edvC0aPNg=")
		handler.ServeHTTP(response, request)
		fmt.Println(response.Code)
	}
	// Output:
	// verified: The quick brown fox jumps over the lazy dog
	// 200
	// 401
}

func TestASecretThatWouldProtectNothingIsRefused(t *testing.T) {
	t.Parallel()
	for _, secrets := range [][]string{nil, {""}, {"whsec_"}, {"whsec_c2VjcmV0", "c2VjcmV0"}, {"whsec_c2VjcmV0!"}, {"whpk_c2VjcmV0"}} {
		_, err := receiver.StandardWebhooks(secrets...)
		require.Error(t, err, secrets)
		assert.NotContains(t, err.Error(), "c2VjcmV0")
	}
	for _, secrets := range [][]string{nil, {"secret", ""}} {
		_, err := receiver.HMAC(secrets...)
		require.Error(t, err, secrets)
	}
}

func TestMiddlewarePassesNothingUnverified(t *testing.T) {
	t.Parallel()
	verifier, err := receiver.HMAC("secret")
	require.NoError(t, err)
	handler := verifier.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request got through") }))
	for want, request := range map[int]*http.Request{
		http.StatusNoContent:             httptest.NewRequest(http.MethodHead, "/", nil),
		http.StatusUnauthorized:          httptest.NewRequest(http.MethodGet, "/", nil),
		http.StatusRequestEntityTooLarge: httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", receiver.MaxBodyBytes+1))),
	} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		assert.Equal(t, want, response.Code)
	}
}
