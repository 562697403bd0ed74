package serve

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/services/dispatcher"
	"github.com/hookline-dev/hookline/services/fanout"
	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
	"github.com/hookline-dev/hookline/services/registry"
)

// settings is what the flags of one command fill in. Each group below is defined once, for all the commands that take it.
type settings struct {
	version string

	logLevel, logFormat string
	listen, opsListen   string
	profiling           bool

	// These go to more than one service.
	bus               bus.Config
	encryptionKeys    string
	allowNetworks     []string
	autoCreateTenants bool

	registry   registry.Config
	fanout     fanout.Config
	dispatcher dispatcher.Config
}

func (s *settings) logFlags(flags *pflag.FlagSet, level slog.Level, format string) {
	s.logLevel, s.logFormat = strings.ToLower(level.String()), format
	setting.Choice(flags, &s.logLevel, "log-level", "the least severe level that is logged", "debug", "info", "warn", "error")
	setting.Choice(flags, &s.logFormat, "log-format", "the form of the log, which goes to standard error", "json", "text")
}

func (s *settings) opsFlags(flags *pflag.FlagSet, address string) {
	flags.StringVar(&s.opsListen, "ops-listen", address, "`address` of /healthz, /readyz and /metrics, which need no key")
	flags.BoolVar(&s.profiling, "pprof", false, "serve /debug/pprof/ on --ops-listen")
}

func (s *settings) connectionFlags(flags *pflag.FlagSet) {
	setting.Secret(flags, &s.bus.URL, "nats-url", nats.DefaultURL, "NATS servers, separated by commas, with a user and password if need be")
	flags.StringVar(&s.bus.CredentialsFile, "nats-credentials-file", "", "`file` with a NATS user's JWT and seed")
	flags.StringVar(&s.bus.CAFile, "nats-ca-file", "", "PEM `file` of the roots that NATS's certificate must lead to")
	flags.StringVar(&s.bus.CertFile, "nats-cert-file", "", "PEM `file` of a client certificate for NATS")
	flags.StringVar(&s.bus.KeyFile, "nats-key-file", "", "PEM `file` of that certificate's key")
}

func (s *settings) natsFlags(flags *pflag.FlagSet) {
	s.connectionFlags(flags)
	flags.StringVar(&s.bus.Domain, "nats-domain", "", "JetStream domain")
	flags.IntVar(&s.bus.Replicas, "stream-replicas", 0, "copies of each stream; 3 on a NATS cluster"+keptOr(1))
}

func (s *settings) streamFlags(flags *pflag.FlagSet) {
	flags.IntVar(&s.bus.Partitions, "partitions", 0,
		"partitions of the tenants, fixed at installation; at most this many fan-outs and dispatchers get work"+keptOr(bus.DefaultPartitions))
	setting.Size(flags, &s.bus.EventsMaxBytes, "events-max-bytes",
		"room for events that await fan-out, past which publishing is refused"+keptOr(setting.FormatSize(bus.DefaultEventsMaxBytes)))
	setting.Duration(flags, &s.bus.DuplicateWindow, "duplicate-window",
		"how long a repeated id or key is one event"+keptOr(setting.FormatDuration(bus.DefaultDuplicateWindow)))
}

// keptOr describes the default of a setting that the broker stores.
func keptOr(first any) string { return fmt.Sprintf(" (default: as it is, at first %v)", first) }

func (s *settings) keyringFlag(flags *pflag.FlagSet) {
	setting.Secret(flags, &s.encryptionKeys, "encryption-keys", "",
		"keys for webhooks' secrets, each the base64 of 32 bytes, separated by commas; the first seals, and all open")
}

func (s *settings) egressFlag(flags *pflag.FlagSet) {
	setting.List(flags, &s.allowNetworks, "allow-networks", "CIDRs that webhooks may reach although they are not public")
}

func (s *settings) tenantsFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&s.autoCreateTenants, "auto-create-tenants", false, "create a tenant at its first use; set it on registry and fan-out alike")
}

func (s *settings) databaseFlag(flags *pflag.FlagSet, url *string) {
	setting.Secret(flags, url, "database-url", "", "PostgreSQL connection string; for the relay, of the producer's database")
}

