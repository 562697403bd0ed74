// Package console is where operators see the whole installation. Pages call the application as the API's handlers do.
package console

import (
	"log/slog"

	"github.com/hookline-dev/hookline/services/registry/internal/portal"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

// Path starts the path of every page.
const Path = "/console"

const (
	overviewTab    = "overview"
	deadLettersTab = "dead-letters"
	tenantsTab     = "tenants"
	keysTab        = "keys"
)

// Config is the console's settings.
type Config struct {
	Log *slog.Logger
	// TraceURL has [view.TracePlaceholder] in it, if it is set.
	TraceURL string
}

type console struct{ *portal.App }

// New returns the handler of all paths under [Path].
func New(app *portal.App, cfg Config) *web.Site {
	c := console{app}
	site := web.New(web.Config{
		Log: cfg.Log, Pattern: Path, Admit: c.admit, Refuse: askSignIn,
		Look: view.Site{
			Name: "Hookline", Product: "Console", Assets: view.NewAssets(Path+"/assets", view.Brand{}), Tools: tools(), TraceURL: cfg.TraceURL,
			Tabs: []view.Tab{
				{Label: "Overview", Path: overviewTab},
				{Label: "Webhooks", Path: portal.WebhooksTab},
				{Label: "Deliveries", Path: portal.DeliveriesTab},
				{Label: "Dead letters", Path: deadLettersTab},
				{Label: "Tenants", Path: tenantsTab},
				{Label: "Keys", Path: keysTab},
			},
		},
	})
	site.HandleOpen("GET /sign-in", c.showSignIn)
	site.HandleOpen("POST /sign-in", c.signIn)
	site.HandleOpen("POST /sign-out", c.signOut)

	app.AddRecords(site)
	site.Handle("GET /overview", c.showOverview)
	site.Handle("GET /search", search)
	site.Handle("GET /events/{id}", c.showEvent)
	site.Handle("GET /events/{id}/data", c.showEventData)

	site.Handle("GET /dead-letters", c.listDeadLetters)
	site.Handle("POST /dead-letters", c.replayDeadLetters)
	site.Handle("GET /dead-letters/{id}", c.showDeadLetter)
	site.Handle("GET /dead-letters/{id}/data", c.showDeadLetterData)
	site.Handle("GET /dead-letters/{id}/discard", askDiscard)
	site.Handle("POST /dead-letters/{id}/discard", c.discardDeadLetter)

	site.Handle("GET /tenants", c.listTenants)
	site.Handle("POST /tenants", c.createTenant)
	site.Handle("GET /tenants/{tenant}", c.showTenant)
	site.Handle("POST /tenants/{tenant}/portal", c.openPortal)
	site.Handle("GET /tenants/{tenant}/delete", askErasure)
	site.Handle("POST /tenants/{tenant}/delete", c.eraseTenant)

	site.Handle("GET /keys", c.listKeys)
	for _, owner := range []string{"", "/tenants/{tenant}"} {
		site.Handle("POST "+owner+"/keys", c.createKey)
		site.Handle("GET "+owner+"/keys/{id}/revoke", c.askRevocation)
		site.Handle("POST "+owner+"/keys/{id}/revoke", c.revokeKey)
	}
	return site
}
