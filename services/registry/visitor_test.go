package registry_test

import (
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
)

// visitor fetches the pages under a base as a browser without scripts does.
type visitor struct {
	client

	base string
}

func (c client) visit(base string) visitor {
	c.t.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(c.t, err)
	c.http = &http.Client{Transport: c.http.Transport, Jar: jar}
	c.header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	return visitor{c, base}
}

// portal makes a link, and opens it.
func (c client) portal(body string) visitor {
	c.t.Helper()
	link, err := url.Parse(read[api.PortalLink](c.post("/v1/portal-links", body).is(201)).URL)
	require.NoError(c.t, err)
	return c.visit(link.Path)
}

// console signs in with the client's key.
func (c client) console() visitor {
	c.t.Helper()
	v := c.visit("/console/")
	require.Contains(c.t, v.send("sign-in", "key", c.key()).is(200).text(), "Sign out")
	return v
}

func (c client) key() string { return c.header.Get("Authorization")[len("Bearer "):] }

func (v visitor) open(page string) response { return v.get(v.base + page) }

// send posts a form. Its fields are names and values in turn.
func (v visitor) send(page string, fields ...string) response {
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return v.post(v.base+page, form.Encode())
}

func (v visitor) with(name, value string) visitor { return visitor{v.client.with(name, value), v.base} }

func (r response) text() string { return html.UnescapeString(string(r.body)) }

// find returns the group of a pattern that the page must match.
func (r response) find(pattern string) string {
	r.t.Helper()
	match := regexp.MustCompile(pattern).FindSubmatch(r.body)
	require.NotNil(r.t, match, "%s has no %s: %s", r.request, pattern, r.body)
	return html.UnescapeString(string(match[1]))
}

// errorAt returns the message at a field.
func (r response) errorAt(field string) string {
	r.t.Helper()
	return r.find(`id="` + regexp.QuoteMeta(field) + `-error">([^<]+)`)
}

// nonce returns that of the page's first form that has one, below its header.
func (r response) nonce() string {
	r.t.Helper()
	return r.find(`(?s)<main.*?name="nonce" value="(\w+)`)
}

func (r response) secret() string {
	r.t.Helper()
	return r.find(`shown only this once.*?<code>([^<]+)`)
}

func onlyWebhook(t *testing.T, c client) api.Webhook {
	t.Helper()
	list := read[api.WebhookList](c.get("/v1/webhooks").is(200))
	require.Len(t, list.Data, 1)
	return list.Data[0]
}
