package deployment_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func TestBrokerDemandsPasswords(t *testing.T) {
	t.Parallel()
	s := newShipped(t, harness.Config{})
	broker := s.Brokers[0]
	for name := range passwords() {
		check := command(s.NATSServer, "--config", "deploy/nats/nats.conf", "-t")
		check.Env = slices.DeleteFunc(slices.Clone(broker.Env), func(variable string) bool { return strings.HasPrefix(variable, name) })
		_, err := try(check)
		require.ErrorContains(t, err, name)
	}

	s.Up(broker.Process)
	for _, credentials := range []nats.Option{nats.UserInfo("", ""), nats.UserInfo("producer", ""), nats.UserInfo("registry", password("producer"))} {
		_, err := s.ConnectNATS(credentials)
		require.ErrorIs(t, err, nats.ErrAuthorization)
	}
}

func TestEachUserHasOnlyItsOwnSubjects(t *testing.T) {
	t.Parallel()
	s := newShipped(t, harness.Config{})
	s.Up(s.Brokers[0].Process)
	// check fails unless exactly the allowed users may do something.
	check := func(what, allowed string, do func(*nats.Conn) error) {
		for _, user := range []string{"producer", "registry", "fanout", "dispatcher", "operator"} {
			conn := s.NATS(as(user), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})).Conn()
			require.NoError(t, do(conn))
			require.NoError(t, conn.Flush())
			if strings.Contains(allowed, user) {
				assert.NoError(t, conn.LastError(), "%s: %s", user, what)
			} else {
				assert.ErrorIs(t, conn.LastError(), nats.ErrPermissionViolation, "%s: %s", user, what)
			}
			conn.Close()
		}
	}

	for subject, allowed := range map[string]string{
		bus.EventsPrefix + "acme.live.a":                 "producer",
		bus.IntakeSubject(0):                             "registry",
		bus.WebhooksPrefix + "id":                        "registry",
		bus.ProbeSubject:                                 "registry",
		bus.NoticesPrefix + "delivery.dead":              "registry",
		bus.WebhookRuleSubject(0, "acme", "id"):          "registry fanout",
		bus.MatchedSubject(0):                            "fanout",
		bus.DueSubject(0):                                "registry dispatcher",
		bus.OutcomesSubject:                              "dispatcher",
		bus.WaitingPrefix + "1m":                         "dispatcher",
		bus.ParkedSubject(0, "id"):                       "dispatcher",
		"hookline.state." + string(bus.FanoutKey(0)):     "fanout",
		"hookline.state." + string(bus.DispatcherKey(0)): "dispatcher",
		"hookline.state." + string(bus.HistoryKey):       "registry",

		"$JS.API.STREAM.MSG.GET.HOOKLINE_EVENTS":      "registry fanout",
		"$JS.API.CONSUMER.CREATE.HOOKLINE_EVENTS.c":   "fanout",
		"$JS.API.STREAM.MSG.GET.HOOKLINE_WEBHOOKS":    "registry dispatcher",
		"$JS.API.CONSUMER.CREATE.HOOKLINE_WEBHOOKS.c": "dispatcher",
		"$JS.API.CONSUMER.CREATE.HOOKLINE_NOTICES.c":  "operator",
		"$JS.API.STREAM.PURGE.HOOKLINE_EVENTS":        "fanout",
		"$JS.API.STREAM.PURGE.HOOKLINE_DELIVERIES":    "dispatcher",
		"$JS.API.STREAM.UPDATE.HOOKLINE_EVENTS":       "registry fanout",
		"$JS.ACK.HOOKLINE_WAITING.tier_1m.1.1.1.1.0":  "dispatcher",
		"$JS.API.STREAM.PURGE.HOOKLINE_WAITING":       "",
		"$JS.API.STREAM.MSG.DELETE.HOOKLINE_EVENTS":   "",
		"$JS.API.STREAM.DELETE.HOOKLINE_EVENTS":       "",
		"$JS.API.STREAM.SNAPSHOT.HOOKLINE_EVENTS":     "",
		"$JS.API.DIRECT.GET.HOOKLINE_EVENTS":          "",
	} {
		check("publish to "+subject, allowed, func(conn *nats.Conn) error { return conn.Publish(subject, nil) })
	}

	for subject, allowed := range map[string]string{
		">":                                  "",
		bus.EventsPrefix + ">":               "",
		bus.WebhooksPrefix + ">":             "",
		bus.ProbeSubject:                     "dispatcher",
		bus.DeadLettersPrefix + ">":          "operator",
		bus.InboxPrefix("registry") + ".>":   "registry",
		bus.InboxPrefix("fanout") + ".>":     "fanout",
		bus.InboxPrefix("dispatcher") + ".>": "dispatcher",
	} {
		check("subscribe to "+subject, allowed, func(conn *nats.Conn) error {
			_, err := conn.SubscribeSync(subject)
			return err
		})
	}
}

