// Package tiers keeps retries on the broker until they are due.
//
// There is one queue for each of a few fixed delays. Within one, messages fall due in the order
// written, so the broker needs a timer only for the first few, and the rest are bytes on disk.
// Any other wait is a few hops through smaller tiers.
package tiers

import (
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	// slack lets a wait of 1m, of which a moment has passed, still use the 1m tier.
	slack = 500 * time.Millisecond
	// grain is how far apart the times in one message may be, and so how late sharing it makes a retry.
	grain = 200 * time.Millisecond
)

type tier struct {
	name  string
	delay time.Duration
}

// The names are stored in the broker. A tier may be added, but never renamed or removed.
var tiers = []tier{
	{"1s", time.Second},
	{"5s", 5 * time.Second},
	{"15s", 15 * time.Second},
	{"1m", time.Minute},
	{"5m", 5 * time.Minute},
	{"30m", 30 * time.Minute},
	{"1h", time.Hour},
	{"2h", 2 * time.Hour},
	{"6h", 6 * time.Hour},
	{"12h", 12 * time.Hour},
	{"24h", 24 * time.Hour},
}

func (t tier) subject() string { return bus.WaitingPrefix + t.name }

// tierFor returns the longest tier that a remaining wait fills, or else the shortest.
func tierFor(remaining time.Duration) tier {
	chosen := tiers[0]
	for _, t := range tiers {
		if t.delay <= remaining+slack {
			chosen = t
		}
	}
	return chosen
}

// release returns when a delivery that entered the tier at one time leaves it.
func (t tier) release(entered, due time.Time) time.Time {
	if end := entered.Add(t.delay); end.Before(due) {
		return end
	}
	return due
}

// Plan sorts retries into messages for the waiting stream.
type Plan struct {
	now   time.Time
	slots map[slot]*wire.Packer
}

type slot struct {
	tier    tier
	release int64
}

// NewPlan returns an empty plan whose messages are about to be written.
func NewPlan(now time.Time) *Plan { return &Plan{now: now, slots: map[slot]*wire.Packer{}} }

// Add plans a delivery for its due time.
func (p *Plan) Add(e *wire.Event, d *wire.Delivery) {
	due := time.UnixMicro(d.GetDueMicros())
	t := tierFor(due.Sub(p.now))
	s := slot{tier: t, release: int64(t.release(p.now, due).Sub(p.now).Round(grain))}
	if p.slots[s] == nil {
		p.slots[s] = &wire.Packer{}
	}
	p.slots[s].Add(e, d)
}

// Messages returns what has to be written.
func (p *Plan) Messages() (msgs []*nats.Msg) {
	for s, packer := range p.slots {
		for _, batch := range packer.Take() {
			msgs = append(msgs, bus.NewMessage(s.tier.subject(), batch))
		}
	}
	return msgs
}
