package egress_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/problem"
)

func TestURLIsKeptAsTyped(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"https://example.com/hooks/":               "",
		"https://Example.com.:8443":                "",
		"https://my_app.example.com/a%2Fb?x=%2f+|": "",
		"https://[2606:4700::1111]:444/h":          "",
		"https://xn--bcher-kva.example/":           "",
		"HTTPS://example.com":                      "https://example.com",
		"https://Bücher.example:444/é%2F{a}?q=é":   "https://xn--bcher-kva.example:444/%C3%A9%2F%7Ba%7D?q=%C3%A9",
	} {
		require.NoError(t, egress.Policy{}.CheckURL("url", typed))
		u, err := egress.ParseURL(typed)
		require.NoError(t, err)
		if want == "" {
			want = typed
		}
		assert.Equal(t, want, u.String())
	}
}

func TestCheckURLNamesTheCause(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                                                 "must be an HTTPS URL",
		"example.com/hooks":                                "must be an HTTPS URL",
		"ftp://example.com":                                "must be an HTTPS URL",
		"https:///hooks":                                   "must be an HTTPS URL",
		"http://example.com":                               "only HTTPS",
		"http://localhost":                                 "only HTTPS",
		"https://user:private@example.com":                 "credentials",
		"https://example.com/a b?private":                  "spaces",
		"https://example.com/\x00":                         "control characters",
		"https://example.com/%zz?private":                  "percent escapes",
		"https://example.com:0":                            "port",
		"https://example.com:65536":                        "port",
		"https://a..b":                                     "neither a valid name",
		"https://127.1":                                    "neither a valid name",
		"https://2130706433":                               "neither a valid name",
		"https://0x7f000001":                               "neither a valid name",
		"https://１２７.０.０.１":                                "neither a valid name",
		"https://[fe80::1%25eth0]":                         "without a zone",
		"https://LOCALHOST./":                              "loopback",
		"https://app.localhost":                            "loopback",
		"https://[::ffff:10.0.0.1]":                        "a private address",
		"https://169.254.169.254":                          "link-local",
		"https://example.com/" + strings.Repeat("a", 2029): "longer than 2048 bytes",
	} {
		p := problem.From(egress.Policy{}.CheckURL("auth.tokenUrl", text))
		require.NotNil(t, p, text)
		assert.Equal(t, "auth.tokenUrl", p.Field)
		assert.Contains(t, p.Detail, want, text)
		assert.NotRegexp(t, "private($|@|\")", p.Detail)
	}
	dev := egress.Policy{DevLoopback: true}
	require.NoError(t, dev.CheckURL("url", "http://localhost:8080"))
	require.Error(t, dev.CheckURL("url", "http://example.com"))
}

func FuzzParseURL(f *testing.F) {
	f.Add("https://Bücher.example:444/é%2F{a}?q=é#f")
	f.Add("https://[::1]:/")
	f.Fuzz(func(t *testing.T, text string) {
		u, err := egress.ParseURL(text)
		if err != nil {
			return
		}
		assert.Regexp(t, `^[!-~]+$`, u.Host+u.RequestURI())
		again, err := egress.ParseURL(u.String())
		require.NoError(t, err)
		assert.Equal(t, egress.Address(u)+u.RequestURI(), egress.Address(again)+again.RequestURI())
	})
}

func TestSameOrigin(t *testing.T) {
	t.Parallel()
	assert.True(t, egress.SameOrigin("https://bücher.example/a", "https://XN--bcher-kva.example:443/b?c"))
	for _, other := range []string{"https://example.com:444", "http://example.com:443", "https://a.example.com", ""} {
		assert.False(t, egress.SameOrigin("https://example.com", other), other)
	}
}

func TestCheckHeaders(t *testing.T) {
	t.Parallel()
	require.NoError(t, egress.CheckHeaders("headers", map[string]string{"authorization": "Basic x", "X-Empty": ""}, false))
	many := map[string]string{}
	for i := range egress.MaxHeaders + 1 {
		many["X-"+strconv.Itoa(i)] = ""
	}
	for want, headers := range map[string]map[string]string{
		`"HOST" cannot be set`:              {"HOST": "private"},
		`"webhook-signature" cannot be set`: {"webhook-signature": "private"},
		`"traceparent" cannot be set`:       {"traceparent": "private"},
		"cannot be set with oauth2":         {"authorization": "private"},
		"not a header name":                 {"a b": "private"},
		"given twice":                       {"x-a": "private", "X-A": "private"},
		"line breaks":                       {"X-A": "private\r\nHost: b"},
		"at most 8 KiB":                     {"X-A": strings.Repeat("private", 2000)},
		"at most 32":                        many,
	} {
		err := egress.CheckHeaders("headers", headers, true)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "private")
	}
}
