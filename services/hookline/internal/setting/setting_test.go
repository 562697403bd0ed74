package setting_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
)

type values struct {
	key, format string
	size        int64
	age         time.Duration
	words       []string
}

type env = map[string]string

func resolve(variables env, args ...string) (values, error) {
	var v values
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	setting.Secret(flags, &v.key, "admin-key", "", "")
	setting.Choice(flags, &v.format, "format", "", "json", "text")
	setting.Size(flags, &v.size, "size", "")
	setting.Duration(flags, &v.age, "age", "")
	setting.List(flags, &v.words, "words", "")
	if err := flags.Parse(args); err != nil {
		return v, err
	}
	err := setting.Resolve(flags, func(name string) string { return variables[name] })
	return v, err
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestFlagsWinOverVariables(t *testing.T) {
	t.Parallel()
	variables := env{
		"HOOKLINE_ADMIN_KEY": "from-env\n", "HOOKLINE_FORMAT": "json", "HOOKLINE_SIZE": "1.5GiB", "HOOKLINE_AGE": "30d", "HOOKLINE_WORDS": "a, b",
	}
	got, err := resolve(variables)
	require.NoError(t, err)
	require.Equal(t, values{"from-env", "json", 3 << 29, 720 * time.Hour, []string{"a", "b"}}, got)

	got, err = resolve(variables, "--admin-key-file", file(t, "from-file"), "--format=text", "--size=7", "--age=90s", "--words=c", "--words=d")
	require.NoError(t, err)
	require.Equal(t, values{"from-file", "text", 7, 90 * time.Second, []string{"c", "d"}}, got)

	got, err = resolve(env{"HOOKLINE_ADMIN_KEY_FILE": "/no/such/file"}, "--admin-key=from-flag")
	require.NoError(t, err)
	require.Equal(t, "from-flag", got.key)
}

func TestSecretFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	for _, content := range []string{"one\ntwo", "one\ntwo\n", "one\r\ntwo\r\n", "\uFEFFone\r\ntwo \r\n\r\n"} {
		got, err := resolve(env{"HOOKLINE_ADMIN_KEY_FILE": file(t, content)})
		require.NoError(t, err)
		require.Equal(t, "one\ntwo", got.key)
	}
}

func TestErrorsNameTheVariableAndNeverTheSecret(t *testing.T) {
	t.Parallel()
	for want, variables := range map[string]env{
		"HOOKLINE_ADMIN_KEY and HOOKLINE_ADMIN_KEY_FILE are both set": {"HOOKLINE_ADMIN_KEY": "hush", "HOOKLINE_ADMIN_KEY_FILE": "x"},

		"HOOKLINE_ADMIN_KEY_FILE: open": {"HOOKLINE_ADMIN_KEY_FILE": "/no/such/file"},
		"is empty":                      {"HOOKLINE_ADMIN_KEY_FILE": file(t, "\r\n")},
		"is not UTF-8":                  {"HOOKLINE_ADMIN_KEY_FILE": file(t, "\xff\xfehush")},
		"is larger than":                {"HOOKLINE_ADMIN_KEY_FILE": file(t, strings.Repeat("hush", 1<<19))},
		"HOOKLINE_FORMAT":               {"HOOKLINE_FORMAT": "xml"},
		"HOOKLINE_SIZE":                 {"HOOKLINE_SIZE": "-1"},
		"HOOKLINE_AGE":                  {"HOOKLINE_AGE": "-1h"},
	} {
		_, err := resolve(variables)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hush")
	}
}

func FuzzDurationsRoundTrip(f *testing.F) {
	for _, seed := range []string{"30d", "65535d", "1h30m", "1.5s", "-1s", "d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := setting.ParseDuration(text); err == nil && parsed != 0 {
			require.Positive(t, parsed)
			again, err := setting.ParseDuration(setting.FormatDuration(parsed))
			require.NoError(t, err)
			require.Equal(t, parsed, again)
		}
	})
}
