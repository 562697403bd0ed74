package registry_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/pgcluster/pgtest"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry"
)

const (
	adminKey = "the-admin-key"
	patience = 30 * time.Second
	tick     = 10 * time.Millisecond
)

// site is a database and a broker, for registries to run on. No dispatcher runs, so no URL is ever requested.
type site struct {
	t      *testing.T
	broker *bustest.Broker
	cfg    registry.Config
	db     *pgxpool.Pool
	bus    func() *bus.Bus
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, broker: bustest.NewBroker(t)}
	s.cfg = registry.Config{
		Log: bustest.Logger(t), Bus: s.broker.Config(), DatabaseURL: pgtest.URL(t),
		AdminKey: adminKey, Keyring: keyring(t, seal.GenerateKey()), TenantRate: 1e6,
	}
	var err error
	s.db, err = pgxpool.New(t.Context(), s.cfg.DatabaseURL)
	require.NoError(t, err)
	t.Cleanup(s.db.Close)
	s.reconnect()
	return s
}

// open starts a registry with the tenant "acme", and returns its admin and its key for live mode.
func open(t *testing.T, adjustments ...func(*registry.Config)) (s *site, admin, acme client) {
	t.Helper()
	s = newSite(t)
	for _, adjust := range adjustments {
		adjust(&s.cfg)
	}
	admin = s.start().ready()
	admin.post("/v1/tenants", `{"id":"acme"}`).is(201)
	return s, admin, admin.tenantKey("acme", "live")
}

func keyring(t *testing.T, keys string) *seal.Keyring {
	t.Helper()
	ring, err := seal.Parse(keys)
	require.NoError(t, err)
	return ring
}

func (s *site) reconnect() {
	s.bus = sync.OnceValue(func() *bus.Bus { return bustest.Connect(s.t, s.cfg.Bus) })
}

type replica struct {
	admin   client
	monitor *health.Monitor
	// stop returns when Run has.
	stop func()
}

func (s *site) start() replica {
	s.t.Helper()
	cfg := s.cfg
	var err error
	cfg.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	cfg.Monitor = health.NewMonitor(cfg.Log)
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.t.Context()))
	ended := make(chan error, 1)
	go func() { ended <- registry.Run(ctx, cfg) }()
	admin := newClient(s.t, cfg.Listener.Addr().String(), adminKey)
	stop := sync.OnceFunc(func() {
		admin.http.CloseIdleConnections()
		cancel()
		assert.NoError(s.t, <-ended)
	})
	s.t.Cleanup(stop)
	return replica{admin: admin, monitor: cfg.Monitor, stop: stop}
}

func (r replica) ready() client {
	r.admin.t.Helper()
	require.EventuallyWithT(r.admin.t, func(c *assert.CollectT) { assert.Empty(c, r.monitor.Problems()) }, patience, tick)
	return r.admin
}

func (r replica) awaitProblem(task string) {
	r.admin.t.Helper()
	require.EventuallyWithT(r.admin.t, func(c *assert.CollectT) { assert.Contains(c, r.monitor.Problems(), task) }, patience, tick)
}

func (s *site) exec(sql string, args ...any) {
	s.t.Helper()
	_, err := s.db.Exec(s.t.Context(), sql, args...)
	require.NoError(s.t, err)
}

func (s *site) count(from string, args ...any) (n int) {
	s.t.Helper()
	require.NoError(s.t, s.db.QueryRow(s.t.Context(), "SELECT count(*) FROM "+from, args...).Scan(&n))
	return n
}

// allowDatabase(false) ends the database's connections and refuses new ones.
func (s *site) allowDatabase(allow bool) {
	s.t.Helper()
	cfg := s.db.Config().ConnConfig
	name := cfg.Database
	cfg.Database = "postgres"
	conn, err := pgx.ConnectConfig(s.t.Context(), cfg)
	require.NoError(s.t, err)
	defer conn.Close(s.t.Context())
	_, err = conn.Exec(s.t.Context(), "ALTER DATABASE "+name+" ALLOW_CONNECTIONS "+map[bool]string{true: "true", false: "false"}[allow])
	require.NoError(s.t, err)
	if !allow {
		_, err = conn.Exec(s.t.Context(), "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = $1", name)
		require.NoError(s.t, err)
	}
	s.db.Reset()
}

