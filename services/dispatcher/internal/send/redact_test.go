package send

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzRedact(f *testing.F) {
	f.Add("before ", "s3cr3t-value", " after", uint8(12))
	f.Add("aaaaaaa", "aaaaab", "aaaaab", uint8(200))
	f.Fuzz(func(t *testing.T, before, secret, after string, limit uint8) {
		secret = strings.TrimSpace(secret)
		// A secret that shares letters with the marker can reappear in or across it.
		if len(secret) < wordBytes || strings.ContainsAny(secret, "[]") || strings.Contains(redacted, secret) {
			return
		}
		shown := string(secrets(nil).with(secret).redact([]byte(before+secret+after), false, int(limit)))
		assert.LessOrEqual(t, len(shown), int(limit))
		assert.NotContains(t, shown, secret)
		plain, _, _ := strings.Cut(shown, "[")
		assert.True(t, strings.HasPrefix(before, plain), "no part of the secret comes before the marker")
	})
}
