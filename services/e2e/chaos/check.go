package main

import (
	"fmt"
	"slices"
	"time"
)

// deletionGrace is the second within which an attempt may still start, and another for it to arrive.
const deletionGrace = 2 * time.Second

// findings holds each broken promise, with its cases.
type findings map[string][]string

func (f findings) add(promise, format string, args ...any) {
	f[promise] = append(f[promise], fmt.Sprintf(format, args...))
}

// wants reports whether the webhook was on for all, and for any, of a span.
func (w *webhook) wants(accepted span) (surely, maybe bool) {
	for on := range slices.Chunk(w.switches, 2) {
		stillOn := len(on) == 1
		surely = surely || on[0].to.Before(accepted.from) && (stillOn || accepted.to.Before(on[1].from))
		maybe = maybe || !accepted.to.Before(on[0].from) && (stillOn || !on[1].to.Before(accepted.from))
	}
	return surely, maybe
}

// check compares what was acknowledged with what arrived, and with history.
func (r *record) check(h history) findings {
	defer r.locked()()
	f := findings{}
	var byTenant [tenants][]int
	for number, e := range r.events {
		byTenant[e.tenant] = append(byTenant[e.tenant], number)
		if !h.events[number] {
			f.add("history is incomplete", "event %d is not in it", number)
		}
	}
	for number, w := range r.webhooks {
		r.checkWebhook(f, h, number, byTenant[w.tenant])
	}
	for d, a := range r.arrivals {
		w, e := r.webhooks[d.webhook], r.events[d.event]
		if _, maybe := w.wants(e.accepted); !maybe || w.tenant != e.tenant {
			f.add("sent to a wrong webhook", "%+v", d)
		}
		// A paused process finishes what it had begun.
		paused := slices.ContainsFunc(r.pauses, func(p span) bool {
			return p.from.Before(w.deleted.to.Add(deletionGrace)) && a.last.Before(p.to.Add(deletionGrace))
		})
		if late := a.last.Sub(w.deleted.to); !w.deleted.to.IsZero() && late > deletionGrace && !paused {
			f.add("sent to a deleted webhook", "%+v, %v after", d, late)
		}
		if state := h.states[d]; a.count > 0 && state != succeeded && (w.deleted.to.IsZero() || state != cancelled) {
			f.add("history is incomplete", "%+v arrived and is %q", d, state)
		}
	}
	for _, d := range r.calmDuplicates {
		f.add("a rolling restart caused a duplicate", "%+v", d)
	}
	return f
}

func (r *record) checkWebhook(f findings, h history, number int, events []int) {
	w := r.webhooks[number]
	var lastPlace [keysPerTenant]int
	for _, event := range events {
		d, e := delivery{event, number}, r.events[event]
		a := r.arrivals[d]
		if a.count == 0 {
			if surely, _ := w.wants(e.accepted); surely && (w.deleted.to.IsZero() || h.states[d] != cancelled) {
				f.add("lost", "%+v, which history has as %q", d, h.states[d])
			}
			continue
		}
		if w.ordered && a.place < lastPlace[e.key] {
			f.add("out of order", "%+v", d)
		}
		lastPlace[e.key] = a.place
	}
}

func (r *record) counts() (deliveries, duplicates int) {
	defer r.locked()()
	for _, a := range r.arrivals {
		deliveries, duplicates = deliveries+min(a.count, 1), duplicates+max(a.count-1, 0)
	}
	return deliveries, duplicates
}