func (s *settings) registryFlags(flags *pflag.FlagSet, address string) {
	c := &s.registry
	flags.StringVar(&s.listen, "listen", address, "`address` of the API")
	setting.Secret(flags, &c.AdminKey, "admin-key", "", "the key that may do everything")
	setting.List(flags, &c.Profiles, "profiles",
		"profiles that tenants may choose, of which the first is the default (default "+strings.Join(profile.Names(), ",")+")")
	setting.List(flags, &c.AuthTypes, "auth-types",
		"authentication that tenants may choose (default "+strings.Join(registry.AuthTypes(), ",")+")")
	c.TenantAccess = registry.ReadWrite
	setting.Choice(flags, &c.TenantAccess, "tenant-access", "what tenants' own keys may do", registry.ReadWrite, registry.ReadOnly)
	flags.BoolVar(&c.StrictEventTypes, "strict-event-types", false, "refuse a webhook's event type that is not in the catalogue")
	flags.IntVar(&c.MaxWebhooks, "max-webhooks", registry.DefaultMaxWebhooks, "most webhooks of one tenant and mode")
	flags.Float64Var(&c.TenantRate, "tenant-rate", registry.DefaultTenantRate, "most requests a second of one tenant key, at each registry")
	c.Retention, c.AuditRetention = registry.DefaultRetention, registry.DefaultAuditRetention
	setting.Duration(flags, &c.Retention, "retention", "how long history is kept; what a pending delivery needs stays longer")
	setting.Duration(flags, &c.AuditRetention, "audit-retention", "how long the audit log is kept")
	flags.StringVar(&c.NoticeTenant, "notice-tenant", "", "tenant that gets notices of failing webhooks and dead deliveries as live events")
	flags.StringVar(&c.Pages.PublicURL, "public-url", "", "`origin` of portal links (default: where the request for the link was sent)")
	flags.StringVar(&c.Pages.Name, "portal-name", "", "the platform's name, as the portal shows it")
	flags.StringVar(&c.Pages.LogoFile, "portal-logo-file", "", "SVG, PNG, JPEG or WebP `file` of the platform's logo")
	flags.StringVar(&c.Pages.Color, "portal-color", "", "the platform's `colour`, such as #0f766e")
	setting.List(flags, &c.Pages.FrameOrigins, "portal-frame-origins", "origins that may embed the portal, such as https://app.example.com")
	flags.StringVar(&c.Pages.TraceURL, "trace-url", "", "`URL` that the console links traces to, with {traceId} in it")
}

func (s *settings) fanoutFlags(flags *pflag.FlagSet) {
	s.fanout.BacklogMaxBytes = fanout.DefaultBacklogMaxBytes
	setting.Size(flags, &s.fanout.BacklogMaxBytes, "backlog-max-bytes", "room for unfinished deliveries, past which fan-out pauses")
}

func (s *settings) dispatcherFlags(flags *pflag.FlagSet) {
	c := &s.dispatcher
	flags.StringVar(&c.ExtraCAFile, "extra-ca-file", "", "PEM `file` of roots to trust in receivers, beside the system's")
	setting.Secret(flags, &c.ProxyURL, "egress-proxy", "", "URL of an HTTP proxy for all outbound requests")
	flags.StringVar(&c.CertificateFile, "platform-certificate-file", "",
		"PEM `file` of the client certificate for mtls webhooks without their own; read again when it changes")
	flags.StringVar(&c.KeyFile, "platform-key-file", "", "PEM `file` of that certificate's key")
	flags.StringVar(&c.PreviousCertificateFile, "previous-platform-certificate-file", "",
		"PEM `file` of the certificate to try when a receiver refuses the current one")
	flags.StringVar(&c.PreviousKeyFile, "previous-platform-key-file", "", "PEM `file` of that certificate's key")
	flags.StringVar(&c.UserAgent, "user-agent", "", "User-Agent of outbound requests (default: Hookline and its version)")
	flags.IntVar(&c.MaxSockets, "max-sockets", dispatcher.DefaultMaxSockets, "most requests in flight")
	flags.IntVar(&c.RetrySpeedup, "retry-speedup", 1, "divide every retry wait by this, to watch days go by in a minute")
}
