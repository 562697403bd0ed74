package portal

import (
	"context"
	"net/url"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/activity"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

const (
	webhooksPerPage  = 20
	recentDeliveries = 10
)

// WebhookList is a page of webhooks, with the attempts of each in the last day.
type WebhookList struct {
	api.WebhookList

	activity map[string]activity.Series
}

// FindWebhooks returns what [WebhookTable] shows.
func (a *App) FindWebhooks(ctx context.Context, caller access.Caller, params api.ListWebhooksParams) (list WebhookList, err error) {
	if list.WebhookList, err = a.Webhooks.List(ctx, caller, params); err != nil {
		return list, err
	}
	list.activity, err = a.Activity.Webhooks(ctx, activity.Day, time.Now(), list.Data...)
	return list, err
}

func (a *App) listWebhooks(r *web.Request) error {
	list, err := a.FindWebhooks(r.Context(), r.Caller, api.ListWebhooksParams{
		Limit: new(webhooksPerPage), Cursor: r.Form.Optional("cursor"), Health: (*api.HealthStatus)(r.Form.Optional("health")),
	})
	if err != nil {
		return err
	}
	return r.Show(webhooksPage(list, r.Form.Text("health") != ""))
}

// webhookDetail is all that a webhook's page shows.
type webhookDetail struct {
	api.Webhook

	activity activity.Series
	recent   DeliveryList
	// firstDead is the oldest of the deliveries that have failed for good, if any has.
	firstDead *api.Delivery
	replay    view.Form
}

func (a *App) showWebhook(r *web.Request) (err error) {
	ctx, now := r.Context(), time.Now()
	d := webhookDetail{replay: r.Form}
	if d.Webhook, err = a.Webhooks.Get(ctx, r.Caller, r.ID()); err != nil {
		return err
	}
	span := activity.Day
	if now.Sub(time.Time(d.CreatedAt)) < time.Hour {
		span = activity.Hour
	}
	series, err := a.Activity.Webhooks(ctx, activity.RangeNamed(r.Query.Get("range"), span), now, d.Webhook)
	if err != nil {
		return err
	}
	d.activity = series[d.ID]
	d.recent.DeliveryList, err = a.History.ListDeliveries(ctx, r.Caller, api.ListDeliveriesParams{
		WebhookID: &d.ID, Limit: new(recentDeliveries),
	})
	if err != nil {
		return err
	}
	dead, err := a.History.ListDeliveries(ctx, r.Caller, api.ListDeliveriesParams{
		WebhookID: &d.ID, Status: new(api.DeliveryStatusDead), Order: new(api.SortOrderAsc), Limit: new(1),
	})
	if err != nil {
		return err
	}
	since := now.Add(-24 * time.Hour)
	if len(dead.Data) > 0 {
		d.firstDead, since = &dead.Data[0], time.Time(dead.Data[0].AcceptedAt)
	}
	if d.replay.Problem == nil {
		d.replay.Values = url.Values{"since": {since.UTC().Format(view.TimeLayout)}}
	}
	return r.Show(webhookPage(d))
}
