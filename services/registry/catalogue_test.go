package registry_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry"
)

const (
	paidPath    = "/v1/event-types/invoice.paid"
	paidSchema  = `{"required": ["id"], "properties": {"id": {"$ref": "#/$defs/id"}}, "$defs": {"id": {"type": "integer"}}}`
	paidExample = `{"note": "R&D <b> \u0000", "id": 9007199254740993}`
	paidType    = `{"description":"An invoice was paid.","enforced":true,"schema":` + paidSchema + `,"example":` + paidExample + `}`
)

func paid(data string) string { return `"type":"invoice.paid","testMode":false,"data":` + data }

func TestAnEventTypeFromCreationToDeletion(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t)
	created := read[api.EventType](admin.do("PUT", paidPath, "\uFEFF"+paidType+"\r\n").is(201))
	assert.Contains(t, string(*created.Example), "9007199254740993")
	assert.Equal(t, created, read[api.EventType](acme.get(paidPath).is(200)))
	admin.post("/v1/event-types", `{"name":"invoice.paid"}`).refuses(409, "already_exists", "name")
	for range 2 {
		admin.with("Idempotency-Key", "k").post("/v1/event-types", `{"name":"Invoice.sent"}`).is(201)
	}
	listed := listAll[api.EventType](acme, "/v1/event-types?limit=1")
	require.Len(t, listed, 2)
	assert.Equal(t, []string{"Invoice.sent", "invoice.paid"}, []string{listed[0].Name, listed[1].Name})

	patched := read[api.EventType](admin.do("PATCH", paidPath, `{"description":null,"schema":{"type":"object"}}`).is(200))
	assert.Nil(t, patched.Description)
	assert.JSONEq(t, `{"type":"object"}`, string(*patched.Schema))
	assert.Equal(t, []any{true, created.Example, created.CreatedAt}, []any{patched.Enforced, patched.Example, patched.CreatedAt})
	assert.Nil(t, read[api.EventType](admin.do("PUT", paidPath, "").is(200)).Schema)

	admin.delete(paidPath).is(204)
	for _, r := range []response{acme.get(paidPath), admin.delete(paidPath), admin.do("PATCH", paidPath, "{}")} {
		r.refuses(404, "not_found", "")
	}
	assert.Equal(t, "event_type.deleted", read[api.AuditList](admin.get("/v1/audit-log").is(200)).Data[0].Action)
}

func TestAnEventTypeThatCannotBeIsRefusedByField(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t)
	for body, field := range map[string]string{
		`{}`:                                                    "name",
		`{"name":"a.*"}`:                                        "name",
		`{"name":"hookline.test"}`:                              "name",
		`{"name":"a\u0000"}`:                                    "name",
		`{"name":"a","description":"\u0000"}`:                   "description",
		`{"name":"a","enforced":true}`:                          "schema",
		`{"name":"a","schema":{"type":"text"}}`:                 "schema",
		`{"name":"a","schema":{"$ref":"b"}}`:                    "schema",
		`{"name":"a","example":[]}`:                             "example",
		`{"name":"a","example":{},"schema":` + paidSchema + `}`: "example",
	} {
		admin.post("/v1/event-types", body).refuses(422, "invalid_field", field)
	}
	admin.do("PUT", paidPath, `{"name":"other"}`).refuses(422, "invalid_field", "name")
	admin.do("PUT", paidPath, `{"example":{"a":"`+strings.Repeat("x", 64<<10)+`"}}`).refuses(422, "limit_exceeded", "example")
	assert.Zero(t, s.count("event_types"))

	s.exec(`INSERT INTO event_types (name, version, description, enforced) SELECT 't' || n, n, '', false FROM generate_series(1, 2000) n`)
	admin.do("PUT", paidPath, "").refuses(422, "limit_exceeded", "")
	admin.do("PUT", "/v1/event-types/t1", "").is(200)
}

func TestAnEnforcedTypeRefusesWhatBreaksItsSchemaOnEveryReplica(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t)
	const events = "/v1/tenants/acme/events"
	other := s.start().ready()
	admin.do("PUT", paidPath, paidType).is(201)
	assert.Contains(t, admin.post(events, "{"+paid(`{"id":"7"}`)+"}").refuses(422, "schema_violation", "data"), "'/id'")
	admin.post(events, anEvent).is(202)
	results := read[api.BatchResults](admin.post("/v1/event-batches",
		`{"events":[{"tenant":"acme",`+paid(`{}`)+`},{"tenant":"acme",`+paid(`{"id":7}`)+`}]}`).is(207)).Results
	assert.Equal(t, "schema_violation", results[0].Error.Code)
	assert.NotNil(t, results[1].ID)
	require.Eventually(t, func() bool { return other.post(events, "{"+paid(`{}`)+"}").status == 422 }, patience, tick)

	admin.do("PATCH", paidPath, `{"description":"A new version with the same schema."}`).is(200)
	admin.post(events, "{"+paid(`{}`)+"}").is(422)
	admin.do("PATCH", paidPath, `{"enforced":false}`).is(200)
	admin.post(events, "{"+paid(`{}`)+"}").is(202)
}

