package send

import (
	"bytes"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	redacted = "[redacted]"

	// maxSecretBytes is how far past the cut a response is searched. Of a secret that is longer
	// still, the part that was read is recognised as its beginning.
	maxSecretBytes = 1 << 10
	// A value shorter than wordBytes, such as a version header's "2", is hidden only as a whole word.
	wordBytes = 6
)

// secrets are the texts that must not be kept from a response.
type secrets []string

func secretsOf(c *wire.Credentials) secrets {
	values := []string{c.GetHmac().GetSecret(), c.GetOauth2().GetClientSecret()}
	for _, secret := range []string{c.GetStandardWebhooks().GetSecret(), c.GetStandardWebhooks().GetPreviousSecret()} {
		_, key, _ := strings.Cut(secret, "_")
		values = append(values, secret, key)
	}
	for _, value := range c.GetHeaders() {
		// A receiver may echo the token of "Bearer token" alone.
		_, credential, _ := strings.Cut(value, " ")
		values = append(values, value, credential)
	}
	for _, pair := range []*wire.KeyPair{c.GetMtls().GetCurrent(), c.GetMtls().GetPrevious()} {
		for line := range strings.Lines(pair.GetPrivateKey()) {
			values = append(values, line)
		}
	}
	var s secrets
	for _, value := range values {
		s = s.with(value)
	}
	return s
}

// with returns s and value, the latter also as JSON, HTML and URLs escape it. It leaves s as it is.
func (s secrets) with(value string) secrets {
	value = strings.TrimSpace(value)
	if value == "" {
		return s
	}
	s = append(slices.Clip(s), value)
	if !strings.ContainsFunc(value, mayBeEscaped) {
		return s
	}
	forms := []string{html.EscapeString(value), url.QueryEscape(value), url.PathEscape(value)}
	minimal, _ := jsontext.AppendQuote(nil, value)
	forHTML, _ := json.Marshal(value) //nolint:errchkjson // A string always encodes.
	for _, quoted := range [][]byte{minimal, forHTML} {
		escaped := string(quoted[1 : len(quoted)-1])
		forms = append(forms, escaped, strings.ReplaceAll(escaped, "/", `\/`), strings.ReplaceAll(escaped, "+", `\u002B`))
	}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		if form != value {
			s = append(s, form)
		}
	}
	return s
}

func mayBeEscaped(r rune) bool { return !isWordy(r) && !strings.ContainsRune("-_.", r) }

func isWordy(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// redact returns up to limit bytes of text with every secret replaced, even one that the limit
// divides. If text is cut off, an end that could begin a secret is replaced too.
func (s secrets) redact(text []byte, cut bool, limit int) []byte {
	var hidden []bool
	hide := func(from, to int) {
		if hidden == nil {
			hidden = make([]bool, len(text))
		}
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
	for _, secret := range s {
		for from := 0; ; from += len(secret) {
			at := bytes.Index(text[from:], []byte(secret))
			if at < 0 {
				break
			}
			if from += at; len(secret) >= wordBytes || standsAlone(text, from, from+len(secret)) {
				hide(from, from+len(secret))
			}
		}
		for from := max(len(text)-len(secret)+1, 0); cut && from < min(len(text), limit); from++ {
			if bytes.HasPrefix([]byte(secret), text[from:]) {
				hide(from, len(text))
			}
		}
	}
	text = text[:min(len(text), limit)]
	if hidden == nil {
		return text
	}
	var shown []byte
	for i, c := range text {
		if !hidden[i] {
			shown = append(shown, c)
		} else if i == 0 || !hidden[i-1] {
			shown = append(shown, redacted...)
		}
	}
	return shown[:min(len(shown), limit)]
}

func standsAlone(text []byte, from, to int) bool {
	return (from == 0 || !isWordy(rune(text[from-1]))) && (to == len(text) || !isWordy(rune(text[to])))
}
