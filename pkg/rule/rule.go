// Package rule decides whether a webhook wants an event. Fan-out uses it to deliver, and the
// registry to explain afterwards why an event was not delivered.
package rule

import (
	"slices"
	"strings"

	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// Verdict is [Match], or the reason to skip an event, as the API names it.
type Verdict string

// The verdicts.
const (
	Match      Verdict = ""
	Off        Verdict = "off"
	OtherType  Verdict = "type"
	OtherScope Verdict = "scope"
	Filtered   Verdict = "filter"
)

// screen applies all of a rule but its filter.
func screen(r *Rule, e *wire.Event) Verdict {
	switch {
	case !r.GetEnabled():
		return Off
	case !r.Lists(e.GetType()):
		return OtherType
	case len(r.GetScopes()) > 0 && !slices.ContainsFunc(e.GetScopes(), func(s string) bool { return slices.Contains(r.GetScopes(), s) }):
		return OtherScope
	default:
		return Match
	}
}

// Lists reports whether any of the rule's patterns includes a type.
func (r *Rule) Lists(eventType string) bool {
	return slices.ContainsFunc(r.GetEventTypes(), func(pattern string) bool { return Covers(pattern, eventType) })
}

// Covers reports whether a pattern, such as "membership.created", "membership.*" or "*", includes a type.
func Covers(pattern, eventType string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	switch {
	case !wild:
		return pattern == eventType
	case prefix == "":
		return !strings.HasPrefix(eventType, event.ReservedPrefix)
	default:
		return strings.HasPrefix(eventType, prefix)
	}
}

// CheckPattern refuses what cannot be a pattern. Its error names field.
func CheckPattern(field, pattern string) error {
	if pattern == "*" {
		return nil
	}
	return event.CheckType(field, strings.TrimSuffix(pattern, ".*"))
}