func TestEveryPartitionGetsASchemaAndSoDoesAnEmptyBroker(t *testing.T) {
	t.Parallel()
	s, admin, _ := open(t)
	admin.do("PUT", paidPath, paidType).is(201)
	for partition := range s.bus().Partitions() {
		var intake wire.Intake
		s.last(bus.Events, bus.IntakeSubject(partition), &intake)
		assert.Equal(t, []byte(paidSchema), intake.GetChanges()[0].GetEventType().GetEnforcedSchema())
	}
	s.broker.Stop()
	s.broker.Wipe()
	s.broker.Start()
	s.reconnect()
	require.Eventually(t, func() bool {
		revision, err := s.bus().Load(t.Context(), bus.FilledKey, &wire.Installation{})
		return err == nil && revision > 0
	}, patience, tick)
	for partition := range s.bus().Partitions() {
		var stored wire.StoredRule
		s.last(bus.Rules, bus.TypeRuleSubject(partition, "invoice.paid"), &stored)
		assert.Equal(t, []byte(paidSchema), stored.GetChange().GetEventType().GetEnforcedSchema())
	}
}

func TestAStrictPlatformOffersTheNearestType(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t, func(c *registry.Config) { c.StrictEventTypes = true })
	create := func(types string) response {
		return acme.post("/v1/webhooks", `{"url":"https://receiver.test/","eventTypes":[`+types+`]}`)
	}
	assert.Contains(t, create(`"a"`).refuses(422, "unknown_event_type", "eventTypes.0"), "empty")
	for _, name := range []string{"invoice.paid", "invoice.line.added", "membership.created"} {
		admin.do("PUT", "/v1/event-types/"+name, "").is(201)
	}
	for misspelt, nearest := range map[string]string{
		"invoice.payed": "invoice.paid", "MEMBERSHIP.CREATED": "membership.created", "memberships.*": "membership.*", "invoice": "invoice.*",
	} {
		assert.Contains(t, create(`"*",`+quote(misspelt)).refuses(422, "unknown_event_type", "eventTypes.1"), "did you mean "+quote(nearest))
	}
	id := read[api.Webhook](create(`"*","invoice.paid","invoice.line.*","hookline.webhook.failing"`).is(201)).ID
	acme.do("PATCH", "/v1/webhooks/"+id, `{"eventTypes":["invoice.payed"]}`).refuses(422, "unknown_event_type", "eventTypes.0")
	admin.delete(paidPath).is(204)
	acme.update(id, `{"paused":true}`)
}

func TestOnlyAWebhookInTestModeGetsAnExample(t *testing.T) {
	t.Parallel()
	s, admin, live := open(t)
	admin.do("PUT", paidPath, paidType).is(201)
	admin.do("PUT", "/v1/event-types/bare", "").is(201)
	probes := make(chan *wire.Probe, 4)
	s.answerProbes(func(p *wire.Probe) *wire.Attempt {
		probes <- p
		return &wire.Attempt{Number: 1, StatusCode: 200}
	})
	live.post("/v1/webhooks/"+live.create("").ID+"/test", `{"eventType":"invoice.paid"}`).refuses(422, "invalid_field", "eventType")

	acme := admin.tenantKey("acme", "test")
	path := "/v1/webhooks/" + acme.create("").ID + "/test"
	acme.post(path, `{"eventType":"bare"}`).refuses(422, "invalid_field", "eventType")
	assert.Contains(t, acme.post(path, `{"eventType":"invoice.payed"}`).refuses(422, "unknown_event_type", "eventType"), "invoice.paid")
	acme.post(path, `{"eventType":"invoice.paid"}`).is(200)
	sent := (<-probes).GetEvent()
	assert.Equal(t, []any{"invoice.paid", true, paidExample}, []any{sent.GetType(), sent.GetTestMode(), string(sent.GetData())})
}

func TestTheAsyncAPIDocumentDescribesWhatIsSent(t *testing.T) {
	t.Parallel()
	_, admin, acme := open(t)
	admin.do("PUT", paidPath, paidType).is(201)
	acme.get("/v1/asyncapi?profile=other").refuses(422, "invalid_field", "profile")
	decode := func(text []byte) any {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		require.NoError(t, err)
		return value
	}
	for query, member := range map[string]string{"": "data", "?profile=enterprise": "Data"} {
		r := acme.get("/v1/asyncapi" + query).is(200)
		compiler := jsonschema.NewCompiler()
		require.NoError(t, compiler.AddResource("test:///asyncapi", decode(r.body)))
		payload, err := compiler.Compile("test:///asyncapi#/components/messages/invoice.paid/payload")
		require.NoError(t, err)

		// The example is written by the code that writes deliveries.
		example := read[struct {
			Components struct {
				Messages map[string]struct {
					Examples []struct{ Payload json.RawMessage }
				}
			}
		}](r).Components.Messages["invoice.paid"].Examples[0].Payload
		require.NoError(t, payload.Validate(decode(example)))
		body := decode(example).(map[string]any)
		assert.Len(t, payload.Required, len(body))
		body[member] = map[string]any{"id": "7"}
		require.ErrorContains(t, payload.Validate(body), "want integer")
	}
}

func TestAFilterIsCheckedWhenItIsSaved(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	for _, filter := range []string{`data.total >`, `event.type`, " ", "'\x00' == ''"} {
		acme.post("/v1/webhooks", hook(`"filter":`+quote(filter))).refuses(422, "invalid_field", "filter")
	}
	const filter = `data.total > 100`
	w := acme.create(`"filter":` + quote(filter))
	assert.Equal(t, filter, *w.Filter)
	assert.Equal(t, w.Filter, acme.update(w.ID, `{"paused":true}`).Filter)
	assert.Equal(t, filter, s.lastChange("acme").GetRule().GetFilter())
	acme.do("PATCH", "/v1/webhooks/"+w.ID, `{"filter":"nonsense"}`).refuses(422, "invalid_field", "filter")
	assert.Nil(t, acme.update(w.ID, `{"filter":null}`).Filter)
	assert.Empty(t, s.lastChange("acme").GetRule().GetFilter())
}
