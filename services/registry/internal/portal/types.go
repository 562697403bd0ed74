package portal

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
)

const (
	allTypes = "*"
	// describedTypes bounds the reading of the catalogue's entries, whose schemas may be large.
	describedTypes = 256
)

// typeNames returns the event types to offer: the catalogue, or without one, those that the caller has met.
func (a *App) typeNames(ctx context.Context, caller access.Caller) ([]string, error) {
	names, err := a.Catalogue.Names(ctx)
	if err != nil || len(names) > 0 {
		return names, err
	}
	return a.Activity.EventTypes(ctx, caller)
}

// knownTypes is [App.typeNames] with descriptions.
func (a *App) knownTypes(ctx context.Context, caller access.Caller) ([]view.Option, error) {
	names, err := a.typeNames(ctx, caller)
	if err != nil {
		return nil, err
	}
	entries, err := a.Catalogue.List(ctx, api.ListEventTypesParams{Limit: new(describedTypes)})
	descriptions := map[string]string{}
	for _, t := range entries.Data {
		descriptions[t.Name] = optional(t.Description)
	}
	options := make([]view.Option, len(names))
	for i, name := range names {
		options[i] = view.Option{Value: name, Label: name, Hint: descriptions[name]}
	}
	return options, err
}

// examplesFor returns the types whose example a webhook can be sent.
func (a *App) examplesFor(ctx context.Context, w api.Webhook) (options []view.Option, err error) {
	if !w.TestMode {
		return nil, nil
	}
	entries, err := a.Catalogue.List(ctx, api.ListEventTypesParams{Limit: new(describedTypes)})
	for _, t := range entries.Data {
		if t.Example != nil {
			options = append(options, view.Option{Value: t.Name, Label: t.Name})
		}
	}
	return options, err
}

// typeGroup is the types that start with the same segment.
type typeGroup struct {
	// wildcard covers them all. A type of one segment is alone in its group, and has none.
	wildcard string
	types    []view.Option
}

// groupTypes arranges the known types, and those chosen that are not among them.
func groupTypes(known []view.Option, chosen []string) (groups []typeGroup) {
	options := slices.Clone(known)
	for _, name := range chosen {
		options = append(options, view.Option{Value: name, Label: name})
	}
	slices.SortStableFunc(options, func(a, b view.Option) int { return cmp.Compare(a.Value, b.Value) })
	for _, o := range slices.CompactFunc(options, func(a, b view.Option) bool { return a.Value == b.Value }) {
		if o.Value == allTypes {
			continue
		}
		wildcard := ""
		if first, _, nested := strings.Cut(o.Value, "."); nested {
			wildcard = first + ".*"
		}
		if wildcard == "" || len(groups) == 0 || groups[len(groups)-1].wildcard != wildcard {
			groups = append(groups, typeGroup{wildcard: wildcard})
		}
		if last := &groups[len(groups)-1]; o.Value != wildcard {
			last.types = append(last.types, o)
		}
	}
	return groups
}
