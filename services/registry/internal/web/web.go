// Package web serves pages: it finds the session, reads the form, sets the headers that keep a page safe,
// and turns errors into pages.
//
// A portal's paths hold its token. So requests are logged by their pattern, and are not traced.
package web

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/httpapi"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
)

// Handler answers a request, or returns why it cannot.
type Handler func(r *Request) error

// Config describes a site.
type Config struct {
	Log  *slog.Logger
	Look view.Site
	// Pattern starts the path of every page, as [http.ServeMux] reads it.
	Pattern string
	// FrameOrigins may embed the pages.
	FrameOrigins []string
	// Admit sets a request's session and base. If it fails, Refuse answers.
	Admit  func(r *Request) error
	Refuse func(r *Request, err error) error
}

// Site is a set of pages.
type Site struct {
	cfg     Config
	mux     *http.ServeMux
	policy  string
	origins http.CrossOriginProtection
}

// New returns a site that has only its assets, and starts at its first tab.
func New(cfg Config) *Site {
	s := &Site{cfg: cfg, mux: http.NewServeMux()}
	s.policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors " + cmp.Or(strings.Join(cfg.FrameOrigins, " "), "'none'")
	assets := cfg.Look.Assets
	for _, asset := range []view.Asset{assets.Style, assets.Script, assets.Logo} {
		s.mux.Handle("GET "+asset.Path, asset)
	}
	s.Handle("GET /{$}", func(r *Request) error { return r.Redirect("", cfg.Look.Tabs[0].Path) })
	s.mux.Handle(cfg.Pattern+"/", s.serve(s.admitted(func(*Request) error { return access.ErrNoRoute })))
	return s
}

// Handle adds a page that needs a session. A route is a method and the rest of the path: "GET /things/{id}".
func (s *Site) Handle(route string, h Handler) { s.HandleOpen(route, s.admitted(h)) }

// HandleOpen adds a page that anyone may see.
func (s *Site) HandleOpen(route string, h Handler) {
	s.mux.Handle(strings.Replace(route, " ", " "+s.cfg.Pattern, 1), s.serve(h))
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", s.policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Robots-Tag", "noindex")
	h.Set("Cache-Control", "no-store")
	// This gives no path away. With no-referrer, a browser would also withhold the Origin that forms are checked by.
	h.Set("Referrer-Policy", "strict-origin")
	s.mux.ServeHTTP(w, r)
}

func (s *Site) admitted(h Handler) Handler {
	return func(r *Request) error {
		if err := s.cfg.Admit(r); err != nil {
			return s.cfg.Refuse(r, err)
		}
		return h(r)
	}
}

func (s *Site) serve(h Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, incoming *http.Request) {
		began := time.Now()
		timeout, level := httpapi.Handling(incoming.Method)
		frame := &view.Frame{Site: &s.cfg.Look, Base: s.cfg.Pattern, Query: incoming.URL.Query()}
		frame.Notice = notices[Notice(frame.Query.Get(view.NoticeParameter))]
		ctx, cancel := context.WithTimeout(view.With(incoming.Context(), frame), timeout)
		defer cancel()

		r := &Request{Request: incoming.WithContext(ctx), Frame: frame, Writer: w}
		if err := s.answer(r, h); err != nil {
			p := s.explain(r, err)
			_ = r.Render(p.Status, view.Failure(cmp.Or(titles[p.Status], "That did not work"), p)) // There is nothing else to try.
		}
		s.cfg.Log.LogAttrs(ctx, level, "request", slog.String("route", r.Pattern), slog.Int("status", r.status),
			slog.String("keyId", r.Caller.KeyID), slog.String("tenant", r.Caller.Tenant), slog.Duration("duration", time.Since(began)))
	}
}

func (s *Site) answer(r *Request, h Handler) error {
	if s.origins.Check(r.Request) != nil {
		return access.Forbidden("the form was sent from another site")
	}
	if err := r.read(); err != nil {
		return err
	}
	return h(r)
}

var titles = map[int]string{
	http.StatusNotFound:            "Not found",
	http.StatusForbidden:           "Not allowed",
	http.StatusTooManyRequests:     "Too many requests",
	http.StatusServiceUnavailable:  "Please try again in a moment",
	http.StatusInternalServerError: "Something went wrong",
}

// explain returns what a visitor may know of an error, and logs the rest.
func (s *Site) explain(r *Request, err error) *problem.Error {
	if p := problem.From(err); p != nil {
		return p
	}
	if database.Unavailable(err) {
		return problem.Unavailable("this page cannot be reached right now; a change may still take effect")
	}
	s.cfg.Log.ErrorContext(r.Context(), "a request failed", "route", r.Pattern, "error", err)
	return problem.New(http.StatusInternalServerError, "internal", "the fault is ours, and it has been logged")
}
