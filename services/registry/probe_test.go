package registry_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
)

func TestTheURLIsCheckedBeforeAnythingIsStored(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	acme.post("/v1/webhooks", hook(`"checkUrl":true`)).refuses(503, "unavailable", "")

	probes := make(chan *wire.Probe, 16)
	s.answerProbes(func(p *wire.Probe) *wire.Attempt {
		probes <- p
		if strings.HasSuffix(p.GetWebhook().GetUrl(), "/bad") {
			return &wire.Attempt{StatusCode: 405, ErrorKind: "status", Error: "HEAD must answer 2xx", Response: []byte("private")}
		}
		return &wire.Attempt{StatusCode: 204}
	})
	refused := acme.post("/v1/webhooks", `{"url":"https://receiver.test/bad","eventTypes":["*"],"checkUrl":true}`)
	assert.Contains(t, refused.refuses(422, "url_check_failed", "url"), "HEAD must answer 2xx")
	assert.NotContains(t, string(refused.body), "private")
	assert.Zero(t, s.count("webhooks"))
	assert.Nil(t, (<-probes).GetEvent())

	w := acme.create(`"profile":"enterprise","name":"n","auth":{"type":"hmac"}`)
	assert.Equal(t, w.ID, (<-probes).GetWebhook().GetId())
	acme.update(w.ID, `{"name":"renamed","url":`+quote(w.URL)+`}`)
	acme.post("/v1/webhooks/"+w.ID+"/rotate", "").is(200)
	acme.update(acme.create("").ID, `{"url":"https://receiver.test/bad"}`)
	assert.Empty(t, probes)

	acme.do("PATCH", "/v1/webhooks/"+w.ID, `{"url":"https://receiver.test/bad"}`).refuses(422, "url_check_failed", "url")
	assert.Equal(t, w.URL, s.published(w.ID).GetUrl())
	<-probes
	acme.update(w.ID, "{"+oauth("https://tokens.test", `,"clientSecret":"s"`)+"}")
	presented, err := s.cfg.Keyring.OpenCredentials(w.ID, (<-probes).GetWebhook().GetSealedCredentials())
	require.NoError(t, err)
	assert.Equal(t, "s", presented.GetOauth2().GetClientSecret())
	assert.Empty(t, probes)
}

func TestAWebhookCanBeChangedWhileItsURLIsChecked(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	id := admin.as("acme", "live").create(`"checkUrl":true,"skipUrlCheck":true`).ID
	s.answerProbes(func(*wire.Probe) *wire.Attempt {
		assert.Equal(t, 200, acme.do("PATCH", "/v1/webhooks/"+id, `{"paused":true}`).status)
		return &wire.Attempt{StatusCode: 200}
	})
	w := acme.update(id, `{"url":"https://receiver.test/new"}`)
	assert.Equal(t, []any{"https://receiver.test/new", true}, []any{w.URL, w.Paused})
}

func TestATestSendAnswersWithTheAttempt(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t)
	acme := admin.tenantKey("acme", "test")
	id := acme.create(`"enabled":false`).ID
	path := "/v1/webhooks/" + id + "/test"
	acme.post(path, "").refuses(503, "unavailable", "")

	s.answerProbes(func(p *wire.Probe) *wire.Attempt {
		e := p.GetEvent()
		assert.Equal(t, []any{id, "hookline.test", true, true}, []any{p.GetWebhook().GetId(), e.GetType(), e.GetTestMode(), json.Valid(e.GetData())})
		return &wire.Attempt{Number: 1, StatusCode: 500, ErrorKind: "status", Error: "it answered 500", Response: []byte("oops")}
	})
	attempt := read[api.Attempt](acme.post(path, "{}").is(200))
	assert.Equal(t, []any{false, new(500), new("oops")}, []any{attempt.Succeeded, attempt.StatusCode, attempt.Response})
	acme.post(path, `{"tpye":"a"}`).refuses(422, "unknown_field", "tpye")
}

func TestADispatchersRefusalIsNotTheReceiversFailure(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	s.answerProbes(func(p *wire.Probe) *wire.Attempt {
		if p.GetEvent() == nil {
			return &wire.Attempt{ErrorKind: wire.ProbeUnavailable, Error: "the cause"}
		}
		return &wire.Attempt{ErrorKind: wire.ProbeOverLimit}
	})
	acme.post("/v1/webhooks/"+acme.create("").ID+"/test", "").refuses(429, "rate_limited", "")
	assert.Equal(t, "the cause", acme.post("/v1/webhooks", hook(`"checkUrl":true`)).refuses(503, "unavailable", ""))
}
