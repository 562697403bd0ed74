package catalogue

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/rule"
)

// CheckPatterns refuses, if the platform is strict, a webhook's event type that covers nothing in the catalogue.
func (s *Service) CheckPatterns(ctx context.Context, field string, patterns []string) error {
	if !s.strict || len(patterns) == 0 {
		return nil
	}
	names, err := s.Names(ctx)
	if err != nil {
		return err
	}
	known := patternsOf(names)
	for i, pattern := range patterns {
		if pattern == "*" || strings.HasPrefix(pattern, event.ReservedPrefix) {
			continue
		}
		if err := checkKnown(field+"."+strconv.Itoa(i), pattern, known); err != nil {
			return err
		}
	}
	return nil
}

// patternsOf returns, in order, the names and each wildcard that covers one of them.
func patternsOf(names []string) []string {
	patterns := slices.Clone(names)
	for _, name := range names {
		for i, c := range name {
			if c == '.' {
				patterns = append(patterns, name[:i]+".*")
			}
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// checkKnown refuses a name that is not among the sorted ones, and offers the nearest.
func checkKnown(field, name string, known []string) error {
	if _, found := slices.BinarySearch(known, name); found {
		return nil
	}
	if err := rule.CheckPattern(field, name); err != nil {
		return err
	}
	hint, least := "it is empty", -1
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); least < 0 || distance < least {
			hint, least = "did you mean "+strconv.Quote(candidate)+"?", distance
		}
	}
	return problem.New(http.StatusUnprocessableEntity, "unknown_event_type", "%q is not in the catalogue: %s", name, hint).At(field)
}
