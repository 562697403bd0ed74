package systest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// API calls a registry. Its methods leave it unchanged.
type API struct {
	Client harness.Client

	t testing.TB
}

// NewAPI returns the test's form of a client.
func NewAPI(t testing.TB, client harness.Client) API { return API{client, t} }

// API returns the admin's client of the first registry.
func (s *System) API() API { return NewAPI(s.t, s.Admin(0)) }

// Tenant creates a tenant, and returns a client with the admin key that acts for it in live mode.
func (s *System) Tenant(id string) API { return s.API().Tenant(id) }

// Tenant creates a tenant, and returns a client that acts for it in live mode.
func (a API) Tenant(id string) API {
	a.t.Helper()
	require.NoError(a.t, a.Client.PutTenant(a.t.Context(), id))
	return API{a.Client.As(id, false), a.t}
}

// InTestMode returns a client that acts for the same tenant in test mode.
func (a API) InTestMode() API { return API{a.Client.As(a.Client.Tenant, true), a.t} }

// Via returns the same client of another registry.
func (a API) Via(registry *harness.Process) API {
	a.Client.URL = registry.URL
	return a
}

// WithKey returns a client that has this key and names no tenant.
func (a API) WithKey(key string) API { return API{harness.Client{URL: a.Client.URL, Key: key}, a.t} }

// WithHeader returns a client that sets a header.
func (a API) WithHeader(name, value string) API { return API{a.Client.WithHeader(name, value), a.t} }

// Do sends a request, whose answer may have any status.
func (a API) Do(method, path string, body any) harness.Response {
	a.t.Helper()
	response, err := a.Client.Do(a.t.Context(), method, path, body)
	require.NoError(a.t, err)
	return response
}

// Must sends a request that must succeed.
func (a API) Must(method, path string, body any) {
	a.t.Helper()
	Call[any](a, method, path, body)
}

// Call sends a request that must succeed, and decodes the answer.
func Call[T any](a API, method, path string, body any) T {
	a.t.Helper()
	answer, err := harness.Call[T](a.t.Context(), a.Client, method, path, body)
	require.NoError(a.t, err)
	return answer
}

// AwaitGet reads path until it exists and is as wanted, since history follows a little behind.
func AwaitGet[T any](a API, path string, wanted func(T) bool) (answer T) {
	a.t.Helper()
	Await(a.t, func() (err error) {
		if answer, err = harness.Call[T](a.t.Context(), a.Client, http.MethodGet, path, nil); err == nil && !wanted(answer) {
			return fmt.Errorf("%s is still %+v", path, answer)
		}
		return err
	})
	return answer
}

// Webhook registers url for all event types, with settings laid over that.
func (a API) Webhook(url string, settings ...harness.JSON) api.Webhook {
	a.t.Helper()
	webhook, err := a.Client.CreateWebhook(a.t.Context(), url, settings...)
	require.NoError(a.t, err)
	return webhook
}

// Publish publishes an event over HTTP, and returns its id.
func (a API) Publish(eventType, data string) string {
	a.t.Helper()
	id, err := a.Client.Publish(a.t.Context(), eventType, data)
	require.NoError(a.t, err)
	return id
}
