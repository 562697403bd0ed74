package registry_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
)

func TestParallelRepeatsOnTwoReplicasGetOneAnswer(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	acme = acme.with("Idempotency-Key", "k")
	replicas := []client{acme, acme.via(s.start().ready())}
	responses := together(20, func(i int) response { return replicas[i%2].post("/v1/webhooks", hook("")) })
	replayed := 0
	for _, r := range responses {
		assert.Equal(t, string(responses[0].body), string(r.is(201).body))
		replayed += len(r.header.Values("Idempotent-Replayed"))
	}
	assert.Equal(t, 19, replayed)
	assert.Equal(t, 1, s.count("webhooks"))
}

func TestAnIdempotencyKeyBelongsToOneCallerAndRequest(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	admin.post("/v1/tenants", `{"id":"other"}`).is(201)
	gateway := admin.platformKey("gateway")
	callers := []client{acme, admin.tenantKey("acme", "live"), gateway.as("acme", "live"), gateway.as("acme", "test"), gateway.as("other", "live")}
	for _, c := range callers {
		c = c.with("Idempotency-Key", "k")
		assert.Equal(t, c.create(""), read[api.Webhook](c.post("/v1/webhooks", "\uFEFF"+hook("")+"\r\n").is(201)))
	}
	assert.Equal(t, len(callers), s.count("webhooks"))

	keyed := acme.with("Idempotency-Key", "k")
	keyed.post("/v1/webhooks", hook(`"name":"n"`)).refuses(422, "idempotency_key_reused", "Idempotency-Key")
	rotate := "/v1/webhooks/" + keyed.create("").ID + "/rotate"
	keyed.post(rotate, hook("")).refuses(422, "idempotency_key_reused", "Idempotency-Key")
	rotating := acme.with("Idempotency-Key", "r")
	first := rotating.post(rotate, "").is(200).body
	assert.Equal(t, first, rotating.post(rotate, "").body)
	acme.with("Idempotency-Key", strings.Repeat("k", 256)).post(rotate, "").refuses(422, "limit_exceeded", "Idempotency-Key")

	s.exec("UPDATE idempotency_records SET expires_at = now()")
	keyed.create(`"name":"n"`)
}

func TestARefusalIsRepeatedButAnOutageIsNot(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	acme = acme.with("Idempotency-Key", "k")
	acme.post("/v1/webhooks", hook(`"checkUrl":true`)).is(503)
	var probes atomic.Int32
	s.answerProbes(func(*wire.Probe) *wire.Attempt {
		probes.Add(1)
		return &wire.Attempt{ErrorKind: "status"}
	})
	for range 2 {
		acme.post("/v1/webhooks", hook(`"checkUrl":true`)).refuses(422, "url_check_failed", "url")
	}
	assert.EqualValues(t, 1, probes.Load())
}

func TestARequestThatLostItsClaimCreatesNothing(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	acme = acme.with("Idempotency-Key", "k")
	var probes atomic.Int32
	s.answerProbes(func(*wire.Probe) *wire.Attempt {
		if probes.Add(1) == 1 {
			// As if a repeat had taken over from a frozen replica, and crashed in turn.
			_, err := s.db.Exec(t.Context(), "UPDATE idempotency_records SET holder = gen_random_uuid(), expires_at = now() + '200ms'")
			assert.NoError(t, err)
		}
		return &wire.Attempt{}
	})
	acme.post("/v1/webhooks", hook(`"checkUrl":true`)).is(503)
	assert.Zero(t, s.count("webhooks"))
	acme.create(`"checkUrl":true`)
}

func TestARetryAfterA503CreatesNoSecondWebhook(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	acme = acme.with("Idempotency-Key", "k")
	s.broker.Stop()
	for range 2 {
		acme.post("/v1/webhooks", hook("")).refuses(503, "unavailable", "")
	}
	s.broker.Start()
	var r response
	require.Eventually(t, func() bool {
		r = acme.post("/v1/webhooks", hook(""))
		return r.status != 503
	}, patience, tick)
	w := read[api.Webhook](r.is(201))
	assert.Equal(t, *w.Secret, s.credentials(w.ID).GetStandardWebhooks().GetSecret())
	assert.Equal(t, 1, s.count("webhooks"))
}
