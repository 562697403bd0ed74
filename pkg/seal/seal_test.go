package seal_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/pkg/wire"
)

func parse(t *testing.T, list string) *seal.Keyring {
	t.Helper()
	ring, err := seal.Parse(list)
	require.NoError(t, err)
	return ring
}

func TestCredentialsOpenForTheirWebhookAlone(t *testing.T) {
	t.Parallel()
	ring := parse(t, seal.GenerateKey())
	credentials := &wire.Credentials{Method: &wire.Credentials_Hmac{Hmac: &wire.Hmac{Secret: "open sesame"}}}
	sealed, err := ring.SealCredentials("a", credentials)
	require.NoError(t, err)
	assert.NotContains(t, string(sealed), "sesame")

	opened, err := ring.OpenCredentials("a", sealed)
	require.NoError(t, err)
	assert.True(t, proto.Equal(credentials, opened))
	_, err = ring.OpenCredentials("b", sealed)
	assert.Error(t, err)
}

func TestKeyRotation(t *testing.T) {
	t.Parallel()
	oldKey, newKey := seal.GenerateKey(), seal.GenerateKey()
	before, during, after := parse(t, oldKey), parse(t, newKey+","+oldKey), parse(t, newKey)
	old := before.Seal([]byte("text"), nil)

	assert.False(t, during.IsCurrent(old))
	text, err := during.Open(old, nil)
	require.NoError(t, err)
	renewed := during.Seal(text, nil)
	assert.True(t, after.IsCurrent(renewed))
	assert.True(t, bytes.HasPrefix(renewed, after.CurrentID()))

	text, err = after.Open(renewed, nil)
	require.NoError(t, err)
	assert.Equal(t, "text", string(text))
	_, err = after.Open(old, nil)
	assert.ErrorIs(t, err, seal.ErrUnknownKey)
}

func TestAnyDamageIsDetected(t *testing.T) {
	t.Parallel()
	ring := parse(t, seal.GenerateKey())
	sealed := ring.Seal([]byte("text"), nil)
	assert.NotEqual(t, sealed, ring.Seal([]byte("text"), nil))
	for i := range sealed {
		_, err := ring.Open(sealed[:i], nil)
		require.Error(t, err)
		flipped := bytes.Clone(sealed)
		flipped[i] ^= 1
		_, err = ring.Open(flipped, nil)
		require.Error(t, err)
	}
}

func TestParse(t *testing.T) {
	t.Parallel()
	a, b := seal.GenerateKey(), seal.GenerateKey()
	sealed := parse(t, b).Seal(nil, nil)
	for _, list := range []string{a + ", " + b + "\n", "\uFEFF" + a + "\r\n" + b + "\r\n"} {
		ring := parse(t, list)
		assert.Equal(t, parse(t, a).CurrentID(), ring.CurrentID())
		_, err := ring.Open(sealed, nil)
		require.NoError(t, err)
	}

	_, err := seal.Parse(" \n")
	require.ErrorContains(t, err, "no encryption key")
	_, err = seal.Parse(a + ",aHVudGVyMg==")
	assert.EqualError(t, err, "encryption key 2: must be the base64 of 32 bytes, as `openssl rand -base64 32` prints")
}
