package console_test

import (
	"flag"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/activity"
	"github.com/hookline-dev/hookline/services/registry/internal/console"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/httpapi"
	"github.com/hookline-dev/hookline/services/registry/internal/keys"
	"github.com/hookline-dev/hookline/services/registry/internal/portal"
	"github.com/hookline-dev/hookline/services/registry/internal/sessions"
	"github.com/hookline-dev/hookline/services/registry/internal/status"
)

var attempts = flag.Int("attempts", 500_000, "how many attempts BenchmarkPages stores")

// BenchmarkPages times the pages of the portal and the console on a large history, with every chart full.
func BenchmarkPages(b *testing.B) {
	r, ctx := ht.New(b, databasetest.Pool(b)), b.Context()
	r.Populate(*attempts)
	_, err := r.Pool.Exec(ctx, `
		WITH steps AS (
			SELECT minutes, date_bin(minutes * interval '1m', now(), 'epoch') - n * minutes * interval '1m' AS start
			FROM (VALUES (1, 60), (60, 720)) g(minutes, count), generate_series(count, 0, -1) n
		), whole AS (INSERT INTO total_activity SELECT minutes, start, 50, 90, 10, 1e6, 1e5 FROM steps)
		INSERT INTO webhook_activity SELECT id, minutes, start, 90, 10, 1e6, 1e5 FROM steps, webhooks ORDER BY start`)
	require.NoError(b, err)
	_, err = r.Pool.Exec(ctx, `INSERT INTO webhook_health (webhook_id, failing, since, failed_at, failed_stamp, failure)
		SELECT id, true, now(), now(), 0, '' FROM webhooks WHERE tenant IN ('outage-0', 'usual-0') ON CONFLICT DO NOTHING`)
	require.NoError(b, err)

	app, log := newApp(r), slog.New(slog.DiscardHandler)
	portalSite, consoleSite := portal.New(app, portal.Config{Log: log}), console.New(app, console.Config{Log: log})
	token, err := app.Sessions.SignIn(ctx, adminKey)
	require.NoError(b, err)
	measure := func(name string, site http.Handler, base string, pages map[string]string) {
		for page, path := range pages {
			b.Run(name+"/"+page, func(b *testing.B) {
				var slowest time.Duration
				for b.Loop() {
					began, answer, request := time.Now(), httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, base+path, nil)
					request.AddCookie(&http.Cookie{Name: "hookline_console", Value: token})
					site.ServeHTTP(answer, request)
					require.Equal(b, http.StatusOK, answer.Code, answer.Body)
					slowest = max(slowest, time.Since(began))
				}
				b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
			})
		}
	}
	for _, tenant := range []string{"large-0", "usual-0", "outage-0"} {
		caller := access.Caller{Role: api.RoleTenant, Tenant: tenant}
		link, err := app.Sessions.CreateLink(ctx, caller, "", api.NewPortalLink{})
		require.NoError(b, err)
		list, err := r.History.ListDeliveries(ctx, caller, api.ListDeliveriesParams{})
		require.NoError(b, err)
		d := list.Data[0]
		measure("portal/"+tenant, portalSite, link.URL, map[string]string{
			"webhooks": "webhooks", "webhook": "webhooks/" + d.WebhookID + "?range=30d", "form": "webhooks/" + d.WebhookID + "/edit",
			"log": "deliveries", "failures": "deliveries?status=dead&webhookId=" + d.WebhookID, "rare type": "deliveries?type=order.rare",
			"delivery": "deliveries/" + d.ID,
		})
		measure("console/"+tenant, consoleSite, "/console/", map[string]string{"event": "events/" + d.EventID, "tenant": "tenants/" + tenant})
	}
	measure("console", consoleSite, "/console/", map[string]string{
		"overview": "overview?range=30d", "webhooks": "webhooks", "log": "deliveries", "dead letters": "dead-letters", "tenants": "tenants",
	})
}

const adminKey = "the-admin-key"

func newApp(r *ht.Rig) *portal.App {
	rights := keys.Config{AdminKey: adminKey, TenantRate: 1e6}
	s := httpapi.Services{
		Tenants: r.Tenants, Webhooks: r.Webhooks, History: r.History, Status: status.New(r.Pool, r.Bus),
		Keys: keys.New(r.Pool, r.Tenants, rights), Catalogue: r.Catalogue,
	}
	s.Sessions = sessions.New(sessions.Config{Pool: r.Pool, Tenants: r.Tenants, Keys: s.Keys, Rights: rights})
	return &portal.App{Services: s, Activity: activity.NewReader(r.Pool)}
}
