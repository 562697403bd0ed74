package portal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

// Labels has webhooks by their ids.
type Labels map[string]webhooks.Label

// FindLabels returns the labels of some webhooks.
func (a *App) FindLabels(r *web.Request, ids ...string) (Labels, error) {
	found, err := a.Webhooks.Labels(r.Context(), r.Caller, ids)
	labels := Labels{}
	for _, l := range found {
		labels[l.ID] = l
	}
	return labels, err
}

// DeliveryList is a page of deliveries. Without labels, they are all of one webhook.
type DeliveryList struct {
	api.DeliveryList

	labels Labels
}

func (a *App) listDeliveries(r *web.Request) error {
	list, err := a.findDeliveries(r)
	if err := r.Blame(err); err != nil {
		return err
	}
	all, err := a.Webhooks.AllLabels(r.Context(), r.Caller)
	if err != nil {
		return err
	}
	choices := []view.Option{{Label: "Any"}}
	for _, l := range all {
		choices = append(choices, view.Option{Value: l.ID, Label: labelOf(l)})
	}
	if chosen := r.Form.Text("webhookId"); !slices.ContainsFunc(choices, func(o view.Option) bool { return o.Value == chosen }) {
		choices = append(choices, view.Option{Value: chosen, Label: cmp.Or(labelOf(list.labels[chosen]), chosen)})
	}
	types, err := a.typeNames(r.Context(), r.Caller)
	if err != nil {
		return err
	}
	return r.Show(deliveriesPage(list, r.Form, choices, types))
}

func (a *App) findDeliveries(r *web.Request) (list DeliveryList, err error) {
	f := r.Form
	params := api.ListDeliveriesParams{
		Cursor: f.Optional("cursor"), WebhookID: f.Optional("webhookId"), EventID: f.Optional("eventId"),
		Status: (*api.DeliveryStatus)(f.Optional("status")), Type: f.Optional("type"),
	}
	if params.Since, params.Until, err = f.Period(); err != nil {
		return list, err
	}
	if list.DeliveryList, err = a.History.ListDeliveries(r.Context(), r.Caller, params); err != nil {
		return list, err
	}
	ids := make([]string, len(list.Data))
	for i, d := range list.Data {
		ids[i] = d.WebhookID
	}
	list.labels, err = a.FindLabels(r, ids...)
	return list, err
}

func (a *App) showDelivery(r *web.Request) error {
	d, e, err := a.findDelivery(r.Context(), r.Caller, r.ID())
	if err != nil {
		return err
	}
	labels, err := a.FindLabels(r, d.WebhookID)
	if err != nil {
		return err
	}
	mayReplay := ownerOf(r.Caller, d).MayWrite() == nil && d.Status != api.DeliveryStatusPending && !labels[d.WebhookID].Deleted
	return r.Show(deliveryPage(d, e, labels, mayReplay, r.Form))
}

func (a *App) showData(r *web.Request) error {
	_, e, err := a.findDelivery(r.Context(), r.Caller, r.ID())
	if err != nil {
		return err
	}
	return r.Raw(e.Data)
}

// findDelivery finds the event by its time, which is its own within a tenant. Its id may have been published again, with other data.
func (a *App) findDelivery(ctx context.Context, caller access.Caller, id string) (api.Delivery, api.Event, error) {
	d, err := a.History.GetDelivery(ctx, caller, id)
	if err != nil {
		return d, api.Event{}, err
	}
	accepted := time.Time(d.AcceptedAt)
	instant := api.ListEventsParams{Since: &accepted, Until: new(accepted.Add(time.Microsecond))}
	events, err := a.History.ListEvents(ctx, ownerOf(caller, d), instant)
	if err != nil || len(events.Data) == 0 {
		return d, api.Event{}, cmp.Or[error](err, problem.NotFound("delivery", id))
	}
	return d, events.Data[0], nil
}

// ownerOf returns a caller that has read a delivery, as it acts for that delivery's tenant.
func ownerOf(caller access.Caller, d api.Delivery) access.Caller {
	caller.Tenant, caller.TestMode = d.Tenant, d.TestMode
	return caller
}
