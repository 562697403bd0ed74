package registry

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/services/registry/internal/activity"
	"github.com/hookline-dev/hookline/services/registry/internal/console"
	"github.com/hookline-dev/hookline/services/registry/internal/httpapi"
	"github.com/hookline-dev/hookline/services/registry/internal/portal"
	"github.com/hookline-dev/hookline/services/registry/internal/sessions"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
)

// Pages is the settings of the portal and the console. All are optional.
type Pages struct {
	// PublicURL is the origin of portal links. By default it is where the request for a link was sent.
	PublicURL string
	// Name, LogoFile and Color, such as "#0f766e", are the platform's, for the portal.
	Name, LogoFile, Color string
	// FrameOrigins may embed the portal. A host may start with "*.".
	FrameOrigins []string
	// TraceURL is where the console's links to traces lead. It has "{traceId}" in it.
	TraceURL string
	// ConsoleTicket is a secret with which [Pages.ConsolePath] signs in as the admin.
	ConsoleTicket string
}

// ConsolePath returns the path that opens the console with the ticket.
func (p Pages) ConsolePath() string { return console.TicketPath(p.ConsoleTicket) }

// prepare checks the settings and reads the logo. What it returns puts the pages in front of the API.
func (p Pages) prepare(log *slog.Logger) (func(httpapi.Services) echo.MiddlewareFunc, error) {
	brand, err := view.ReadBrand(p.LogoFile, p.Color)
	if err := cmp.Or(err, p.validate()); err != nil {
		return nil, err
	}
	return func(services httpapi.Services) echo.MiddlewareFunc {
		app := &portal.App{Services: services, Activity: activity.NewReader(services.Pool)}
		return divert(
			echo.WrapHandler(portal.New(app, portal.Config{Log: log, Name: p.Name, Brand: brand, FrameOrigins: p.FrameOrigins})),
			echo.WrapHandler(console.New(app, console.Config{Log: log, TraceURL: p.TraceURL})),
		)
	}, nil
}

// divert takes pages away before the API's tracing, which would record the token in a path.
func divert(portalPages, consolePages echo.HandlerFunc) echo.MiddlewareFunc {
	return func(api echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			switch path := c.Request().URL.Path; {
			case strings.HasPrefix(path, sessions.PortalPath+"/"):
				return portalPages(c)
			case strings.HasPrefix(path, console.Path+"/") || path == console.Path:
				return consolePages(c)
			default:
				return api(c)
			}
		}
	}
}

// origin admits nothing that could end a directive of the content security policy.
var origin = regexp.MustCompile(`^https?://((\*\.)?[\w.-]+|\[[[:xdigit:]:]+\])(:\d+)?/?$`)

func (p Pages) validate() error {
	const example = "a scheme and a host with no path, such as https://app.example.com"
	if p.PublicURL != "" && (!origin.MatchString(p.PublicURL) || strings.Contains(p.PublicURL, "*")) {
		return fmt.Errorf("the public URL %q must be %s", p.PublicURL, example)
	}
	for _, o := range p.FrameOrigins {
		if !origin.MatchString(o) {
			return fmt.Errorf("the frame origin %q must be %s", o, example)
		}
	}
	if p.TraceURL == "" {
		return nil
	}
	u, err := url.Parse(p.TraceURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || !strings.Contains(p.TraceURL, view.TracePlaceholder) {
		return fmt.Errorf("the trace URL must start with http:// or https://, and have %s in it", view.TracePlaceholder)
	}
	return nil
}
