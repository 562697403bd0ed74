package profile_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const data = `{"zz":9007199254740993,  "a":1.10,"s":"R&D <b> \u001B"}`

func lookup(t *testing.T, name string) *profile.Profile {
	t.Helper()
	p, ok := profile.Lookup(name)
	require.True(t, ok)
	return p
}

func body(t *testing.T, name, eventType string, user *wire.User, webhookName string) string {
	t.Helper()
	createdAt := time.Date(2026, 11, 3, 11, 15, 42, 100999999, time.FixedZone("", 3600))
	event := &wire.Event{Id: "e", Type: eventType, TestMode: true, CreatedAt: timestamppb.New(createdAt), User: user, Data: []byte(data)}
	return string(lookup(t, name).AppendBody(nil, event, "w", webhookName))
}

func TestEnvelopes(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `{"id":"e","type":"a.b","createdAt":"2026-11-03T10:15:42.100Z","testMode":true,"data":`+data+`}`,
		body(t, profile.Standard, "a.b", nil, "unused"))
	assert.Equal(t, `{"WebhookId":"w","Name":"R&D <\"é\">\n","Type":"shop.product","Event":"updated","Date":"2026-11-03T10:15:42.100Z",`+
		`"User":{"Email":"","Name":null},"Data":`+data+`}`,
		body(t, profile.Enterprise, "shop.product.updated", &wire.User{Email: new("")}, "R&D <\"é\">\n"))
	assert.Contains(t, body(t, profile.Enterprise, "ping", nil, ""), `"Type":"ping","Event":"ping",`)
	assert.Contains(t, body(t, profile.Enterprise, "ping", nil, ""), `"User":{"Email":null,"Name":null}`)
}

func FuzzNamesStayText(f *testing.F) {
	f.Add("\",\"Data\":\x00\\")
	f.Add("\xff")
	f.Fuzz(func(t *testing.T, name string) {
		var got struct {
			Name string
			Data json.RawMessage
		}
		require.NoError(t, json.Unmarshal([]byte(body(t, profile.Enterprise, "a", &wire.User{Name: &name}, name)), &got))
		assert.Equal(t, data, string(got.Data))
		assert.Equal(t, utf8.ValidString(name), name == got.Name)
	})
}

func TestSchedules(t *testing.T) {
	t.Parallel()
	const m, h, s = time.Minute, time.Hour, time.Second
	assert.Equal(t, []time.Duration{m, 5 * m, 30 * m, 2 * h, 6 * h, 12 * h, 24 * h, 24 * h}, lookup(t, profile.Standard).Waits)

	waits := lookup(t, profile.Enterprise).Waits
	require.Len(t, waits, 95)
	for round := range slices.Chunk(waits, 4) {
		assert.Equal(t, []time.Duration{5 * s, 5 * s, 5 * s, h}[:len(round)], round)
	}
}

func TestLookup(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []string{"standard", "enterprise"}, profile.Names())
	_, ok := profile.Lookup("Standard")
	assert.False(t, ok)
}
