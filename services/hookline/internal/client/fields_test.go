package client

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

func bodyOf(t *testing.T, args ...string) (string, error) {
	t.Helper()
	body, err := fieldsFor[api.NewWebhook]().body(map[string]any{}, args)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(body)
	return string(content), err
}

func TestFieldsTakeTheTypesOfTheAPI(t *testing.T) {
	t.Parallel()
	secret, object := filepath.Join(t.TempDir(), "secret"), filepath.Join(t.TempDir(), "object")
	require.NoError(t, os.WriteFile(secret, []byte("\uFEFF12345\r\n"), 0o600))
	require.NoError(t, os.WriteFile(object, []byte("\uFEFF{\r\n\"auth\": {\"type\": \"hmac\"}}\r\n"), 0o600))

	body, err := bodyOf(t, "@"+object, "auth.secret=@"+secret, "name=@@true", "enabled=false", "maxPerSecond=0.5", "timeout=5s",
		"retry.waits=1m, 1h", "headers.X-A.b=c=d", "scopes=", "createdAt=2026-11-03T10:15:42Z")
	require.NoError(t, err)
	require.JSONEq(t, `{"auth":{"type":"hmac","secret":"12345"},"name":"@true","enabled":false,"maxPerSecond":0.5,"timeout":"5s",
		"retry":{"waits":["1m","1h"]},"headers":{"X-A.b":"c=d"},"scopes":null,"createdAt":"2026-11-03T10:15:42Z"}`, body)
}

func TestAnEmptyListIsNotTheDefault(t *testing.T) {
	t.Parallel()
	body, err := bodyOf(t, "retry.waits=[]")
	require.NoError(t, err)
	require.JSONEq(t, `{"retry":{"waits":[]}}`, body)
	require.Equal(t, [][]any{{"retry.waits", "[]"}}, fieldsOf("", []byte(body)))
}

func TestBadFieldsAreNamed(t *testing.T) {
	t.Parallel()
	for arg, want := range map[string]string{
		"auth.secrte=hush":    "auth.secrte: there is no such field",
		"headers=hush":        "headers: there is no such field",
		"enabled=maybe":       `enabled: "maybe" is neither true nor false`,
		"maxConcurrency=many": `maxConcurrency: "many" is not a number`,
		"paused":              "paused: is neither FIELD=VALUE nor @FILE",
	} {
		_, err := bodyOf(t, arg)
		require.EqualError(t, err, want)
	}
}

func FuzzFields(f *testing.F) {
	f.Add("auth=", "auth.type=hmac")
	f.Add("headers.=x", ".=")
	known := fieldsFor[api.NewWebhook]()
	f.Fuzz(func(t *testing.T, first, second string) {
		if strings.Contains(first+second, "@") {
			return // It would read the machine's files.
		}
		if _, err := known.body(map[string]any{}, []string{first, second}); err != nil {
			require.Equal(t, exit.Invalid, exit.Code(err))
		}
	})
}
