package registry

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/seal"
)

// The values of [Config.TenantAccess].
const (
	ReadWrite = "read-write"
	ReadOnly  = "read-only"
)

// Defaults of the limits that an operator can change.
const (
	DefaultMaxWebhooks    = 1000
	DefaultTenantRate     = 100
	DefaultRetention      = 30 * 24 * time.Hour
	DefaultAuditRetention = 365 * 24 * time.Hour
)

// Config is the registry's settings. The first group is required.
type Config struct {
	Log     *slog.Logger
	Monitor *health.Monitor
	Bus     bus.Config
	// Listener serves the API. Run closes it.
	Listener    net.Listener
	DatabaseURL string
	AdminKey    string
	Keyring     *seal.Keyring

	// Replica is this process's name for its leases.
	Replica string
	// Egress should be the dispatchers', so that a URL which they would refuse is refused at once.
	Egress egress.Policy
	// Profiles and AuthTypes are what a webhook may choose; by default, all. The first profile is the default.
	Profiles  []string
	AuthTypes []string
	// TenantAccess is what tenant keys may do: [ReadWrite], the default, or [ReadOnly].
	TenantAccess string
	// AutoCreateTenants makes the first use of a tenant create it.
	AutoCreateTenants bool
	// StrictEventTypes lets a webhook list only what the catalogue has.
	StrictEventTypes bool
	// MaxWebhooks is for each tenant and mode.
	MaxWebhooks int
	// TenantRate is how many requests a second one replica takes from one tenant key.
	TenantRate float64
	// Retention and AuditRetention are how long history and the audit log are kept.
	Retention, AuditRetention time.Duration
	// NoticeTenant, if set, gets each notice as a live event.
	NoticeTenant string
	// Pages is for the portal and the console.
	Pages Pages
}

// AuthTypes lists all values of [Config.AuthTypes].
func AuthTypes() []string {
	return []string{string(api.AuthTypeStandardWebhooks), string(api.AuthTypeHmac), string(api.AuthTypeOauth2), string(api.AuthTypeMtls)}
}

func (c *Config) setDefaults() {
	if len(c.Profiles) == 0 {
		c.Profiles = profile.Names()
	}
	if len(c.AuthTypes) == 0 {
		c.AuthTypes = AuthTypes()
	}
	c.TenantAccess = cmp.Or(c.TenantAccess, ReadWrite)
	c.MaxWebhooks = cmp.Or(c.MaxWebhooks, DefaultMaxWebhooks)
	c.TenantRate = cmp.Or(c.TenantRate, DefaultTenantRate)
	c.Retention = cmp.Or(c.Retention, DefaultRetention)
	c.AuditRetention = cmp.Or(c.AuditRetention, DefaultAuditRetention)
}

func (c *Config) validate() error {
	switch {
	case c.AdminKey == "":
		return errors.New("the admin key is not set")
	case c.MaxWebhooks < 0:
		return errors.New("the limit on webhooks must be positive")
	case !(c.TenantRate > 0 && c.TenantRate <= 1e9):
		return errors.New("the rate of a tenant key must be positive, and at most a billion")
	case c.Retention < time.Second:
		return errors.New("the retention must be at least a second")
	case c.AuditRetention < time.Second:
		return errors.New("the retention of the audit log must be at least a second")
	}
	if c.NoticeTenant != "" {
		if err := event.CheckTenant("the notice tenant", c.NoticeTenant); err != nil {
			return err
		}
	}
	return cmp.Or(
		c.validateStorage(),
		checkChoices("profile", profile.Names(), c.Profiles...),
		checkChoices("auth type", AuthTypes(), c.AuthTypes...),
		checkChoices("tenant access", []string{ReadWrite, ReadOnly}, c.TenantAccess),
	)
}

func (c *Config) validateStorage() error {
	switch {
	case c.Keyring == nil:
		return errors.New("the encryption keys are not set")
	case c.DatabaseURL == "":
		return errors.New("the database URL is not set")
	}
	return nil
}

func checkChoices(setting string, known []string, chosen ...string) error {
	for _, choice := range chosen {
		if !slices.Contains(known, choice) {
			return fmt.Errorf("the %s %q is not one of: %s", setting, choice, strings.Join(known, ", "))
		}
	}
	return nil
}
