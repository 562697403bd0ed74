// Package profile describes the contracts that a webhook can choose between. A profile is data
// for the one sending path: an envelope, a retry schedule and defaults.
package profile

import (
	"slices"
	"time"

	"github.com/hookline-dev/hookline/pkg/wire"
)

// The names of the profiles.
const (
	Standard   = "standard"
	Enterprise = "enterprise"
)

// Profile is shared by all its users, and must not be changed.
type Profile struct {
	Name string
	// AppendBody appends the body of a request. The event's data is copied byte for byte.
	AppendBody func(dst []byte, event *wire.Event, webhookID, webhookName string) []byte
	// BodySchema returns the JSON Schema of each member of that body, given that of the data.
	BodySchema func(eventType string, data any) map[string]any
	// Waits are the pauses between attempts, of which there is one more.
	Waits []time.Duration
	// Timeout applies to a webhook that sets none.
	Timeout time.Duration
	// RequiresName and RequiresAuth make these fields of a webhook mandatory.
	RequiresName, RequiresAuth bool
	// AlwaysChecksURL makes the URL check whether or not the webhook asks for it.
	AlwaysChecksURL bool
	// ShowsName is whether the body holds the webhook's name.
	ShowsName bool
}

var profiles = []*Profile{
	{
		Name:       Standard,
		AppendBody: appendStandard,
		BodySchema: standardSchema,
		Waits: []time.Duration{
			time.Minute, 5 * time.Minute, 30 * time.Minute,
			2 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour, 24 * time.Hour,
		},
		Timeout: 10 * time.Second,
	},
	{
		Name:            Enterprise,
		AppendBody:      appendEnterprise,
		BodySchema:      enterpriseSchema,
		Waits:           rounds(24, time.Hour, 5*time.Second, 5*time.Second, 5*time.Second),
		Timeout:         10 * time.Second,
		RequiresName:    true,
		RequiresAuth:    true,
		AlwaysChecksURL: true,
		ShowsName:       true,
	},
}

// rounds repeats the waits within a round n times, with a pause between the rounds.
func rounds(n int, between time.Duration, within ...time.Duration) []time.Duration {
	waits := slices.Repeat(append(within, between), n)
	return waits[:len(waits)-1]
}

// Lookup returns the profile of that name.
func Lookup(name string) (*Profile, bool) {
	for _, p := range profiles {
		if p.Name == name {
			return p, true
		}
	}
	return nil, false
}

// Names lists the profiles, the default first.
func Names() []string {
	names := make([]string, len(profiles))
	for i, p := range profiles {
		names[i] = p.Name
	}
	return names
}
