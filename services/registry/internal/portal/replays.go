package portal

import (
	"context"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

func (a *App) replayDelivery(r *web.Request) error {
	_, err := web.Once(r, a.Idempotency, func(ctx context.Context) (api.Delivery, error) {
		d, err := a.History.GetDelivery(ctx, r.Caller, r.ID())
		if err != nil {
			return d, err
		}
		return a.Replays.Delivery(ctx, ownerOf(r.Caller, d), d.ID)
	})
	if err != nil {
		return r.Retry(err, a.showDelivery)
	}
	return r.Redirect(web.Replayed, DeliveriesTab, r.ID())
}

func (a *App) replayWebhook(r *web.Request) error {
	job, err := web.Once(r, a.Idempotency, func(ctx context.Context) (api.Replay, error) {
		since, _, err := r.Form.Period()
		if err != nil {
			return api.Replay{}, err
		}
		return a.Replays.Webhook(ctx, r.Caller, r.ID(), api.WebhookReplay{Since: api.Time(api.Value(since, time.Time{}))})
	})
	if err != nil {
		return r.Retry(err, a.showWebhook)
	}
	return r.Redirect("", "replays", job.ID)
}

func (a *App) showReplay(r *web.Request) error {
	job, err := a.Replays.Get(r.Context(), r.Caller, r.ID())
	if err != nil {
		return err
	}
	return r.Show(replayPage(job))
}

func (a *App) stopReplay(r *web.Request) error {
	if err := a.Replays.Stop(r.Context(), r.Caller, r.ID()); err != nil {
		return err
	}
	return r.Redirect("", "replays", r.ID())
}
