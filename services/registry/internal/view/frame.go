// Package view has the look that the portal and the console share: the frame of a page, its parts, and the assets.
// Nothing here decides what a caller may see or do.
package view

//go:generate templ generate -include-version=false -log-level=warn -path=..

import (
	"context"
	"maps"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/hookline-dev/hookline/services/registry/internal/sessions"
)

// TracePlaceholder stands for a trace's id in [Site.TraceURL].
const TracePlaceholder = "{traceId}"

// Site is what all pages of the portal, or of the console, have in common.
type Site struct {
	// Name is the owner's, and Product says what this is. Either may be empty.
	Name, Product string
	Assets        *Assets
	Tabs          []Tab
	// Tools ends the header.
	Tools templ.Component
	// TraceURL, if set, makes links of traces' ids.
	TraceURL string
}

// Tab is a section of a site.
type Tab struct{ Label, Path string }

// Frame is what a page knows of its request. Without a session, it has no navigation.
type Frame struct {
	*Site
	sessions.Session

	// Base starts the path of every page.
	Base  string
	Query url.Values
	// Notice says what the request before has done.
	Notice string
}

type frameKey struct{}

// With returns a context in which pages are drawn in a frame.
func With(ctx context.Context, f *Frame) context.Context {
	return context.WithValue(ctx, frameKey{}, f)
}

// From returns the frame of [With].
func From(ctx context.Context) *Frame {
	f, _ := ctx.Value(frameKey{}).(*Frame)
	return f
}

// Path returns the address of a page of the site.
func Path(ctx context.Context, segments ...string) string {
	path := []string{From(ctx).Base}
	for _, segment := range segments {
		path = append(path, url.PathEscape(segment))
	}
	return strings.Join(path, "/")
}

// AcrossTenants reports whether the page shows things of any tenant and mode.
func AcrossTenants(ctx context.Context) bool { return From(ctx).Caller.Tenant == "" }

// MayWrite reports whether to offer changes to a tenant's webhooks.
func MayWrite(ctx context.Context) bool { return From(ctx).Caller.MayWrite() == nil }

// MayAdminister reports whether to offer an operator's changes.
func MayAdminister(ctx context.Context) bool { return From(ctx).Caller.MayAdminister() == nil }

// withQuery returns the present page with one parameter changed.
func withQuery(ctx context.Context, name, value string) string {
	query := maps.Clone(From(ctx).Query)
	query.Del(NoticeParameter)
	query.Set(name, value)
	return "?" + query.Encode()
}

// NoticeParameter names a notice in the address that a change leads to.
const NoticeParameter = "done"

func (f *Frame) signedIn() bool { return f.Caller.Role != "" }

func (f *Frame) title(page string) string {
	title := page + " · " + strings.TrimSpace(f.Name+" "+f.Product)
	if f.Caller.TestMode {
		return "[Test] " + title
	}
	return title
}

func (f *Frame) traceLink(id string) string {
	return strings.ReplaceAll(f.TraceURL, TracePlaceholder, id)
}
