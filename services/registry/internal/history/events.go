package history

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/trace"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/traceparent"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
)

// pageBytes of data end a page of events early, since a full one could be half a gigabyte.
const pageBytes = 8 << 20

// ListEvents returns events in the order accepted. Their Data must not pass through a JSON encoder.
func (s *Service) ListEvents(ctx context.Context, caller access.Caller, params api.ListEventsParams) (api.EventList, error) {
	if err := caller.MayRead(); err != nil {
		return api.EventList{}, err
	}
	filter, err := ledger.ParseFilter(caller, api.DeliveryFilter{
		Type: params.Type, Since: (*api.Time)(params.Since), Until: (*api.Time)(params.Until),
	})
	if err != nil {
		return api.EventList{}, err
	}
	page, err := parsePage(params.Limit, params.Cursor, params.Order)
	if err != nil {
		return api.EventList{}, err
	}
	return read(ctx, s, func(tx pgx.Tx) (api.EventList, error) {
		keys, next, err := page.keys(ctx, tx, ledger.Events(filter, page.window))
		if err != nil {
			return api.EventList{}, err
		}
		rows, err := ledger.Collect[ledger.EventRow](ctx, tx, `SELECT `+ledger.EventColumns+` FROM (
				SELECT e.*, k.n, sum(octet_length(e.data) + octet_length(e.details)) OVER (ORDER BY k.n) AS bytes
				FROM `+ledger.Keyed+`, event_at(k.stamp) e
			) e WHERE bytes <= $3 ORDER BY n`, ledger.Args(keys, pageBytes)...)
		if err != nil {
			return api.EventList{}, fmt.Errorf("read events: %w", err)
		}
		events := convert(rows, func(r ledger.EventRow) api.Event { return showEvent(ctx, r.Event()) })
		if n := len(events); n > 0 && n < len(keys) {
			next = &events[n-1].Cursor
		}
		return api.EventList{Data: events, NextCursor: next}, nil
	})
}

// GetEvent returns an event, its deliveries, and why the tenant's other webhooks did not get it.
// An id that was published again has the deliveries of each time, and the rest from the last.
// Across tenants, the tenant that used the id last is meant.
func (s *Service) GetEvent(ctx context.Context, caller access.Caller, id string) (api.Event, error) {
	if err := caller.MayRead(); err != nil {
		return api.Event{}, err
	}
	parsed, err := uuid.Parse(id)
	if err != nil {
		return api.Event{}, problem.NotFound("event", id)
	}
	return read(ctx, s, func(tx pgx.Tx) (api.Event, error) {
		rows, err := ledger.Collect[ledger.EventRow](ctx, tx, `SELECT `+ledger.EventColumns+`
			FROM (SELECT * FROM events WHERE id = $1 OFFSET 0) e WHERE `+visible+` ORDER BY stamp DESC LIMIT $2`,
			parsed, 1, caller.Tenant, caller.TestMode)
		if err != nil {
			return api.Event{}, fmt.Errorf("read an event: %w", err)
		}
		if len(rows) == 0 {
			return api.Event{}, problem.NotFound("event", id)
		}
		return story(ctx, tx, caller, rows[0].Event())
	})
}

// maxStoryDeliveries bounds the answer for an id that was published very often.
const maxStoryDeliveries = 10_000

func story(ctx context.Context, tx pgx.Tx, caller access.Caller, e *wire.Event) (api.Event, error) {
	caller.Tenant, caller.TestMode = e.GetTenant(), e.GetTestMode()
	filter, err := ledger.ParseFilter(caller, api.DeliveryFilter{EventID: &e.Id})
	if err != nil {
		return api.Event{}, err
	}
	keys, err := ledger.Find(ctx, tx, filter, ledger.Window{Ascending: true, Limit: maxStoryDeliveries})
	if err != nil {
		return api.Event{}, err
	}
	deliveries, err := loadDeliveries(ctx, tx, caller, keys...)
	if err != nil {
		return api.Event{}, err
	}
	skipped, err := explain(ctx, tx, e, keys)
	if err != nil {
		return api.Event{}, err
	}
	shown := showEvent(ctx, e)
	shown.Deliveries, shown.Skipped = new(convert(deliveries, deliveryRow.show)), &skipped
	return shown, nil
}

func showEvent(ctx context.Context, e *wire.Event) api.Event {
	shown := api.Event{
		ID: e.GetId(), Tenant: e.GetTenant(), TestMode: e.GetTestMode(), Type: e.GetType(),
		CreatedAt: api.Time(e.GetCreatedAt().AsTime()), AcceptedAt: api.Time(wire.StampTime(e.GetStamp())),
		Cursor: paging.Cursor(ledger.Key{Stamp: e.GetStamp()}), Data: e.GetData(), OrderingKey: api.Optional(e.GetOrderingKey()),
	}
	if len(e.GetScopes()) > 0 {
		shown.Scopes = &e.Scopes
	}
	if user := e.GetUser(); user != nil {
		shown.User = &api.User{Email: user.Email, Name: user.Name}
	}
	untraced := trace.ContextWithSpanContext(ctx, trace.SpanContext{})
	if span := trace.SpanContextFromContext(traceparent.Resume(untraced, e.GetTraceparent())); span.IsValid() {
		shown.TraceID = new(span.TraceID().String())
	}
	return shown
}
