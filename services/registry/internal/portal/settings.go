package portal

import (
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

// A form becomes the JSON that the API would be sent, so both are read and judged by the same code.

const (
	keepAuth = "keep"
	ticked   = "on"
	// noWaits stands for the empty list, since a blank field gives the profile's schedule.
	noWaits = "none"
)

type object = map[string]any

// setting is a field that holds one of a webhook's settings as text.
type setting struct {
	name string
	// read turns text that is not blank into a JSON value.
	read func(text string) any
	show func(w api.Webhook) string
}

var settings = []setting{
	{"url", asText, func(w api.Webhook) string { return w.URL }},
	{"name", asText, func(w api.Webhook) string { return optional(w.Name) }},
	{"profile", asText, func(w api.Webhook) string { return w.Profile }},
	{"scopes", asLines, func(w api.Webhook) string { return strings.Join(api.Value(w.Scopes, nil), "\n") }},
	{"filter", asText, func(w api.Webhook) string { return optional(w.Filter) }},
	{"timeout", asText, func(w api.Webhook) string { return w.Timeout.String() }},
	{"retry.waits", asWaits, waitsOf},
	{"retry.honorRetryAfter", asTrue, func(w api.Webhook) string { return tick(api.Value(retryOf(w).HonorRetryAfter, false)) }},
	{"maxConcurrency", asNumber, func(w api.Webhook) string { return strconv.Itoa(w.MaxConcurrency) }},
	{"maxPerSecond", asNumber, func(w api.Webhook) string { return optional(w.MaxPerSecond) }},
	{"checkUrl", asTrue, func(w api.Webhook) string { return tick(w.CheckURL) }},
	{"ordered", asTrue, func(w api.Webhook) string { return tick(w.Ordered) }},
	{"disableOnGone", asTrue, func(w api.Webhook) string { return tick(w.DisableOnGone) }},
	{"disableAfter", asText, func(w api.Webhook) string { return optional(w.DisableAfter) }},
}

// valuesOf returns the form that would leave a webhook as it is.
func valuesOf(w api.Webhook) url.Values {
	values := url.Values{
		"eventTypes": w.EventTypes, "auth.type": {keepAuth},
		"auth.tokenUrl": {optional(w.Auth.TokenURL)}, "auth.clientId": {optional(w.Auth.ClientID)},
		"auth.scope": {optional(w.Auth.Scope)}, "auth.reuseToken": {tick(api.Value(w.Auth.ReuseToken, false))},
	}
	for _, s := range settings {
		values.Set(s.name, s.show(w))
	}
	return values
}

// changes returns the merge patch from one form to another. A field that was cleared is null.
func changes(form view.Form, before url.Values) ([]byte, error) {
	patch := object{}
	for _, s := range settings {
		text := strings.ReplaceAll(form.Text(s.name), "\r\n", "\n")
		if text == strings.TrimSpace(before.Get(s.name)) {
			continue
		}
		var value any
		if text != "" {
			value = s.read(text)
		}
		put(patch, s.name, value)
	}
	if types := chosenTypes(form); !slices.Equal(types, distinct(before["eventTypes"])) {
		patch["eventTypes"] = types
	}
	if method := form.Text("auth.type"); method != keepAuth && method != "" {
		patch["auth"] = readAuth(form, api.AuthType(method))
	}
	if form.Text("headers") != "" || form.Has("removeHeaders") {
		headers, err := readHeaders(form.Text("headers"))
		if err != nil {
			return nil, err
		}
		patch["headers"] = headers
	}
	return encode(patch), nil
}

func put(into object, name string, value any) {
	outer, inner, nested := strings.Cut(name, ".")
	if !nested {
		into[name] = value
		return
	}
	part, exists := into[outer].(object)
	if !exists {
		part = object{}
	}
	part[inner], into[outer] = value, part
}

func encode(o object) []byte {
	body, err := json.Marshal(o)
	if err != nil {
		panic(err) // It is made of strings, and of numbers that were checked.
	}
	return body
}

func chosenTypes(form view.Form) []string {
	return distinct(slices.Concat(form.Values["eventTypes"], words(form.Text("otherTypes"))))
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// readAuth passes over the fields of the other methods, which the page hides and a browser still sends.
func readAuth(form view.Form, method api.AuthType) object {
	auth := texts(form, "auth.", append([]string{"type"}, webhooks.AuthFields(method)...)...)
	keepSpaces(auth, method, form.Get("auth.secret"))
	if _, given := auth["reuseToken"]; given {
		auth["reuseToken"] = true
	}
	return auth
}

// keepSpaces undoes the trimming of an hmac secret, every byte of which is part of the key.
func keepSpaces(fields object, method api.AuthType, typed string) {
	if method == api.AuthTypeHmac && fields["secret"] != nil {
		fields["secret"] = typed
	}
}

// texts returns those of the fields that are not blank, without the prefix of their names.
func texts(form view.Form, prefix string, names ...string) object {
	found := object{}
	for _, name := range names {
		if text := form.Text(prefix + name); text != "" {
			found[name] = text
		}
	}
	return found
}

func readHeaders(text string) (map[string]string, error) {
	headers := map[string]string{}
	for i, line := range lines(text) {
		name, value, found := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		if !found {
			return nil, problem.Invalid("headers", "header %d must be a name, a colon and a value", i+1)
		}
		if _, repeated := headers[name]; repeated {
			return nil, problem.Invalid("headers", "%.100q is given twice", name)
		}
		headers[name] = strings.TrimSpace(value)
	}
	return headers, nil
}

func asText(text string) any  { return text }
func asLines(text string) any { return lines(text) }
func asTrue(string) any       { return true }

// asWaits takes a stray comma for a blank field, so that it does not turn retries off.
func asWaits(text string) any {
	switch waits := words(text); {
	case strings.EqualFold(text, noWaits):
		return []string{}
	case len(waits) == 0:
		return nil
	default:
		return waits
	}
}

// asNumber leaves what is no number as text, for the decoder to refuse by name.
func asNumber(text string) any {
	if n, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) {
		return n
	}
	return text
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func lines(text string) (found []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			found = append(found, line)
		}
	}
	return found
}

func optional[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func tick(on bool) string {
	if on {
		return ticked
	}
	return ""
}

func retryOf(w api.Webhook) api.RetryPolicy { return api.Value(w.Retry, api.RetryPolicy{}) }

func neverRetries(w api.Webhook) bool {
	waits := retryOf(w).Waits
	return waits != nil && len(*waits) == 0
}

func waitsOf(w api.Webhook) string {
	if neverRetries(w) {
		return noWaits
	}
	var waits []string
	for _, wait := range api.Value(retryOf(w).Waits, nil) {
		waits = append(waits, wait.String())
	}
	return strings.Join(waits, ", ")
}
