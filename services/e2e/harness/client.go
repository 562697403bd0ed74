package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
)

// httpClient keeps a connection for each of many concurrent publishers.
var httpClient = &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// JSON is an object to send.
type JSON = map[string]any

// Client calls the API with any bytes, which the generated client would not send. Its methods leave it unchanged.
type Client struct {
	URL, Key string
	// Tenant and TestMode are what the client acts for, if Tenant is set.
	Tenant   string
	TestMode bool
	Header   http.Header
}

// As returns a client that acts for a tenant.
func (c Client) As(tenant string, testMode bool) Client {
	c.Tenant, c.TestMode = tenant, testMode
	return c
}

// WithHeader returns a client that sets a header, over any of its own.
func (c Client) WithHeader(name, value string) Client {
	header := http.Header{}
	maps.Copy(header, c.Header)
	header.Set(name, value)
	c.Header = header
	return c
}

// Response is an answer, read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Err returns nil for a 2xx.
func (r Response) Err() error {
	if r.Status/100 == 2 {
		return nil
	}
	return fmt.Errorf("status %d: %s", r.Status, r.Body)
}

// Do sends a request. A body that is a string or bytes goes as it is, and any other as JSON.
func (c Client) Do(ctx context.Context, method, path string, body any) (Response, error) {
	content, err := encode(body)
	if err != nil {
		return Response{}, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(content))
	if err != nil {
		return Response{}, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	if c.Tenant != "" {
		request.Header.Set("Hookline-Tenant", c.Tenant)
		request.Header.Set("Hookline-Mode", event.Mode(c.TestMode))
	}
	maps.Copy(request.Header, c.Header)
	response, err := httpClient.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	content, err = io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, content}, err
}

func encode(body any) ([]byte, error) {
	switch body := body.(type) {
	case nil:
		return nil, nil
	case string:
		return []byte(body), nil
	case []byte:
		return body, nil
	default:
		return json.Marshal(body)
	}
}

// Call sends a request that must succeed, and decodes the answer if there is one.
func Call[T any](ctx context.Context, c Client, method, path string, body any) (answer T, err error) {
	response, err := c.Do(ctx, method, path, body)
	if err == nil {
		err = response.Err()
	}
	if err == nil && len(response.Body) > 0 {
		err = json.Unmarshal(response.Body, &answer)
	}
	if err != nil {
		return answer, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return answer, nil
}

// PutTenant creates a tenant unless it exists.
func (c Client) PutTenant(ctx context.Context, id string) error {
	_, err := Call[api.Tenant](ctx, c.As("", false), http.MethodPut, "/v1/tenants/"+id, JSON{})
	return err
}

// CreateWebhook registers url for all event types, with settings laid over that.
func (c Client) CreateWebhook(ctx context.Context, url string, settings ...JSON) (api.Webhook, error) {
	body := JSON{"url": url, "eventTypes": []string{"*"}}
	for _, more := range settings {
		maps.Copy(body, more)
	}
	return Call[api.Webhook](ctx, c, http.MethodPost, "/v1/webhooks", body)
}

// Publish publishes an event of the client's tenant and mode over HTTP, and returns its id.
func (c Client) Publish(ctx context.Context, eventType, data string) (string, error) {
	body := fmt.Sprintf(`{"type":%q,"testMode":%t,"data":%s}`, eventType, c.TestMode, data)
	accepted, err := Call[api.Accepted](ctx, c.As("", false), http.MethodPost, "/v1/tenants/"+c.Tenant+"/events", body)
	return accepted.ID, err
}
