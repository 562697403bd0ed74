package fanout_test

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/wire"
)

func TestChangesOfAFilterCutExactly(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.change(wants("plain", true))
	for _, filter := range []string{`data.n > 1`, `data.n > 2`, `data.missing > 2`, ``} {
		rule := wants("filtered", true)
		rule.Filter = filter
		r.change(rule)
		r.publish(tenant+".live.a", `{"data":{"n":2}}`)
	}
	r.start()
	var got [][]string
	for _, parcel := range r.read(4).GetParcels() {
		got = append(got, webhooksOf(parcel))
	}
	assert.Equal(t, [][]string{{"filtered", "plain"}, {"plain"}, {"plain"}, {"filtered", "plain"}}, got)
}

func TestASchemaIsEnforcedFromItsChangeOnAndByTheNextOwner(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.publish(tenant+".live.a.b", `{"data":{"before":1}}`)
	r.send(&wire.Change{Version: 10, EventType: &wire.EventType{Name: "a.b", EnforcedSchema: []byte(`{"required":["id"]}`)}})
	r.publish(tenant+".live.a.b", `{"data":{"id":1}}`)
	stop := r.start()
	require.Empty(t, r.read(2).GetUnreadable())
	stop()

	r.publish(tenant+".live.a.b", `{"data":{}}`)
	// A registry that has not heard of the schema yet accepts this one.
	late := &wire.Event{Id: event.DerivedID(""), Tenant: tenant, Type: "a.b", Data: []byte(`{}`)}
	bustest.Append(t, r.bus, bus.IntakeSubject(0), &wire.Intake{Events: []*wire.Event{late}})
	r.send(&wire.Change{Version: 11, Deleted: true, EventType: &wire.EventType{Name: "a.b"}})
	r.publish(tenant+".live.a.b", `{"data":{"after":1}}`)
	r.start()
	output := r.read(1)
	assert.JSONEq(t, `{"after":1}`, string(output.GetParcels()[0].GetEvent().GetData()))
	require.Len(t, output.GetUnreadable(), 2)
	for _, u := range output.GetUnreadable() {
		assert.Contains(t, u.GetReason(), "missing property 'id'")
	}
}

func TestADeadLetterKeepsWhatItTakesToReadItAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, err := r.bus.Publish(t.Context(), &nats.Msg{
		Subject: bus.EventsPrefix + "nobody.live.a", Data: []byte(`{"n":1}`),
		Header: nats.Header{"ce-specversion": {"1.0"}, "ce-id": {"1"}, "ce-source": {"/shop"}, "ce-type": {"a"}, "ce-scopes": {"eu"}},
	})
	require.NoError(t, err)
	r.publish(tenant+".live.a", `{"data":{}}`)
	r.start()
	u := r.read(1).GetUnreadable()[0]
	again, err := event.FromNATS(u.GetSubject(), event.HeaderOf(u), u.GetBody())
	require.NoError(t, err)
	assert.Equal(t, []string{"eu"}, again.GetScopes())
}
