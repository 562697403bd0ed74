package signing_test

import (
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/signing"
)

var sentAt = time.Unix(1793700942, 0)

func parse(t *testing.T, secret string) *signing.Key {
	t.Helper()
	key, err := signing.ParseKey(secret)
	require.NoError(t, err)
	return key
}

func base64Of(t *testing.T, hexadecimal string) string {
	t.Helper()
	raw, err := hex.DecodeString(hexadecimal)
	require.NoError(t, err)
	return base64.StdEncoding.EncodeToString(raw)
}

func FuzzSignAgreesWithTheStockLibrary(f *testing.F) {
	f.Add("id", []byte(`{"a":1.10}`))
	f.Add("", []byte("\xff"))
	secret := signing.Generate(signing.HMACSHA256)
	f.Fuzz(func(t *testing.T, id string, body []byte) {
		stock, err := standardwebhooks.NewWebhook(secret)
		require.NoError(t, err)
		want, err := stock.Sign(id, sentAt, body)
		require.NoError(t, err)
		assert.Equal(t, want, parse(t, secret).Sign(id, "1793700942", body))
	})
}

func TestVerify(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []signing.Algorithm{signing.HMACSHA256, signing.Ed25519} {
		key, other := parse(t, signing.Generate(algorithm)), parse(t, signing.Generate(algorithm))
		body := []byte("{}")
		header := http.Header{
			signing.HeaderID:        {"id"},
			signing.HeaderTimestamp: {"1793700942"},
			signing.HeaderSignature: {"v1,AAAA " + key.Sign("id", "1793700942", body)},
		}
		assert.Equal(t, algorithm, key.Algorithm())
		require.NoError(t, key.Verify(header, body, sentAt.Add(signing.Tolerance)))
		require.ErrorIs(t, other.Verify(header, body, sentAt), signing.ErrMismatch)
		require.ErrorIs(t, key.Verify(header, []byte("{ }"), sentAt), signing.ErrMismatch)
		require.ErrorIs(t, key.Verify(header, body, sentAt.Add(6*time.Minute)), signing.ErrTimestamp)
		require.ErrorIs(t, key.Verify(header, body, sentAt.Add(-6*time.Minute)), signing.ErrTimestamp)
		require.ErrorIs(t, key.Verify(http.Header{}, body, sentAt), signing.ErrTimestamp)
	}
}

func TestEd25519KeyIsReadAsSeedOrPair(t *testing.T) {
	t.Parallel()
	// RFC 8032, 7.1, test 1.
	const (
		seed   = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"
		public = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
	)
	assert.Equal(t, "whpk_"+base64Of(t, public), parse(t, "whsk_"+base64Of(t, seed)).PublicKey())
	assert.Equal(t, "whpk_"+base64Of(t, public), parse(t, "whsk_"+base64Of(t, seed+public)).PublicKey())
	assert.Empty(t, parse(t, signing.Generate(signing.HMACSHA256)).PublicKey())
	_, err := signing.ParseKey("whsk_" + base64Of(t, seed+seed))
	assert.ErrorContains(t, err, "ed25519 private key")
}

func TestParseKeyRefusesWhatStockLibrariesCannotUse(t *testing.T) {
	t.Parallel()
	sized := func(n int) string { return base64.StdEncoding.EncodeToString(make([]byte, n)) }
	parse(t, "whsec_"+sized(24))
	parse(t, "whsec_"+sized(64))
	for _, secret := range []string{"", sized(32), "whsec_" + sized(23), "whsec_" + sized(65), "whsec_" + strings.Repeat("!", 44), "whpk_" + sized(32)} {
		_, err := signing.ParseKey(secret)
		assert.ErrorContains(t, err, `must be "whsec_"`, secret)
	}
}

func TestBodyKey(t *testing.T) {
	t.Parallel()
	// RFC 4231, test case 2.
	key, err := signing.ParseBodyKey("Jefe")
	require.NoError(t, err)
	body := []byte("what do ya want for nothing?")
	header := http.Header{signing.HeaderBodySignature: {base64Of(t, "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843")}}
	require.NoError(t, key.Verify(header, body))
	require.ErrorIs(t, key.Verify(header, body[1:]), signing.ErrMismatch)

	_, err = signing.ParseBodyKey("")
	require.Error(t, err)
	generated := signing.GenerateBodySecret()
	assert.NotEqual(t, generated, signing.GenerateBodySecret())
}
