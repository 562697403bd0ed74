package registry_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/proto"
)

var document = sync.OnceValues(func() (*openapi3.T, routers.Router) {
	doc, err := openapi3.NewLoader().LoadFromData(proto.OpenAPI)
	if err != nil {
		panic(err)
	}
	router, err := legacy.NewRouter(doc)
	if err != nil {
		panic(err)
	}
	return doc, router
})

// client calls the API as curl does, and holds every answer against the OpenAPI document.
type client struct {
	t       *testing.T
	http    *http.Client
	address string
	header  http.Header
	keyID   string
}

func newClient(t *testing.T, address, key string) client {
	t.Helper()
	// Without keep-alive, no connection is dialled in vain, which a server that shuts down would wait for.
	return client{t: t, http: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, address: address, header: http.Header{
		"Authorization": {"Bearer " + key}, "Content-Type": {"application/x-www-form-urlencoded"},
	}}
}

func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c client) holding(key api.Key) client {
	c.keyID = key.ID
	return c.with("Authorization", "Bearer "+*key.Key)
}

func (c client) as(tenant, mode string) client {
	return c.with("Hookline-Tenant", tenant).with("Hookline-Mode", mode)
}

// via sends the same requests to another replica.
func (c client) via(other client) client {
	c.address = other.address
	return c
}

func (c client) get(path string) response        { return c.do("GET", path, "") }
func (c client) post(path, body string) response { return c.do("POST", path, body) }
func (c client) delete(path string) response     { return c.do("DELETE", path, "") }

//nolint:testifylint // It is called from many goroutines, in which require must not be used.
func (c client) do(method, path, body string) response {
	r := response{t: c.t, request: method + " " + path + " " + body[:min(len(body), 200)]}
	request, err := http.NewRequestWithContext(c.t.Context(), method, "http://"+c.address+path, strings.NewReader(body))
	if !assert.NoError(c.t, err) {
		return r
	}
	request.Header = c.header
	answer, err := c.http.Do(request)
	if !assert.NoError(c.t, err) {
		return r
	}
	defer answer.Body.Close()
	r.status, r.header = answer.StatusCode, answer.Header
	r.body, err = io.ReadAll(answer.Body)
	assert.NoError(c.t, err)

	_, router := document()
	if route, params, err := router.FindRoute(request); err == nil {
		assert.NoError(c.t, openapi3filter.ValidateResponse(c.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route},
			Status:                 r.status, Header: r.header, Body: io.NopCloser(bytes.NewReader(r.body)),
		}), r.request)
	}
	return r
}

type response struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    []byte
}

func (r response) is(status int) response {
	r.t.Helper()
	require.Equal(r.t, status, r.status, "%s: %s", r.request, r.body)
	return r
}

// refuses checks a problem document, and returns its detail.
func (r response) refuses(status int, code, field string) string {
	r.t.Helper()
	assert.Equal(r.t, "application/problem+json", r.header.Get("Content-Type"), "%s: %s", r.request, r.body)
	var p api.Problem
	require.NoError(r.t, json.Unmarshal(r.body, &p), r.request)
	assert.Equal(r.t, []any{status, status, code, field}, []any{r.status, p.Status, p.Code, api.Value(p.Field, "")}, "%s: %s", r.request, r.body)
	return p.Detail
}

func read[T any](r response) (v T) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal(r.body, &v), "%s: %s", r.request, r.body)
	return v
}

func quote(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}
