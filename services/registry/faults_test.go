package registry_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry"
)

const (
	databaseTask = "connect to PostgreSQL"
	brokerTask   = "connect to NATS"
)

func TestRegistriesStartTogetherOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, r := range []replica{s.start(), s.start(), s.start()} {
		r.ready().get("/v1/tenants").is(200)
	}
	assert.Equal(t, 1, s.count("goose_db_version WHERE version_id = 1"))
}

func TestTheRegistryWaitsForLateDependencies(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.broker.Stop()
	s.allowDatabase(false)
	r := s.start()
	r.awaitProblem(brokerTask)
	r.admin.get("/v1/tenants").refuses(503, "unavailable", "")
	s.broker.Start()
	r.awaitProblem(databaseTask)
	s.allowDatabase(true)
	r.ready().get("/v1/tenants").is(200)
}

func TestAKnownTenantPublishesWhileTheDatabaseIsDown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.start()
	admin := r.ready()
	admin.post("/v1/tenants", `{"id":"acme"}`).is(201)
	producer := admin.platformKey("producer")
	producer.post("/v1/tenants/acme/events", anEvent).is(202)

	s.allowDatabase(false)
	r.awaitProblem(databaseTask)
	for began := time.Now(); time.Since(began) < 1500*time.Millisecond; time.Sleep(100 * time.Millisecond) {
		admin.post("/v1/tenants/acme/events", anEvent).is(202)
	}
	// Another replica may have revoked the key by now.
	producer.post("/v1/tenants/acme/events", anEvent).refuses(503, "unavailable", "")
	admin.post("/v1/tenants/unseen/events", anEvent).refuses(503, "unavailable", "")
	admin.get("/v1/tenants").refuses(503, "unavailable", "")
	admin.post("/v1/tenants", `{"id":"new"}`).refuses(503, "unavailable", "")

	s.allowDatabase(true)
	r.ready()
	producer.post("/v1/tenants/acme/events", anEvent).is(202)
}

func TestAnotherReplicaPublishesWhatOneLeftInTheOutbox(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.start()
	r.ready().post("/v1/tenants", `{"id":"acme"}`).is(201)
	acme := r.admin.as("acme", "live")
	id := acme.create("").ID

	s.broker.Stop()
	r.awaitProblem(brokerTask)
	acme.do("PATCH", "/v1/webhooks/"+id, `{"paused":true}`).refuses(503, "unavailable", "")
	r.stop()
	require.Equal(t, 1, s.count("outbox"))
	s.broker.Start()
	s.start().ready()
	require.Eventually(t, func() bool { return s.count("outbox") == 0 }, patience, tick)
	assert.True(t, s.published(id).GetPaused())
	assert.Equal(t, s.published(id).GetVersion(), s.lastChange("acme").GetVersion())
}

func TestABrokerThatComesBackEmptyIsFilledAgain(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	kept, gone := acme.create(""), acme.create("").ID
	acme.delete("/v1/webhooks/" + gone).is(204)
	s.broker.Stop()
	s.broker.Wipe()
	s.broker.Start()

	require.Eventually(t, func() bool {
		revision, err := s.bus().Load(t.Context(), bus.FilledKey, &wire.Installation{})
		return err == nil && revision > 0
	}, patience, tick)
	assert.Equal(t, *kept.Secret, s.credentials(kept.ID).GetStandardWebhooks().GetSecret())
	assert.True(t, s.published(gone).GetDeleted())
	partition := s.bus().Partition("acme")
	for subject, deleted := range map[string]bool{
		bus.TenantRuleSubject(partition, "acme"):           false,
		bus.WebhookRuleSubject(partition, "acme", kept.ID): false,
		bus.WebhookRuleSubject(partition, "acme", gone):    true,
	} {
		var stored wire.StoredRule
		s.last(bus.Rules, subject, &stored)
		assert.Equal(t, deleted, stored.GetChange().GetDeleted(), subject)
		assert.Positive(t, stored.GetChange().GetVersion(), subject)
	}
	require.Eventually(t, func() bool { return admin.get("/v1/tenants").status == 200 }, patience, tick)
	assert.Equal(t, acme.create("").ID, s.lastChange("acme").GetRule().GetWebhookId())
}

func TestARotationShowsItsSecretWhileStorageIsFull(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	id := acme.create("").ID
	s.fillStorage()

	for range 2 {
		w := read[api.Webhook](acme.with("Idempotency-Key", "k").post("/v1/webhooks/"+id+"/rotate", "").is(200))
		assert.Equal(t, *w.Secret, s.credentials(id).GetStandardWebhooks().GetSecret())
		acme.with("Idempotency-Key", "other").post("/v1/webhooks", hook("")).refuses(503, "storage_full", "")
	}
}

func TestTheAuditLogIsKeptForAYear(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.start()
	admin := r.ready()
	for id, days := range map[string]int{"expired": 366, "kept": 364} {
		admin.post("/v1/tenants", `{"id":"`+id+`"}`).is(201)
		s.exec(`UPDATE audit_log SET at = at - make_interval(days => $2) WHERE target = $1`, id, days)
	}
	r.stop()
	s.start().ready()
	require.Eventually(t, func() bool { return s.count("audit_log WHERE target = 'expired'") == 0 }, patience, tick)
	assert.Equal(t, 1, s.count("audit_log WHERE target = 'kept'"))
}

func TestShutdownFinishesTheRequestsInFlight(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.start()
	r.ready().post("/v1/tenants", `{"id":"acme"}`).is(201)
	s.answerProbes(func(*wire.Probe) *wire.Attempt {
		go r.stop()
		assert.Eventually(t, func() bool {
			conn, err := net.Dial("tcp", r.admin.address)
			return err != nil || conn.Close() != nil
		}, patience, tick)
		return &wire.Attempt{}
	})
	w := read[api.Webhook](r.admin.as("acme", "live").post("/v1/webhooks", hook(`"checkUrl":true`)).is(201))
	assert.Equal(t, w.URL, s.published(w.ID).GetUrl())
}

func TestTheRegistryRefusesToStartWithBadSettings(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*registry.Config){
		"admin key":       func(c *registry.Config) { c.AdminKey = "" },
		"encryption keys": func(c *registry.Config) { c.Keyring = nil },
		"database URL":    func(c *registry.Config) { c.DatabaseURL = "" },
		`profile "gold"`:  func(c *registry.Config) { c.Profiles = []string{"gold"} },
		`type "none"`:     func(c *registry.Config) { c.AuthTypes = []string{"hmac", "none"} },
		`access "write"`:  func(c *registry.Config) { c.TenantAccess = "write" },
		"on webhooks":     func(c *registry.Config) { c.MaxWebhooks = -1 },
		"audit log":       func(c *registry.Config) { c.AuditRetention = -time.Hour },
		"rate":            func(c *registry.Config) { c.TenantRate = -1 },
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		cfg := registry.Config{Listener: listener, AdminKey: adminKey, Keyring: keyring(t, seal.GenerateKey()), DatabaseURL: "never read"}
		spoil(&cfg)
		assert.ErrorContains(t, registry.Run(t.Context(), cfg), want)
	}
}
