package event_test

import (
	"encoding/base64"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	awkward  = "{\"zz\":9007199254740993, \"a\":1.10,\r\n\"s\":\"R&D <b> \\u0000\\ud800\",\"a\":{ }}"
	ownID    = "7b0e1b52-8f0c-4b8e-9d55-0c6c5f1b2a3d"
	required = `"specversion":"1.0","id":"1","source":"/shop","type":"a.b","testmode":false`
)

var (
	structured = event.Header{"content-type": {"Application/CloudEvents+JSON; charset=utf-8"}}
	protobuf   = event.Header{"Content-Type": {"application/protobuf"}}
)

// binary returns the header of a valid CloudEvent, with more names and values in turn.
func binary(more ...string) event.Header {
	h := event.Header{"Ce-Specversion": {"1.0"}, "ce-id": {"1"}, "ce-source": {"/shop"}, "ce-type": {"a.b"}, "ce-testmode": {"false"}}
	for i := 0; i < len(more); i += 2 {
		h[more[i]] = []string{more[i+1]}
	}
	return h
}

func marshal(m *wire.NewEvent) string {
	body, err := proto.Marshal(m)
	if err != nil {
		panic(err)
	}
	return string(body)
}

type message struct {
	header event.Header
	body   string
}

func TestEveryFormGivesTheSameEvent(t *testing.T) {
	t.Parallel()
	want := &wire.Event{
		Id: ownID, Tenant: "acme", Type: "a.b", Data: []byte(awkward), Scopes: []string{"eu", "us"}, OrderingKey: "42",
		CreatedAt: timestamppb.New(time.Date(2026, 11, 3, 10, 15, 42, 0, time.UTC)), User: &wire.User{Name: new("Zoë 100%")},
	}
	const attributes = `"time":"2026-11-03T12:15:42+02:00","eventid":"` + ownID + `","scopes":"eu, us","username":"Zoë 100%",` +
		`"partitionkey":42,"useremail":null,"subject":"dropped","datacontenttype":"application/json",` + required
	for name, m := range map[string]message{
		"JSON": {nil, `{"type":"a.b","testMode":false,"id":"` + ownID + `","scopes":["eu","us"],"orderingKey":"42",` +
			`"createdAt":"2026-11-03T10:15:42Z","user":{"name":"Zoë 100%"},"data":` + awkward + `}`},
		"structured":               {structured, "\uFEFF{" + attributes + `,"data":` + awkward + "}\r\n"},
		"structured, with no type": {nil, `{"data":` + awkward + `,` + attributes + `}`},
		"structured, in base64":    {structured, `{` + attributes + `,"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(awkward)) + `"}`},
		"binary": {binary("ce-time", "2026-11-03T10:15:42Z", "CE-EVENTID", ownID, "ce-scopes", `"eu,us"`, "ce-username", "Zo%C3%AB%20100%25",
			"ce-partitionkey", "42", "Content-Type", "application/x-www-form-urlencoded"), "\uFEFF" + awkward + "\r\n"},
		"protobuf": {protobuf, marshal(&wire.NewEvent{
			Type: "a.b", TestMode: new(false), Data: []byte(awkward), Id: ownID, CreatedAt: want.GetCreatedAt(),
			Scopes: want.GetScopes(), User: &wire.NewEvent_User{Name: new("Zoë 100%")}, OrderingKey: "42",
		})},
	} {
		overHTTP, err := event.FromHTTP("acme", m.header, []byte(m.body))
		require.NoError(t, err, name)
		assert.True(t, proto.Equal(want, overHTTP), "%s: %v", name, overHTTP)

		kept := &wire.Unreadable{ContentType: m.header.Get("Content-Type"), Attributes: m.header.Attributes()}
		replayed, err := event.FromNATS(subject, event.HeaderOf(kept), []byte(m.body))
		require.NoError(t, err, name)
		assert.True(t, proto.Equal(want, replayed), "%s: %v", name, replayed)
	}
}

func TestSourceAndIDNameACloudEvent(t *testing.T) {
	t.Parallel()
	id := func(tenant string, header event.Header, body string) string {
		e, err := event.FromHTTP(tenant, header, []byte(body))
		require.NoError(t, err)
		return e.GetId()
	}
	first := id("acme", binary(), `{}`)
	assert.Equal(t, first, id("acme", structured, `{`+required+`,"data":{"other":1}}`))
	distinct := map[string]bool{first: true, id("globex", binary(), `{}`): true}
	for _, h := range []event.Header{
		binary("ce-id", "2"), binary("ce-testmode", "true"),
		binary("ce-source", "/a b", "ce-id", "c"), binary("ce-source", "/a", "ce-id", "b c"),
		binary("ce-id", ownID), binary("ce-id", ownID, "ce-source", "/other"),
	} {
		distinct[id("acme", h, `{}`)] = true
	}
	assert.Len(t, distinct, 8)
}

func TestACloudEventCarriesItsTrace(t *testing.T) {
	t.Parallel()
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for given, want := range map[string]string{parent: parent, "nonsense": ""} {
		e, err := event.FromNATS(subject, binary("ce-traceparent", given), []byte(`{}`))
		require.NoError(t, err)
		assert.Equal(t, want, e.GetTraceparent())
	}
}

func TestRefusalsOfOtherFormsNameTheCauseAndHoldOnReplay(t *testing.T) {
	t.Parallel()
	var many strings.Builder
	for i := range 200 {
		many.WriteString(`,"x` + strconv.Itoa(i) + `":null`)
	}
	noMode := binary()
	maps.DeleteFunc(noMode, func(name string, _ []string) bool { return name == "ce-testmode" })
	valid := marshal(&wire.NewEvent{Type: "a.b", TestMode: new(false), Data: []byte(`{}`)})
	for want, m := range map[string]message{
		"testmode: is required":          {noMode, `{}`},
		"testmode: must be true or":      {binary("ce-testmode", "1"), `{}`},
		"specversion: is required":       {event.Header{"ce-id": {"1"}}, `{}`},
		`specversion: must be "1.0"`:     {binary("Ce-Specversion", "0.3"), `{}`},
		"source: is required":            {binary("ce-source", ""), `{}`},
		"id is given twice":              {binary("Ce-Id", "2"), `{}`},
		"username is not valid UTF-8":    {binary("ce-username", "%E9"), `{}`},
		`time: "today" is not`:           {binary("ce-time", "today"), `{}`},
		"must be a UUIDv4":               {binary("ce-eventid", "1"), `{}`},
		"are reserved":                   {binary("ce-type", "hookline.test"), `{}`},
		"16 KiB":                         {binary("ce-a", strings.Repeat("x", 1<<20)), `{}`},
		"data: is required, and must be": {binary(), `<xml/>`},
		"data: is not valid JSON":        {binary(), `{},"scopes":["x"]`},
		"deeper than 128":                {binary(), nested(50_000)},
		"an event may be at most":        {binary(), `{"a":"` + strings.Repeat("x", event.MaxBytes) + `"}`},

		`not "orderingKey"`:         {structured, `{` + required + `,"orderingKey":"k","data":{}}`},
		"scopes: must be a string":  {structured, `{` + required + `,"scopes":["eu"],"data":{}}`},
		"beside data":               {structured, `{` + required + `,"data":{},"data_base64":"e30="}`},
		"data_base64: is not base6": {structured, `{` + required + `,"data_base64":"{}"}`},
		"at most 100 attributes":    {structured, `{` + required + many.String() + `}`},
		"must be a single one":      {event.Header{"Content-Type": {"application/cloudevents-batch+json"}}, `[]`},

		"not a hookline.v1.NewEvent": {protobuf, `{"data":{}}`},
		"test_mode: is required":     {protobuf, marshal(&wire.NewEvent{Type: "a.b", Data: []byte(`{}`)})},
		"has no field 99":            {protobuf, valid + string(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))},
		"created_at":                 {protobuf, marshal(&wire.NewEvent{CreatedAt: &timestamppb.Timestamp{Seconds: 1 << 40}})},
		"not valid UTF-8":            {protobuf, valid + marshal(&wire.NewEvent{Data: []byte("{\"\xff\":1}")})},
	} {
		kept := &wire.Unreadable{ContentType: m.header.Get("Content-Type"), Attributes: m.header.Attributes()}
		assert.Less(t, proto.Size(kept), 64<<10)
		for _, header := range []event.Header{m.header, event.HeaderOf(kept)} {
			_, err := event.FromHTTP("acme", header, []byte(m.body))
			require.NotNil(t, problem.From(err), want)
			assert.ErrorContains(t, err, want)
		}
	}
}

func FuzzOtherForms(f *testing.F) {
	f.Add("application/cloudevents+json", "", "", []byte(`{`+required+`,"data_base64":"e30="}`))
	f.Add("application/protobuf", "", "", []byte(marshal(&wire.NewEvent{Data: []byte(`{}`), User: &wire.NewEvent_User{}})))
	f.Add("", "username", `"%41"`, []byte(`{}`))
	f.Fuzz(func(t *testing.T, contentType, name, value string, body []byte) {
		header := event.Header{"Content-Type": {contentType}}
		if name != "" {
			maps.Copy(header, binary("ce-"+name, value))
		}
		e, err := event.FromNATS(subject, header, body)
		if err != nil {
			require.NotNil(t, problem.From(err))
			require.True(t, utf8.ValidString(err.Error()))
			return
		}
		_, err = proto.Marshal(e)
		require.NoError(t, err)
		plain, err := event.FromNATS(subject, nil, []byte(`{"data":`+string(e.GetData())+`}`))
		require.NoError(t, err)
		require.Equal(t, e.GetData(), plain.GetData())
	})
}
