package send

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/strictjson"
)

const (
	// maxTokenLifetime also applies to a token whose lifetime is not stated.
	maxTokenLifetime = 24 * time.Hour
	maxTokenMargin   = 30 * time.Second

	maxTokenResponseBytes = 64 << 10
	maxDescriptionBytes   = 300
)

// oauthErrors are the codes of RFC 6749 and RFC 8707, those that tell least about the cause first.
// An answer without one of them may be any server's, and none of it is shown.
var oauthErrors = []string{
	"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "access_denied",
	"unsupported_grant_type", "invalid_scope", "invalid_target", "server_error", "temporarily_unavailable",
}

type token struct {
	secrets secrets
	header  []string
	// renewAt is shortly before it expires.
	renewAt time.Time
}

func (t *token) usable() bool { return t != nil && time.Now().Before(t.renewAt) }

// tokenClient speaks the client credentials grant. It is not x/oauth2's, which cannot send Basic
// credentials unescaped, misreads JSON labelled as text, and quotes whole responses in its errors.
type tokenClient struct {
	pool    *pool
	url     *url.URL
	secrets secrets
	// styles are the ways in which servers want the client's credentials.
	styles []tokenStyle
	// accepted is the one that worked last.
	accepted atomic.Pointer[tokenStyle]
}

type tokenStyle struct {
	header http.Header
	body   []byte
}

func newTokenClient(key tokenKey, p *pool, userAgent string) (*tokenClient, error) {
	u, err := egress.ParseURL(key.url)
	if err != nil {
		return nil, err
	}
	c := &tokenClient{pool: p, url: u, secrets: secrets(nil).with(key.clientSecret)}
	addStyle := func(basic string, form url.Values) {
		header := http.Header{
			"Accept": contentTypeJSON, "Content-Type": {"application/x-www-form-urlencoded"}, "User-Agent": {userAgent},
		}
		if basic != "" {
			basic = base64.StdEncoding.EncodeToString([]byte(basic))
			header.Set("Authorization", "Basic "+basic)
			c.secrets = c.secrets.with(basic)
		}
		form.Set("grant_type", "client_credentials")
		if key.scope != "" {
			form.Set("scope", key.scope)
		}
		c.styles = append(c.styles, tokenStyle{header, []byte(form.Encode())})
	}
	escaped := url.QueryEscape(key.clientID) + ":" + url.QueryEscape(key.clientSecret)
	addStyle(escaped, url.Values{})
	addStyle("", url.Values{"client_id": {key.clientID}, "client_secret": {key.clientSecret}})
	if raw := key.clientID + ":" + key.clientSecret; raw != escaped {
		addStyle(raw, url.Values{})
	}
	return c, nil
}

// fetch tries each style until one has worked, and then that one alone until it is refused.
func (c *tokenClient) fetch(ctx context.Context, deadline time.Time) (*token, *failure) {
	styles := c.styles
	if accepted := c.accepted.Load(); accepted != nil {
		styles = []tokenStyle{*accepted}
	}
	var refusals []tokenAnswer
	for i, style := range styles {
		asked := time.Now()
		r := c.pool.do(ctx, request{
			method: http.MethodPost, url: c.url, header: style.header, body: style.body,
			deadline: deadline, bodyLimit: maxTokenResponseBytes, needsBody: true,
		})
		if r.failure != nil {
			return nil, tokenFailure(r.failure)
		}
		answer := readTokenAnswer(r)
		if t := answer.token(asked); t != nil {
			c.accepted.Store(&styles[i])
			return t, nil
		}
		if r.status == http.StatusTooManyRequests || r.status > http.StatusInternalServerError {
			return nil, answer.failure(c.secrets)
		}
		refusals = append(refusals, answer)
	}
	c.accepted.Store(nil)
	return nil, slices.MaxFunc(refusals, func(a, b tokenAnswer) int { return a.rank() - b.rank() }).failure(c.secrets)
}

type tokenAnswer struct {
	status      int
	AccessToken string `json:"access_token"`
	// ExpiresIn is a number, or a string that holds one.
	ExpiresIn   json.RawMessage `json:"expires_in"`
	Error       string          `json:"error"`
	Description string          `json:"error_description"`
}

// readTokenAnswer takes what it can find, in JSON or form encoding, whatever the content type says.
func readTokenAnswer(r reply) tokenAnswer {
	a := tokenAnswer{status: r.status}
	if body := strictjson.TrimBOM(r.body); json.Valid(body) {
		_ = json.Unmarshal(body, &a)
	} else if form, err := url.ParseQuery(strings.TrimSpace(string(body))); err == nil && !r.cut {
		a.AccessToken, a.ExpiresIn = form.Get("access_token"), []byte(form.Get("expires_in"))
		a.Error, a.Description = form.Get("error"), form.Get("error_description")
	}
	return a
}

func (a tokenAnswer) token(asked time.Time) *token {
	if a.status/100 != 2 || a.AccessToken == "" || !httpguts.ValidHeaderFieldValue(a.AccessToken) {
		return nil
	}
	lifetime := maxTokenLifetime
	if seconds, _ := strconv.ParseFloat(strings.Trim(string(a.ExpiresIn), `" `), 64); seconds > 0 {
		lifetime = time.Duration(min(seconds, lifetime.Seconds()) * float64(time.Second))
	}
	return &token{
		secrets: secrets(nil).with(a.AccessToken),
		header:  []string{"Bearer " + a.AccessToken},
		renewAt: asked.Add(lifetime - min(lifetime/4, maxTokenMargin)),
	}
}

func (a tokenAnswer) rank() int { return slices.Index(oauthErrors, a.Error) }

func (a tokenAnswer) failure(hidden secrets) *failure {
	text := "the token endpoint answered " + statusText(a.status)
	switch {
	case a.rank() >= 0:
		text += ": " + a.Error
		if a.Description != "" {
			text += fmt.Sprintf(" %q", hidden.redact([]byte(a.Description), false, maxDescriptionBytes))
		}
	case a.status/100 == 2:
		text += " without a usable access_token"
	}
	return &failure{KindToken, text}
}

// tokenFailure lays a failed request at the token endpoint's door. A timeout stays one,
// since it holds a connection as long as a receiver's does.
func tokenFailure(f *failure) *failure {
	kind := KindToken
	if f.kind == KindTimeout || f.kind == KindInterrupted {
		kind = f.kind
	}
	return fail(kind, "the token request failed: %s", f.text)
}