// Permissions see neither headers nor reply subjects, so these messages go to a subject that is allowed.
func TestProducerCannotReachPastItsSubject(t *testing.T) {
	t.Parallel()
	s := newShipped(t, harness.Config{Env: []string{"HOOKLINE_PARTITIONS=1"}})
	require.NoError(t, s.StartAll(t.Context()))
	publisher, operator := s.NATS(as("producer")), s.NATS(as("operator"))
	const subject, body = bus.EventsPrefix + "acme.live.a.b", `{"data":{}}`
	acme := s.Tenant("acme")
	// With fan-out stopped, nothing moves on or is trimmed, so any new message in a stream is the producer's doing.
	require.NoError(t, s.Fanouts[0].Stop())
	publisher.Send(subject, body)
	before := lastSequences(t, operator)

	for _, header := range []nats.Header{
		{jetstream.MsgRollup: {jetstream.MsgRollupAll}},
		{jetstream.MsgRollup: {jetstream.MsgRollupSubject}},
		{"Nats-Schedule": {"@at 2020-01-01T00:00:00Z"}, "Nats-Schedule-Target": {bus.IntakeSubject(0)}},
	} {
		_, err := publisher.PublishMsg(t.Context(), &nats.Msg{Subject: subject, Data: []byte(body), Header: header})
		require.ErrorAs(t, err, new(*jetstream.APIError), "%v", header)
	}
	for _, target := range []string{
		bus.IntakeSubject(0), bus.TenantRuleSubject(0, "acme"), bus.WebhooksPrefix + "id", bus.MatchedSubject(0), bus.DueSubject(0),
		"$JS.API.STREAM.PURGE.HOOKLINE_EVENTS", "$JS.API.STREAM.DELETE.HOOKLINE_PARKED",
	} {
		require.NoError(t, publisher.Conn().PublishRequest(subject, target, []byte(body)))
		require.NoError(t, publisher.Conn().PublishMsg(&nats.Msg{Subject: subject, Data: []byte(body), Header: nats.Header{"Nats-Trace-Dest": {target}}}))
	}
	// What the registry would write to delete the tenant.
	change := bus.NewMessage(subject, &wire.Intake{Changes: []*wire.Change{{Tenant: "acme", Version: 1 << 40, Deleted: true}}})
	before[bus.Events] = publisher.Send(subject, string(change.Data)).Sequence
	assert.Equal(t, before, lastSequences(t, operator), "only the events stream is written to")
	events, err := operator.Stream(t.Context(), string(bus.Events))
	require.NoError(t, err)
	info, err := events.Info(t.Context(), jetstream.WithSubjectFilter(bus.IntakeSubject(0)))
	require.NoError(t, err)
	assert.Equal(t, info.State.LastSeq, info.State.Msgs, "nothing was purged or rolled up")
	assert.Equal(t, uint64(1), info.State.Subjects[bus.IntakeSubject(0)], "the registry's one change, which made the tenant")

	s.Up(s.Fanouts[0])
	deliverOne(t, acme, s.Receiver())
	letters := systest.AwaitGet(s.API(), "/v1/dead-letters", func(list api.DeadLetterList) bool { return len(list.Data) > 0 })
	assert.Equal(t, subject, api.Value(letters.Data[0].Subject, ""), "the forged change")
}

func lastSequences(t *testing.T, operator systest.NATS) map[bus.Stream]uint64 {
	t.Helper()
	sequences := map[bus.Stream]uint64{}
	for _, name := range []bus.Stream{bus.Events, bus.Rules, bus.Webhooks, bus.Deliveries, bus.Waiting, bus.Parked} {
		stream, err := operator.Stream(t.Context(), string(name))
		require.NoError(t, err)
		sequences[name] = stream.CachedInfo().State.LastSeq
	}
	return sequences
}
