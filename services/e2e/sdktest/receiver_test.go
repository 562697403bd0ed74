package sdktest_test

import (
	"cmp"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/sdk/receiver"
	"github.com/hookline-dev/hookline/pkg/signing"
)

func TestReceiverVerifiesStandardWebhooks(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []signing.Algorithm{signing.HMACSHA256, signing.Ed25519} {
		generate := func() (*signing.Key, string) {
			secret := signing.Generate(algorithm)
			key, err := signing.ParseKey(secret)
			require.NoError(t, err)
			return key, cmp.Or(key.PublicKey(), secret)
		}
		first, firstSecret := generate()
		second, secondSecret := generate()
		stranger, _ := generate()
		verifier, err := receiver.StandardWebhooks(firstSecret, secondSecret+"\r\n")
		require.NoError(t, err)

		body := []byte(awkwardData)
		signed := func(age time.Duration, keys ...*signing.Key) http.Header {
			timestamp, signatures := strconv.FormatInt(time.Now().Add(-age).Unix(), 10), ""
			for _, key := range keys {
				signatures += " " + key.Sign("id", timestamp, body)
			}
			return http.Header{signing.HeaderID: {"id"}, signing.HeaderTimestamp: {timestamp}, signing.HeaderSignature: {signatures}}
		}
		require.NoError(t, verifier.Verify(signed(0, first), body))
		require.NoError(t, verifier.Verify(signed(3*time.Minute, stranger, second), body))
		require.ErrorIs(t, verifier.Verify(signed(0, stranger), body), receiver.ErrSignature)
		require.ErrorIs(t, verifier.Verify(signed(0), body), receiver.ErrSignature)
		require.ErrorIs(t, verifier.Verify(signed(0, first), body[1:]), receiver.ErrSignature)
		require.ErrorIs(t, verifier.Verify(signed(7*time.Minute, first), body), receiver.ErrTimestamp)
		require.ErrorIs(t, verifier.Verify(signed(-7*time.Minute, first), body), receiver.ErrTimestamp)
		renamed := signed(0, first)
		renamed.Set(signing.HeaderID, "other")
		require.ErrorIs(t, verifier.Verify(renamed, body), receiver.ErrSignature)
	}
}

func TestReceiverVerifiesHMACWithTheSecretUntrimmed(t *testing.T) {
	t.Parallel()
	const secret = " sécret\n"
	verifier, err := receiver.HMAC("another", secret)
	require.NoError(t, err)
	for secret, want := range map[string]error{secret: nil, "sécret": receiver.ErrSignature} {
		key, err := signing.ParseBodyKey(secret)
		require.NoError(t, err)
		body := []byte(awkwardData)
		require.ErrorIs(t, verifier.Verify(http.Header{signing.HeaderBodySignature: {key.Sign(body)}}, body), want)
	}
}
