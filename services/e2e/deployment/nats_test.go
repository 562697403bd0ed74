package deployment_test

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/pkg/sdk"
	"github.com/hookline-dev/hookline/pkg/sdk/producer"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// newShipped returns a system, not yet started, whose broker runs deploy/nats/nats.conf itself.
func newShipped(t *testing.T, cfg harness.Config) *systest.System {
	t.Helper()
	s := systest.New(t, cfg)
	broker := s.Brokers[0]
	broker.Command = []string{
		s.NATSServer, "--config", filepath.Join(root, "deploy/nats/nats.conf"),
		"--addr", "127.0.0.1", "--port", port(t, broker.URL), "--http_port", port(t, broker.OpsURL),
	}
	broker.Env = []string{fmt.Sprintf("NATS_STORE_DIR=%q", broker.StoreDir)}
	givePasswords(s)
	return s
}

func port(t *testing.T, address string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	return parsed.Port()
}

// mutualTLS returns a broker's configuration that demands client certificates, and one such certificate.
func mutualTLS(t *testing.T, ca *catest.CA) (config string, client *catest.Certificate) {
	t.Helper()
	caFile, _ := ca.Files(t)
	certificateFile, keyFile := ca.Issue(catest.Options{}).Files(t)
	return fmt.Sprintf("\ntls {cert_file: %q, key_file: %q, ca_file: %q, verify: true}\n", certificateFile, keyFile, caFile),
		ca.Issue(catest.Options{})
}

// quickly lets retries and the trimming of events happen within a test.
func quickly(cfg harness.Config) harness.Config {
	cfg.RetrySpeedup, cfg.Env = 100, append(cfg.Env, "HOOKLINE_DUPLICATE_WINDOW=1s")
	return cfg
}

func TestShippedPermissionsAllowAllWork(t *testing.T) {
	t.Parallel()
	s := newShipped(t, quickly(harness.Config{}))
	require.NoError(t, s.StartAll(t.Context()))
	settings, err := s.Brokers[0].Ops(t.Context(), "/jsz")
	require.NoError(t, err)
	assert.Contains(t, settings, `"sync_always": true`)
	exercise(t, s)
}

func TestShippedPermissionsOnAClusterWithTLSAndADomain(t *testing.T) {
	t.Parallel()
	ca := catest.New()
	tlsConfig, client := mutualTLS(t, ca)
	caFile, _ := ca.Files(t)
	certificateFile, keyFile := client.Files(t)
	s := systest.New(t, quickly(harness.Config{
		Brokers: 3, BrokerDomain: "hub", BrokerConfig: read(t, root, "deploy/nats/accounts.conf") + tlsConfig,
		Env: []string{"HOOKLINE_NATS_CA_FILE=" + caFile, "HOOKLINE_NATS_CERT_FILE=" + certificateFile, "HOOKLINE_NATS_KEY_FILE=" + keyFile},
	}))
	givePasswords(s)
	require.NoError(t, s.StartAll(t.Context()))
	exercise(t, s, nats.RootCAs(caFile), nats.ClientCert(certificateFile, keyFile))
}

// exercise does all that makes a service use the broker, and fails if that refused anything.
func exercise(t *testing.T, s *systest.System, options ...nats.Option) {
	t.Helper()
	t.Cleanup(func() {
		for _, p := range s.Processes() {
			assert.NotContains(t, p.Log(), "Violation", p.Name)
			assert.NotContains(t, p.Log(), passwordSuffix, p.Name)
		}
	})
	publisher, operator := s.NATS(append(options, as("producer"))...), s.NATS(append(options, as("operator"))...)
	acme := s.Tenant("acme")
	deliverOne(t, acme, s.Receiver())

	// Probes.
	receiver := s.Receiver()
	webhook := acme.Webhook(receiver.URL, harness.JSON{"checkUrl": true, "retry": harness.JSON{"waits": []string{"1s", "2m"}}})
	require.True(t, systest.Call[api.Attempt](acme, http.MethodPost, "/v1/webhooks/"+webhook.ID+"/test", nil).Succeeded)

	// A producer's single message and atomic batch, which are parked, and read back by the next dispatcher.
	setPaused(acme, webhook, true)
	publisher.Send("hookline.events.acme.live.a.b", `{"data":{}}`)
	ids, err := producer.New(publisher.Conn()).PublishAll(t.Context(),
		slices.Repeat([]sdk.Event{{Tenant: "acme", Mode: sdk.Live, Type: "a.b", Data: []byte("{}")}}, 2*bus.MinAtomic))
	require.NoError(t, err)
	awaitStream(t, operator, bus.Parked, func(state jetstream.StreamState) bool { return state.Msgs > 0 })
	for _, p := range s.Services() {
		require.NoError(t, p.Stop())
		s.Up(p)
	}
	setPaused(acme, webhook, false)
	receiver.AwaitIDs(ids...)
	awaitDeliveries(acme, webhook, "succeeded", len(ids)+1)

	// A repeated publish, retries, a dead letter, its notice and its replay.
	receiver.Answer(harness.Statuses(500, 500, 500, 200))
	once := acme.WithHeader("Idempotency-Key", "once")
	first := once.Publish("a.b", "{}")
	require.Equal(t, first, once.Publish("a.b", "{}"))
	dead := awaitDeliveries(acme, webhook, "dead", 1)[0]
	assert.Contains(t, readOne(t, operator, bus.DeadLetters, bus.DeadLettersPrefix+">"), dead.EventID)
	assert.Contains(t, readOne(t, operator, bus.Notices, bus.NoticesPrefix+"delivery.dead"), dead.EventID)
	acme.Must(http.MethodPost, "/v1/deliveries/"+dead.ID+"/replay", nil)
	awaitDeliveries(acme, webhook, "succeeded", len(ids)+2)

	// A message that cannot be read until its tenant exists.
	publisher.Send("hookline.events.late.live.a.b", `{"data":{}}`)
	systest.AwaitGet(s.API(), "/v1/dead-letters?kind=unreadable", func(list api.DeadLetterList) bool { return len(list.Data) == 1 })
	lateReceiver := s.Receiver()
	s.Tenant("late").Webhook(lateReceiver.URL)
	s.API().Must(http.MethodPost, "/v1/dead-letters/replay", harness.JSON{"kind": "unreadable"})
	lateReceiver.Await(1)

	// Erasure, and the trimming of finished work.
	for _, tenant := range []string{"acme", "late"} {
		s.API().Must(http.MethodDelete, "/v1/tenants/"+tenant, nil)
	}
	for _, stream := range []bus.Stream{bus.Events, bus.Deliveries, bus.Waiting, bus.Parked} {
		awaitStream(t, operator, stream, func(state jetstream.StreamState) bool { return state.Msgs == 0 })
	}
	awaitStream(t, operator, bus.DeadLetters, func(state jetstream.StreamState) bool { return state.Msgs < 2 })
	systest.AwaitGet(s.API(), "/v1/status", func(status api.SystemStatus) bool { return status.Healthy })
}

