package event

import (
	"time"

	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/attribute"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// NATSBody returns a body from which [FromNATS] reads the event again.
func NATSBody(e *wire.Event) []byte {
	fields := struct {
		ID          string    `json:"id"`
		CreatedAt   time.Time `json:"createdAt,omitzero"`
		Scopes      []string  `json:"scopes,omitempty"`
		User        *api.User `json:"user,omitzero"`
		OrderingKey string    `json:"orderingKey,omitempty"`
	}{ID: e.GetId(), Scopes: e.GetScopes(), OrderingKey: e.GetOrderingKey()}
	if at := e.GetCreatedAt(); at != nil {
		fields.CreatedAt = at.AsTime()
	}
	if user := e.GetUser(); user != nil {
		fields.User = &api.User{Email: user.Email, Name: user.Name}
	}
	body, _ := json.Marshal(fields) // Every value here was read from JSON.
	body = append(body[:len(body)-1], `,"data":`...)
	return append(append(body, e.GetData()...), '}')
}

// Attributes describes an event on a span.
func Attributes(e *wire.Event) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("hookline.event.id", e.GetId()),
		attribute.String("hookline.event.type", e.GetType()),
		attribute.String("hookline.tenant", e.GetTenant()),
		attribute.String("hookline.mode", Mode(e.GetTestMode())),
	}
}
