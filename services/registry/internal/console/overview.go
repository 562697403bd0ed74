package console

import (
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/activity"
	"github.com/hookline-dev/hookline/services/registry/internal/portal"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

const failingShown = 8

type overview struct {
	api.SystemStatus

	// lastHour gives the present rates, whatever range the charts have.
	lastHour, charted activity.Series
	failing           portal.WebhookList
	now               time.Time
}

func (c console) showOverview(r *web.Request) (err error) {
	ctx, o := r.Context(), overview{now: time.Now()}
	if o.SystemStatus, err = c.Status.Get(ctx, r.Caller); err != nil {
		return err
	}
	if o.lastHour, err = c.Activity.Total(ctx, r.Caller, activity.Hour, o.now); err != nil {
		return err
	}
	if o.charted, err = c.Activity.Total(ctx, r.Caller, activity.RangeNamed(r.Form.Get("range"), activity.Hour), o.now); err != nil {
		return err
	}
	failing := api.ListWebhooksParams{Health: new(api.HealthStatusFailing), Limit: new(failingShown)}
	if o.failing, err = c.FindWebhooks(ctx, r.Caller, failing); err != nil {
		return err
	}
	return r.Show(overviewPage(o))
}

// throughput names a stage and the things that it handles, and says how many it has handled a second, lately.
func (o overview) throughput(stage string) (title, things string, rate float64) {
	sums, over := o.lastHour.Latest(o.now)
	switch stage {
	case "fanout":
		return "Fan-out", "Events", float64(sums.Events) / over.Seconds()
	case "dispatcher":
		return "Dispatch", "Attempts", float64(sums.Attempts()) / over.Seconds()
	default:
		return "History", "Records", float64(sums.Events+sums.Attempts()) / over.Seconds()
	}
}