// fillStorage leaves no room in the events stream, so that a change is stored but answered 503.
func (s *site) fillStorage() {
	s.t.Helper()
	s.bus() // Connecting sets the limit, so the last to connect must be the one that lowers it.
	cfg := s.broker.Config()
	cfg.EventsMaxBytes = 4 << 10
	b := bustest.Connect(s.t, cfg)
	var err error
	for err == nil {
		_, err = b.Publish(s.t.Context(), &nats.Msg{Subject: bus.IntakeSubject(0)})
	}
	require.ErrorIs(s.t, err, bus.ErrFull)
}

// published returns a webhook as a dispatcher would find it.
func (s *site) published(id string) *wire.Webhook {
	s.t.Helper()
	w := &wire.Webhook{}
	s.last(bus.Webhooks, bus.WebhooksPrefix+id, w)
	return w
}

func (s *site) last(stream bus.Stream, subject string, into proto.Message) {
	s.t.Helper()
	msg, err := s.bus().Last(s.t.Context(), stream, subject)
	require.NoError(s.t, err)
	require.NoError(s.t, msg.Decode(into))
}

func (s *site) credentials(id string) *wire.Credentials {
	s.t.Helper()
	credentials, err := s.cfg.Keyring.OpenCredentials(id, s.published(id).GetSealedCredentials())
	require.NoError(s.t, err)
	return credentials
}

func (s *site) messages(stream bus.Stream, filter string) (all []bus.Message) {
	s.t.Helper()
	for after := uint64(0); ; {
		msg, err := s.bus().Next(s.t.Context(), stream, filter, after)
		if errors.Is(err, bus.ErrNotFound) {
			return all
		}
		require.NoError(s.t, err)
		all, after = append(all, msg), msg.Sequence
	}
}

// intake returns all that fan-out would read in a tenant's partition. Like fan-out, it skips changes that come twice.
func (s *site) intake(tenant string) (changes []*wire.Change, events []*wire.Event) {
	s.t.Helper()
	seen := map[int64]bool{}
	for _, msg := range s.messages(bus.Events, bus.IntakeSubject(s.bus().Partition(tenant))) {
		var intake wire.Intake
		require.NoError(s.t, msg.Decode(&intake))
		events = append(events, intake.GetEvents()...)
		for _, change := range intake.GetChanges() {
			if change.GetTenant() == tenant && !seen[change.GetVersion()] {
				changes, seen[change.GetVersion()] = append(changes, change), true
			}
		}
	}
	return changes, events
}

func (s *site) lastChange(tenant string) *wire.Change {
	s.t.Helper()
	changes, _ := s.intake(tenant)
	require.NotEmpty(s.t, changes)
	return changes[len(changes)-1]
}

// answerProbes takes a dispatcher's place on the broker.
func (s *site) answerProbes(answer func(*wire.Probe) *wire.Attempt) {
	s.t.Helper()
	_, err := s.bus().Conn().Subscribe(bus.ProbeSubject, func(request *nats.Msg) {
		var probe wire.Probe
		assert.NoError(s.t, proto.Unmarshal(request.Data, &probe))
		assert.NoError(s.t, request.RespondMsg(bus.NewMessage(request.Reply, answer(&probe))))
	})
	require.NoError(s.t, err)
	require.NoError(s.t, s.bus().Conn().Flush())
}

// hook returns the body of the smallest webhook, with more fields if there are any.
func hook(fields string) string {
	if fields != "" {
		fields = "," + fields
	}
	return `{"url":"https://receiver.test/hooks","eventTypes":["a.b"]` + fields + `}`
}

func (c client) create(fields string) api.Webhook {
	c.t.Helper()
	return read[api.Webhook](c.post("/v1/webhooks", hook(fields)).is(201))
}

func (c client) update(id, patch string) api.Webhook {
	c.t.Helper()
	return read[api.Webhook](c.do("PATCH", "/v1/webhooks/"+id, patch).is(200))
}

func (c client) tenantKey(tenant, mode string) client {
	c.t.Helper()
	return c.holding(read[api.Key](c.post("/v1/tenants/"+tenant+"/keys", `{"mode":"`+mode+`"}`).is(201)))
}

func (c client) platformKey(role string) client {
	c.t.Helper()
	return c.holding(read[api.Key](c.post("/v1/keys", `{"role":"`+role+`"}`).is(201)))
}

// together runs n calls at once, and returns their responses.
func together(n int, call func(i int) response) []response {
	responses := make([]response, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { responses[i] = call(i) })
	}
	calls.Wait()
	return responses
}
