package sdk_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/sdk"
)

func ExampleEvent_Encode() {
	m, err := sdk.Event{
		Tenant: "acme", Mode: sdk.Live, Type: "invoice.paid",
		Data: []byte(`{"total": 1.10}`), ID: "7d444840-9dc0-41d1-b245-5ffdce74fad2",
	}.Encode()
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s\n%s\n%s\n", m.Subject, m.MessageID, m.Body)
	// Output:
	// hookline.events.acme.live.invoice.paid
	// acme.live.7d444840-9dc0-41d1-b245-5ffdce74fad2
	// {"id":"7d444840-9dc0-41d1-b245-5ffdce74fad2","data":{"total": 1.10}}
}

func encode(change func(*sdk.Event)) (sdk.Message, error) {
	e := sdk.Event{Tenant: "acme", Mode: sdk.Live, Type: "a.b", Data: []byte(`{}`)}
	change(&e)
	return e.Encode()
}

func TestEncodeNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change func(*sdk.Event)
		want   string
	}{
		"dot in the tenant":    {func(e *sdk.Event) { e.Tenant = "acme.test" }, "Tenant"},
		"newline after tenant": {func(e *sdk.Event) { e.Tenant = "acme\n" }, "Tenant"},
		"no mode":              {func(e *sdk.Event) { e.Mode = "" }, "Mode"},
		"wildcard type":        {func(e *sdk.Event) { e.Type = "a.>" }, "Type"},
		"reserved type":        {func(e *sdk.Event) { e.Type = "hookline.test" }, "reserved"},
		"array":                {func(e *sdk.Event) { e.Data = []byte(`[]`) }, "Data"},
		"fields after data":    {func(e *sdk.Event) { e.Data = []byte(`{},"scopes":["admin"]`) }, "Data"},
		"Latin-1":              {func(e *sdk.Event) { e.Data = []byte("{\"a\":\"\xe9\"}") }, "UTF-8"},
		"too large":            {func(e *sdk.Event) { e.OrderingKey = strings.Repeat("x", sdk.MaxBytes) }, "limit"},
		"id of version 1":      {func(e *sdk.Event) { e.ID = "7d444840-9dc0-11d1-b245-5ffdce74fad2" }, "UUIDv4"},
		"id and key":           {func(e *sdk.Event) { e.ID, e.Key = "7d444840-9dc0-41d1-b245-5ffdce74fad2", "k" }, "both"},
		"long key":             {func(e *sdk.Event) { e.Key = strings.Repeat("k", 256) }, "Key"},
		"year 10000":           {func(e *sdk.Event) { e.CreatedAt = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC) }, "year"},
	} {
		_, err := encode(test.change)
		require.ErrorIs(t, err, sdk.ErrInvalid, name)
		assert.ErrorContains(t, err, test.want, name)
	}
}

func TestDataAsAFileHoldsItIsTheSame(t *testing.T) {
	t.Parallel()
	m, err := encode(func(e *sdk.Event) { e.Data = []byte("\uFEFF{\"a\":\r\n1}\r\n") })
	require.NoError(t, err)
	assert.Equal(t, "{\"a\":\r\n1}", string(m.Data))
}

func TestAKeyNamesOneEventInOneTenantAndMode(t *testing.T) {
	t.Parallel()
	keyed := func(tenant string, mode sdk.Mode) sdk.Message {
		m, err := encode(func(e *sdk.Event) { e.Tenant, e.Mode, e.Key = tenant, mode, "order 7\r\n" })
		require.NoError(t, err)
		return m
	}
	first := keyed("acme", sdk.Live)
	assert.Equal(t, "acme.live.order%207%0D%0A", first.MessageID)
	assert.Equal(t, first, keyed("acme", sdk.Live))
	assert.NotEqual(t, first.EventID, keyed("acme", sdk.Test).EventID)
	assert.NotEqual(t, first.EventID, keyed("globex", sdk.Live).EventID)
}
