package webhooks

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/rule"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

const (
	// Every fan-out holds its tenants' event types and scopes in memory.
	maxListEntries = 256
	maxListBytes   = 16 << 10

	second       = api.Duration(time.Second)
	day          = api.Duration(24 * time.Hour)
	maxTimeout   = 30 * second
	maxWaits     = 100
	maxTotalWait = 7 * day
	maxPeriod    = 30 * day

	defaultConcurrency = 64
	maxConcurrency     = 1024
	minPerSecond       = 0.001
	maxPerSecond       = 100_000
)

// draft is a valid webhook that is not stored yet.
type draft struct {
	query.Webhook
	profile     *profile.Profile
	credentials *wire.Credentials
	// generated is a secret that the caller has yet to learn.
	generated string
}

// open returns a webhook as a draft to change.
func (s *Service) open(w query.Webhook) (d *draft, err error) {
	d = &draft{Webhook: w, credentials: &wire.Credentials{}}
	d.UpdatedAt = time.Now()
	var known bool
	if d.profile, known = profile.Lookup(w.Profile); !known {
		return nil, fmt.Errorf("webhook %s has the unknown profile %q", w.ID, w.Profile)
	}
	if w.SealedCredentials != nil {
		d.credentials, err = s.Keyring.OpenCredentials(w.ID.String(), w.SealedCredentials)
	}
	return d, err
}

// revise returns what a patch makes of a webhook.
func (s *Service) revise(caller access.Caller, w query.Webhook, p Patch) (*draft, error) {
	if api.Value(p.Profile, w.Profile) != w.Profile {
		return nil, problem.Invalid("profile", "is fixed at creation")
	}
	if err := s.checkSettings(p.WebhookSettings); err != nil {
		return nil, err
	}
	d, err := s.open(w)
	if err != nil {
		return nil, err
	}
	d.merge(p)
	switch {
	case d.URL == "":
		return nil, problem.Invalid("url", "is required")
	case len(d.EventTypes) == 0:
		return nil, problem.Invalid("eventTypes", `needs at least one type, or "*" for all`)
	case d.profile.RequiresName && strings.TrimSpace(d.Name) == "":
		return nil, problem.Invalid("name", "is required by the %s profile", d.Profile)
	}
	if err := s.reviseCredentials(caller, d, w.URL, p); err != nil {
		return nil, err
	}
	return d, s.seal(d)
}

func (d *draft) merge(p Patch) {
	merge(&d.URL, p.URL, p.resets("url"), "")
	merge(&d.Name, p.Name, p.resets("name"), "")
	merge(&d.Enabled, p.Enabled, p.resets("enabled"), true)
	merge(&d.EventTypes, p.EventTypes, p.resets("eventTypes"), nil)
	merge(&d.Scopes, p.Scopes, p.resets("scopes"), []string{})
	merge(&d.Filter, p.Filter, p.resets("filter"), "")
	merge(&d.Timeout, (*time.Duration)(p.Timeout), p.resets("timeout"), d.profile.Timeout)
	merge(&d.MaxPerSecond, p.MaxPerSecond, p.resets("maxPerSecond"), 0)
	merge(&d.CheckURL, p.CheckURL, p.resets("checkUrl"), false)
	merge(&d.Paused, p.Paused, p.resets("paused"), false)
	merge(&d.Ordered, p.Ordered, p.resets("ordered"), false)
	merge(&d.DisableOnGone, p.DisableOnGone, p.resets("disableOnGone"), false)
	merge(&d.DisableAfter, (*time.Duration)(p.DisableAfter), p.resets("disableAfter"), 0)
	if p.has("maxConcurrency") {
		d.MaxConcurrency = int32(api.Value(p.MaxConcurrency, defaultConcurrency))
	}
	retry := api.Value(p.Retry, api.RetryPolicy{})
	merge(&d.HonorRetryAfter, retry.HonorRetryAfter, p.resets("retry") || p.resets("retry.honorRetryAfter"), false)
	if retry.Waits != nil || p.resets("retry") || p.resets("retry.waits") {
		d.RetryWaits = convert[time.Duration](api.Value(retry.Waits, nil))
	}
}

func (d *draft) show() api.Webhook {
	shown := show(d.Webhook)
	shown.Secret = api.Optional(d.generated)
	return shown
}

// checkEventTypes may ask the database, and so comes before any transaction.
func (s *Service) checkEventTypes(ctx context.Context, given *[]string) error {
	patterns := api.Value(given, nil)
	if err := checkList("eventTypes", patterns, rule.CheckPattern); err != nil {
		return err
	}
	return s.Catalogue.CheckPatterns(ctx, "eventTypes", patterns)
}

// checkSettings judges each other given value by itself.
func (s *Service) checkSettings(w api.WebhookSettings) error {
	if w.URL != nil {
		if err := s.Policy.Egress.CheckURL("url", *w.URL); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkList("scopes", api.Value(w.Scopes, nil), checkScope),
		checkFilter(api.Value(w.Filter, "")),
		database.CheckText("name", api.Value(w.Name, ""), database.MaxNameBytes),
		checkRange("timeout", w.Timeout, second, maxTimeout),
		checkWaits(api.Value(w.Retry, api.RetryPolicy{}).Waits),
		checkRange("maxConcurrency", w.MaxConcurrency, 1, maxConcurrency),
		checkRange("maxPerSecond", w.MaxPerSecond, minPerSecond, maxPerSecond),
		checkRange("disableAfter", w.DisableAfter, second, maxPeriod),
	)
}

func checkRange[T cmp.Ordered](field string, value *T, least, most T) error {
	if value != nil && (cmp.Less(*value, least) || *value > most) {
		return problem.Invalid(field, "must be from %v to %v", least, most)
	}
	return nil
}

func checkList(field string, list []string, check func(field, entry string) error) error {
	size := 0
	for i, entry := range list {
		if size += len(entry); i == maxListEntries || size > maxListBytes {
			return problem.OverLimit(field, "may have at most %d entries, of %d KiB in all", maxListEntries, maxListBytes>>10)
		}
		if err := check(field+"."+strconv.Itoa(i), entry); err != nil {
			return err
		}
	}
	return nil
}

func checkScope(field, scope string) error {
	if scope == "" {
		return problem.Invalid(field, "must not be empty")
	}
	return database.CheckText(field, scope, database.MaxNameBytes)
}

func checkFilter(filter string) error {
	if err := database.CheckText("filter", filter, rule.MaxFilterBytes); err != nil || filter == "" {
		return err
	}
	return rule.CheckFilter("filter", filter)
}

func checkWaits(waits *[]api.Duration) error {
	const field = "retry.waits"
	switch {
	case waits == nil:
		return nil
	case len(*waits) > maxWaits:
		return problem.OverLimit(field, "may have at most %d waits", maxWaits)
	}
	var total api.Duration
	for i, wait := range *waits {
		if err := checkRange(field+"."+strconv.Itoa(i), &wait, second, day); err != nil {
			return err
		}
		total += wait
	}
	if total > maxTotalWait {
		return problem.OverLimit(field, "may add up to at most %d days", maxTotalWait/day)
	}
	return nil
}
