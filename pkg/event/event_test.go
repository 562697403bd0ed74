package event_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
)

const subject = "hookline.events.acme.live.a.b"

func nested(depth int) string {
	return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

func TestDataIsKeptByteForByte(t *testing.T) {
	t.Parallel()
	for _, data := range []string{
		`{"zz":9007199254740993,"a":1.10,"s":"R&D <b> \u001B"}`,
		"{ \"a\" :\r\n\t1e400 , \"a\": \"\\u0000\\ud800\" }",
		nested(event.MaxDepth),
	} {
		for _, body := range []string{`{"data":` + data + `}`, "\uFEFF{\r\n  \"data\": " + data + "\r\n}\r\n"} {
			e, err := event.FromNATS(subject, nil, []byte(body))
			require.NoError(t, err)
			assert.Equal(t, data, string(e.GetData()))
		}
	}
}

func TestOptionalFields(t *testing.T) {
	t.Parallel()
	e, err := event.FromHTTP("acme", nil, []byte(`{"type":"a.b","testMode":true,"data":{},"id":"7B0E1B52-8F0C-4B8E-9D55-0C6C5F1B2A3D",
		"createdAt":"2026-11-03T12:15:42.123+02:00","scopes":["eu"],"user":{"name":"Support"},"orderingKey":null}`))
	require.NoError(t, err)
	assert.Equal(t, "7b0e1b52-8f0c-4b8e-9d55-0c6c5f1b2a3d", e.GetId())
	assert.Equal(t, time.Date(2026, 11, 3, 10, 15, 42, 123e6, time.UTC), e.GetCreatedAt().AsTime())
	assert.Equal(t, []string{"eu"}, e.GetScopes())
	assert.True(t, e.GetTestMode())
	assert.Nil(t, e.GetUser().Email)
}

func TestRefusalsNameTheCause(t *testing.T) {
	t.Parallel()
	const head = `{"type":"a.b","testMode":false,`
	for body, want := range map[string]string{
		``:                          "it is empty",
		`[]`:                        "must be an object",
		head + `"data":{}`:          "not valid JSON",
		head + `"data":{}} {}`:      "more after",
		head + `"data":{"a":01}}`:   "not valid JSON",
		head + "\"data\":\"\xff\"}": "UTF-8",
		head + `"data":[]}`:         "data: is required, and must be a JSON object",
		head + `"Data":{}}`:         "Data: unknown field",
		head + `"type":"c"}`:        "type: is given twice",
		`{"type":"a.b","data":{}}`:  "testMode: is required",
		`{"testMode":"no"}`:         "testMode: must be true or false",

		`{"type":"a b","testMode":false,"data":{}}`:                   "type: must be dot-separated",
		`{"type":"hookline.test","testMode":false,"data":{}}`:         "reserved",
		head + `"data":{},"id":"42"}`:                                 "id: must be a UUIDv4",
		head + `"data":{},"id":"` + uuid.Nil.String() + `"}`:          "id: must be a UUIDv4",
		head + `"data":{},"createdAt":"yesterday"}`:                   `createdAt: "yesterday" is not an RFC 3339 time`,
		head + `"data":{},"scopes":["a",1]}`:                          "scopes.1: must be a string",
		head + `"data":{},"user":{"phone":""}}`:                       "user.phone: unknown field",
		head + `"data":` + nested(event.MaxDepth+1) + `}`:             "deeper than 128",
		head + `"data":` + nested(50_000) + `}`:                       "deeper than",
		head + `"data":{"a":"` + strings.Repeat("x", 512<<10) + `"}}`: "at most 512 KiB",
	} {
		_, err := event.FromHTTP("acme", nil, []byte(body))
		require.NotNil(t, problem.From(err), "%.80s", body)
		assert.ErrorContains(t, err, want, "%.80s", body)
	}
}

func TestABodyMustAgreeWithItsSubject(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ subject, body, want string }{
		{subject, `{"data":{},"testMode":true}`, "testMode: disagrees"},
		{subject, `{"data":{},"type":"a.c"}`, "type: disagrees"},
		{"hookline.events.acme.live", `{"data":{}}`, "subject: must be"},
		{"hookline.events.acme.prod.a", `{"data":{}}`, `"live" or "test"`},
		{"hookline.events.ac/me.live.a", `{"data":{}}`, "tenant: must be"},
	} {
		_, err := event.FromNATS(c.subject, nil, []byte(c.body))
		assert.ErrorContains(t, err, c.want)
	}
}

func TestDerivedIDsAreStableUUIDv4s(t *testing.T) {
	t.Parallel()
	id := event.KeyedID("acme", false, "k")
	assert.EqualValues(t, 4, uuid.MustParse(id).Version())
	assert.Equal(t, id, event.KeyedID("acme", false, "k"))
	assert.NotEqual(t, id, event.KeyedID("acme", true, "k"))
	assert.NotEqual(t, id, event.KeyedID("other", false, "k"))
}

func FuzzFromNATS(f *testing.F) {
	f.Add([]byte(`{"data":{"a":[1,{"b":"\u0000"}]},"user":{"email":"e"},"scopes":["s"],"createdAt":"2026-11-03T10:15:42Z"}`))
	f.Add([]byte(`{"\ud800":1}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		e, err := event.FromNATS(subject, nil, body)
		if err != nil {
			require.NotNil(t, problem.From(err))
			require.True(t, utf8.ValidString(err.Error()))
			return
		}
		require.True(t, json.Valid(e.GetData()) && bytes.Contains(body, e.GetData()))
		_, err = proto.Marshal(e)
		require.NoError(t, err)

		e.Id = event.DerivedID("")
		again, err := event.FromNATS(subject, nil, event.NATSBody(e))
		require.NoError(t, err)
		require.Equal(t, e.GetData(), again.GetData())
	})
}
