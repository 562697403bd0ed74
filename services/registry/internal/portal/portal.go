// Package portal is where a tenant looks after its webhooks. Pages call the application as the API's handlers do.
//
// The link's token starts every path, and there is no cookie. So the portal works in a frame whatever a browser
// does about third-party cookies, two links never meet, and no other site can forge a form.
package portal

import (
	"errors"
	"log/slog"

	"github.com/hookline-dev/hookline/services/registry/internal/activity"
	"github.com/hookline-dev/hookline/services/registry/internal/httpapi"
	"github.com/hookline-dev/hookline/services/registry/internal/sessions"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

// The tabs that the pages of [App.AddRecords] belong under.
const (
	WebhooksTab   = "webhooks"
	DeliveriesTab = "deliveries"
)

// App is the application behind the pages.
type App struct {
	httpapi.Services

	Activity *activity.Reader
}

// Config is how the platform presents the portal.
type Config struct {
	Log   *slog.Logger
	Name  string
	Brand view.Brand
	// FrameOrigins may embed the portal.
	FrameOrigins []string
}

// New returns the handler of all paths under [sessions.PortalPath].
func New(app *App, cfg Config) *web.Site {
	site := web.New(web.Config{
		Log: cfg.Log, Pattern: sessions.PortalPath + "/{token}", FrameOrigins: cfg.FrameOrigins, Admit: app.admit, Refuse: refuse,
		Look: view.Site{
			Name: cfg.Name, Product: "Webhooks", Assets: view.NewAssets(sessions.PortalPath+"/assets", cfg.Brand), Tools: account(),
			Tabs: []view.Tab{{Label: "Webhooks", Path: WebhooksTab}, {Label: "Deliveries", Path: DeliveriesTab}},
		},
	})
	app.AddRecords(site)
	site.Handle("GET /webhooks/new", app.newWebhook)
	site.Handle("POST /webhooks/new", app.createWebhook)
	site.Handle("GET /webhooks/{id}/edit", app.withWebhook(app.editWebhook))
	site.Handle("POST /webhooks/{id}/edit", app.withWebhook(app.updateWebhook))
	site.Handle("POST /webhooks/{id}/state", app.switchWebhook)
	site.Handle("POST /webhooks/{id}/test", app.withWebhook(app.testWebhook))
	site.Handle("GET /webhooks/{id}/rotate", app.withWebhook(askRotation))
	site.Handle("POST /webhooks/{id}/rotate", app.withWebhook(app.rotateWebhook))
	site.Handle("GET /webhooks/{id}/delete", app.withWebhook(askDeletion))
	site.Handle("POST /webhooks/{id}/delete", app.deleteWebhook)
	site.Handle("POST /webhooks/{id}/replay", app.replayWebhook)
	return site
}

// AddRecords adds the pages that show webhooks, deliveries and replays. They serve an operator too, across tenants.
func (a *App) AddRecords(site *web.Site) {
	site.Handle("GET /webhooks", a.listWebhooks)
	site.Handle("GET /webhooks/{id}", a.showWebhook)
	site.Handle("GET /deliveries", a.listDeliveries)
	site.Handle("GET /deliveries/{id}", a.showDelivery)
	site.Handle("GET /deliveries/{id}/data", a.showData)
	site.Handle("POST /deliveries/{id}/replay", a.replayDelivery)
	site.Handle("GET /replays/{id}", a.showReplay)
	site.Handle("POST /replays/{id}/stop", a.stopReplay)
}

func (a *App) admit(r *web.Request) (err error) {
	token := r.PathValue("token")
	r.Base = sessions.PortalPath + "/" + token
	r.Session, err = a.Sessions.Portal(r.Context(), token)
	return err
}

func refuse(r *web.Request, err error) error {
	if errors.Is(err, sessions.ErrEnded) {
		return r.Render(sessions.ErrEnded.Status, expiredPage())
	}
	return err
}
