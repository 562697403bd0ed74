package view

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
)

// NonceField tells the first submission of a form from a repeat of it.
const NonceField = "nonce"

// TimeLayout is that of a datetime-local input. Its times are in UTC.
const TimeLayout = "2006-01-02T15:04"

// Form is what was typed, and what is wrong with it. Its fields have the names that the API gives them,
// so that the application's problems find their place.
type Form struct {
	url.Values

	Problem *problem.Error
}

// Text returns a field without the space around it, which pasting tends to add.
func (f Form) Text(name string) string { return strings.TrimSpace(f.Get(name)) }

// Optional returns a field, or nil if it is blank.
func (f Form) Optional(name string) *string { return api.Optional(f.Text(name)) }

// Holds reports whether a box with this value is ticked.
func (f Form) Holds(name, value string) bool { return slices.Contains(f.Values[name], value) }

// Period reads the datetime-local fields since and until. One that is blank is nil.
func (f Form) Period() (since, until *time.Time, err error) {
	if since, err = f.time("since"); err == nil {
		until, err = f.time("until")
	}
	return since, until, err
}

// Filled reports whether any of these fields is not blank.
func (f Form) Filled(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return f.Text(name) != "" })
}

func (f Form) time(name string) (*time.Time, error) {
	text := f.Text(name)
	if text == "" {
		return nil, nil
	}
	for _, layout := range []string{TimeLayout, TimeLayout + ":05", time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return &t, nil
		}
	}
	return nil, problem.Invalid(name, "must be a date and time such as 2026-11-03T10:15")
}

// Faults reports whether the problem is with one of these fields, or with a part of it.
func (f Form) Faults(names ...string) bool {
	return f.Problem != nil && slices.ContainsFunc(names, func(name string) bool {
		return f.Problem.Field == name || strings.HasPrefix(f.Problem.Field, name+".")
	})
}

// predicate matches a problem whose subject is its field, as in "url: is required".
var predicate = regexp.MustCompile(`^(is|must|may|needs|does) `)

// Field describes an input.
type Field struct {
	Name, Label, Hint, Placeholder string
	// Type is the input's; by default, text.
	Type string
	// Rows above zero make it a text area.
	Rows int
	// Code sets it in fixed width.
	Code, Optional bool
	// Suggestions are offered while typing.
	Suggestions []string
}

// Option is one of several values to choose from.
type Option struct{ Value, Label, Hint string }

// attributes tie an input to its label, hint and problem. The one at fault has the focus.
func (f Form) attributes(field Field) templ.Attributes {
	attributes := templ.Attributes{"id": field.Name, "name": field.Name}
	if field.Placeholder != "" {
		attributes["placeholder"] = field.Placeholder
	}
	if field.Hint != "" {
		attributes["aria-describedby"] = field.Name + "-hint"
	}
	if field.Suggestions != nil {
		attributes["list"] = field.Name + "-suggestions"
	}
	if f.Faults(field.Name) {
		attributes["aria-invalid"], attributes["aria-describedby"], attributes["autofocus"] = "true", field.Name+"-error", true
	}
	return attributes
}
