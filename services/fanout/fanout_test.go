package fanout_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/fanout"
)

const tenant = "acme"

type rig struct {
	t       *testing.T
	bus     *bus.Bus
	cfg     fanout.Config
	output  *bus.Reader
	version int64
}

func newRig(t *testing.T) *rig {
	t.Helper()
	log := bustest.Logger(t)
	cfg := fanout.Config{Log: log, Monitor: health.NewMonitor(log), Bus: bustest.NewBroker(t).Config(), Replica: "only"}
	cfg.Bus.Partitions = 1
	r := &rig{t: t, cfg: cfg, bus: bustest.Connect(t, cfg.Bus)}
	_, err := r.bus.Append(t.Context(), bus.FilledKey.Message(&wire.Installation{}, 0))
	require.NoError(t, err)
	r.output = r.bus.Follow(t.Context(), bus.Deliveries, 0, bus.AllMatchedSubjects)
	t.Cleanup(r.output.Close)
	r.change(nil)
	return r
}

func (r *rig) start() (stop func()) {
	return bustest.Go(r.t, func(ctx context.Context) { assert.NoError(r.t, fanout.Run(ctx, r.cfg)) })
}

func (r *rig) change(rule *wire.Rule) {
	r.version++
	r.send(&wire.Change{Tenant: tenant, Rule: rule, Version: r.version})
}

func (r *rig) send(change *wire.Change) {
	bustest.Append(r.t, r.bus, bus.IntakeSubject(0), &wire.Intake{Changes: []*wire.Change{change}})
}

func (r *rig) publish(subject, body string) {
	_, err := r.bus.Publish(r.t.Context(), &nats.Msg{Subject: bus.EventsPrefix + subject, Data: []byte(body)})
	require.NoError(r.t, err)
}

// read returns the output up to and with the nth event from here.
func (r *rig) read(n int) *wire.Batch {
	all := &wire.Batch{}
	for len(all.GetParcels()) < n {
		msgs, err := r.output.Next(r.t.Context())
		require.NoError(r.t, err)
		for _, msg := range msgs {
			var batch wire.Batch
			require.NoError(r.t, msg.Decode(&batch))
			all.Parcels = append(all.Parcels, batch.GetParcels()...)
			all.Unreadable = append(all.Unreadable, batch.GetUnreadable()...)
			all.NewTenants = append(all.NewTenants, batch.GetNewTenants()...)
		}
	}
	return all
}

func wants(id string, enabled bool) *wire.Rule {
	return &wire.Rule{WebhookId: id, Enabled: enabled, EventTypes: []string{"*"}}
}

func webhooksOf(p *wire.Parcel) (ids []string) {
	for _, d := range p.GetDeliveries() {
		ids = append(ids, d.GetWebhookId())
	}
	return ids
}

func TestBoundariesAreExactHoweverOftenTheOwnerChanges(t *testing.T) {
	t.Parallel()
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	enabled := map[string]bool{}
	var lastStamp int64
	for round := range 6 {
		var want [][]string
		for len(want) < 30 {
			if id := strconv.Itoa(random.IntN(3)); random.IntN(2) == 0 {
				enabled[id] = !enabled[id]
				r.change(wants(id, enabled[id]))
				continue
			}
			r.publish(tenant+".live.a", `{"data":{}}`)
			var ids []string
			for id, on := range enabled {
				if on {
					ids = append(ids, id)
				}
			}
			want = append(want, ids)
		}
		stop := r.start()
		got := r.read(len(want)).GetParcels()
		stop()
		require.Len(t, got, len(want))
		for i, parcel := range got {
			require.ElementsMatch(t, want[i], webhooksOf(parcel), "round %d, event %d", round, i)
			require.Greater(t, parcel.GetEvent().GetStamp(), lastStamp)
			lastStamp = parcel.GetEvent().GetStamp()
		}
		// As after a crash, the next owner finds no checkpoint of this one.
		bookmark, err := r.bus.OpenBookmark(t.Context(), bus.FanoutKey(0), &wire.Checkpoint{})
		require.NoError(t, err)
		require.NoError(t, bookmark.Save(t.Context(), &wire.Checkpoint{}))
	}
}

func TestAnOlderChangeThatComesLateIsIgnored(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.send(&wire.Change{Tenant: tenant, Rule: wants("gone", true), Version: 9, Deleted: true})
	r.send(&wire.Change{Tenant: tenant, Rule: wants("gone", true), Version: 8})
	r.publish(tenant+".live.a", `{"data":{}}`)
	r.start()
	assert.Empty(t, webhooksOf(r.read(1).GetParcels()[0]))
}

func TestUnreadableMessagesHoldUpNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	bad := []struct{ subject, body, reason string }{
		{tenant + ".live.a", "\xff\x00", "UTF-8"},
		{tenant + ".live", `{"data":{}}`, "subject"},
		{"\xff.live.a", `{"data":{}}`, "tenant"},
		{"nobody.live.a", `{"data":{}}`, `no tenant "nobody"`},
		{tenant + ".live.a", strings.Repeat("x", 1000<<10), "512 KiB"},
	}
	for _, c := range bad {
		r.publish(c.subject, c.body)
	}
	r.publish(tenant+".live.a", `{"data":{}}`)

	unreadable := r.read(1).GetUnreadable()
	require.Len(t, unreadable, len(bad))
	for i, c := range bad {
		assert.Contains(t, unreadable[i].GetReason(), c.reason)
		msg, err := r.bus.Get(t.Context(), bus.DeadLetters, uint64(i+1))
		require.NoError(t, err)
		var letter wire.DeadLetter
		require.NoError(t, protojson.Unmarshal(msg.Data, &letter))
		assert.True(t, strings.HasPrefix(c.body, string(letter.GetBody())))
		assert.Equal(t, len(letter.GetBody()) < len(c.body), letter.GetTruncated())
	}
}

func TestAMessageThatLooksLikeTheServersOwnHoldsUpNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, status := range []string{"active", "100", "409"} {
		_, err := r.bus.Publish(t.Context(), &nats.Msg{Subject: bus.EventsPrefix + tenant + ".live.a", Header: nats.Header{"Status": {status}}})
		require.NoError(t, err)
	}
	r.publish(tenant+".live.a", `{"data":{}}`)
	r.start()
	assert.Len(t, r.read(1).GetUnreadable(), 3)
}

func TestFirstUseCanCreateATenant(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cfg.AutoCreateTenants = true
	r.start()
	r.publish("newcomer.live.a", `{"data":{}}`)
	r.publish("newcomer.test.a", `{"data":{}}`)
	assert.Equal(t, []string{"newcomer"}, r.read(2).GetNewTenants())
}

func TestFanoutPausesWhileTheBacklogIsAtItsLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cfg.BacklogMaxBytes = 10 << 10
	parked := bustest.Append(t, r.bus, bus.ParkedSubject(0, "lane"), &wire.Event{Data: make([]byte, 20<<10)})
	r.start()
	bustest.Await(t, "fan-out pauses", func() bool { return strings.Contains(fmt.Sprint(r.cfg.Monitor.Problems()), "paused") })
	r.publish(tenant+".live.a", `{"data":{}}`)

	require.NoError(t, r.bus.Delete(t.Context(), bus.Parked, parked))
	assert.Len(t, r.read(1).GetParcels(), 1)
}
