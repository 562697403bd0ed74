package webhooks

import (
	"slices"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/strictjson"
)

// Patch sets some of a webhook's settings, and restores the defaults of others.
type Patch struct {
	api.WebhookSettings
	// Reset names the fields that were null, such as "name" or "retry.waits".
	Reset []string

	// creates resets all that is not set.
	creates bool
}

// ParsePatch reads a JSON merge patch.
func ParsePatch(body []byte) (Patch, error) {
	var p Patch
	if err := strictjson.Decode(body, &p.WebhookSettings); err != nil {
		return p, err
	}
	err := p.findNulls("", strictjson.TrimBOM(body))
	return p, err
}

func (p *Patch) findNulls(prefix string, object []byte) error {
	return strictjson.Members(object, func(name string, value []byte) error {
		switch {
		case string(value) == "null" && prefix == "headers.":
			delete(*p.Headers, name)
		case string(value) == "null":
			p.Reset = append(p.Reset, prefix+name)
		case prefix == "" && (name == "retry" || name == "headers"):
			return p.findNulls(name+".", value)
		}
		return nil
	})
}

func creation(w api.NewWebhook) Patch {
	return Patch{creates: true, WebhookSettings: api.WebhookSettings{
		URL: w.URL, EventTypes: w.EventTypes, Name: w.Name, Enabled: w.Enabled, Auth: w.Auth, Scopes: w.Scopes,
		Timeout: w.Timeout, Headers: w.Headers, Retry: w.Retry, MaxConcurrency: w.MaxConcurrency, MaxPerSecond: w.MaxPerSecond,
		CheckURL: w.CheckURL, Paused: w.Paused, Ordered: w.Ordered, DisableOnGone: w.DisableOnGone, DisableAfter: w.DisableAfter,
		Filter: w.Filter,
	}}
}

// fields names all that the patch sets or resets.
func (p Patch) fields() []string {
	return append(given(
		field{"url", p.URL != nil}, field{"eventTypes", p.EventTypes != nil}, field{"name", p.Name != nil},
		field{"enabled", p.Enabled != nil}, field{"auth", p.Auth != nil}, field{"scopes", p.Scopes != nil},
		field{"timeout", p.Timeout != nil}, field{"headers", p.Headers != nil}, field{"retry", p.Retry != nil},
		field{"maxConcurrency", p.MaxConcurrency != nil}, field{"maxPerSecond", p.MaxPerSecond != nil},
		field{"checkUrl", p.CheckURL != nil}, field{"paused", p.Paused != nil}, field{"ordered", p.Ordered != nil},
		field{"disableOnGone", p.DisableOnGone != nil}, field{"disableAfter", p.DisableAfter != nil}, field{"filter", p.Filter != nil},
	), p.Reset...)
}

func (p Patch) has(name string) bool { return p.creates || slices.Contains(p.fields(), name) }

func (p Patch) resets(name string) bool { return p.creates || slices.Contains(p.Reset, name) }

// merge gives a setting its new value, or its default, or leaves it alone.
func merge[T any](setting, value *T, reset bool, fallback T) {
	switch {
	case value != nil:
		*setting = *value
	case reset:
		*setting = fallback
	}
}

// field is a request's field, and whether it was given.
type field struct {
	name  string
	given bool
}

func given(fields ...field) (names []string) {
	for _, f := range fields {
		if f.given {
			names = append(names, f.name)
		}
	}
	return names
}