func awaitStream(t *testing.T, operator systest.NATS, name bus.Stream, wanted func(jetstream.StreamState) bool) {
	t.Helper()
	systest.Await(t, func() error {
		stream, err := operator.Stream(t.Context(), string(name))
		if err == nil && !wanted(stream.CachedInfo().State) {
			return fmt.Errorf("%s is still %+v", name, stream.CachedInfo().State)
		}
		return err
	})
}

// readOne takes a message through a durable consumer.
func readOne(t *testing.T, operator systest.NATS, stream bus.Stream, subject string) string {
	t.Helper()
	consumer, err := operator.CreateConsumer(t.Context(), string(stream), jetstream.ConsumerConfig{Durable: "pager", FilterSubject: subject})
	require.NoError(t, err)
	// In a cluster, our server may hear of a new consumer's subjects only after its creation is answered.
	var msg jetstream.Msg
	systest.Await(t, func() (err error) {
		msg, err = consumer.Next(jetstream.FetchMaxWait(time.Second))
		return err
	})
	systest.Await(t, func() error { return msg.DoubleAck(t.Context()) })
	return string(msg.Data())
}

func TestCredentialsFile(t *testing.T) {
	t.Parallel()
	newKey := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		pair, err := create()
		require.NoError(t, err)
		public, err := pair.PublicKey()
		require.NoError(t, err)
		return pair, public
	}
	sign := func(claims jwt.Claims, issuer nkeys.KeyPair) string {
		token, err := claims.Encode(issuer)
		require.NoError(t, err)
		return token
	}
	operator, operatorID := newKey(nkeys.CreateOperator)
	_, systemID := newKey(nkeys.CreateAccount)
	account, accountID := newKey(nkeys.CreateAccount)
	user, userID := newKey(nkeys.CreateUser)

	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.DiskStorage = jwt.NoLimit
	seed, err := user.Seed()
	require.NoError(t, err)
	credentials, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	require.NoError(t, err)
	// As an editor on Windows saves it.
	file := write(t, filepath.Join(t.TempDir(), "user.creds"), strings.ReplaceAll(string(credentials), "\n", "\r\n"))

	s := systest.Start(t, harness.Config{
		Env: []string{"HOOKLINE_NATS_CREDENTIALS_FILE=" + file},
		BrokerConfig: fmt.Sprintf("operator: %q\nsystem_account: %q\nresolver: MEMORY\nresolver_preload {%[2]q: %q, %q: %q}\n",
			sign(jwt.NewOperatorClaims(operatorID), operator), systemID, sign(jwt.NewAccountClaims(systemID), operator),
			accountID, sign(claims, operator)),
	})
	deliverOne(t, s.Tenant("acme"), s.Receiver())
	_, err = s.ConnectNATS()
	require.ErrorIs(t, err, nats.ErrAuthorization)
}

func TestNATSPasswordIsNeverShown(t *testing.T) {
	t.Parallel()
	s := newShipped(t, harness.Config{})
	s.Up(s.Brokers[0].Process)
	address := strings.TrimPrefix(s.NATSURL(), "nats://")
	for cause, server := range map[string]string{
		"authorization violation": "nats://fanout:wrong" + passwordSuffix + "@" + address,
		"not connected":           "nats://fanout:" + password("fanout") + "@" + s.Ports.Reserve().String(),
		"percent-encode":          "nats://fanout:%zz/" + passwordSuffix + "@" + address,
	} {
		p := s.Add(harness.Fanout)
		p.Env = append(p.Env, "HOOKLINE_NATS_URL="+server, "HOOKLINE_LOG_LEVEL=debug")
		require.NoError(t, p.Start())
		var shown string
		systest.Await(t, func() error {
			if shown = fmt.Sprint(p.Ready(t.Context()), p.Log()); !strings.Contains(strings.ToLower(shown), cause) {
				return fmt.Errorf("%q is not in: %s", cause, shown)
			}
			return nil
		})
		assert.NotContains(t, shown, passwordSuffix)
	}
}
