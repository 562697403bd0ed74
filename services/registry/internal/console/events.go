package console

import (
	"net/http"

	"github.com/google/uuid"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/portal"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

// search leads to whatever an id names, which its form tells.
func search(r *web.Request) error {
	id := r.Form.Text("q")
	_, _, isDelivery := wire.ParseDeliveryID(id)
	_, isUnreadable := wire.ParseUnreadableID(id)
	switch {
	case isDelivery:
		return r.Redirect("", portal.DeliveriesTab, id)
	case isUnreadable:
		return r.Redirect("", deadLettersTab, id)
	case uuid.Validate(id) == nil:
		return r.Redirect("", "events", id)
	case event.CheckTenant("", id) == nil:
		return r.Redirect("", tenantsTab, id)
	default:
		return r.Render(http.StatusNotFound, noEventPage(id))
	}
}

func (c console) showEvent(r *web.Request) error {
	e, err := c.History.GetEvent(r.Context(), r.Caller, r.ID())
	if p := problem.From(err); p != nil && p.Status == http.StatusNotFound {
		return c.showOtherwise(r)
	}
	if err != nil {
		return err
	}
	var ids []string
	for _, d := range api.Value(e.Deliveries, nil) {
		ids = append(ids, d.WebhookID)
	}
	for _, s := range api.Value(e.Skipped, nil) {
		ids = append(ids, s.WebhookID)
	}
	labels, err := c.FindLabels(r, ids...)
	if err != nil {
		return err
	}
	return r.Show(eventPage(e, labels))
}

// showOtherwise serves a UUID that is no event's. A webhook's or a tenant's may look the same.
func (c console) showOtherwise(r *web.Request) error {
	if _, err := c.Webhooks.Get(r.Context(), r.Caller, r.ID()); err == nil {
		return r.Redirect("", portal.WebhooksTab, r.ID())
	}
	if _, err := c.Tenants.Get(r.Context(), r.Caller, r.ID()); err == nil {
		return r.Redirect("", tenantsTab, r.ID())
	}
	return r.Render(http.StatusNotFound, noEventPage(r.ID()))
}

func (c console) showEventData(r *web.Request) error {
	e, err := c.History.GetEvent(r.Context(), r.Caller, r.ID())
	if err != nil {
		return err
	}
	return r.Raw(e.Data)
}
