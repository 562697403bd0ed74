package main

import (
	"slices"
	"sync"
	"time"
)

// span is the time within which something took effect.
type span struct{ from, to time.Time }

type event struct {
	tenant, key int
	// accepted has no end until the event is acknowledged.
	accepted span
}

type webhook struct {
	id      string
	tenant  int
	ordered bool
	// switches turn it on and off in turn, beginning with its creation.
	switches []span
	deleted  span
}

// delivery is an event and a webhook, by their numbers.
type delivery struct{ event, webhook int }

type arrival struct {
	refused bool
	// count and place are of those that were answered 200: how many, and where the first came among all.
	count, place int
	last         time.Time
}

// record is all that the producers and the receiver have seen. It is safe for concurrent use.
type record struct {
	mu       sync.Mutex
	events   []event
	acks     int
	webhooks []*webhook
	arrivals map[delivery]arrival
	places   int
	// latest is each tenant's highest event that has arrived, plus one.
	latest [tenants]int
	// pauses are the dispatchers'.
	pauses []span
	// calmDuplicates came with no fault but a rolling restart.
	calmDuplicates []delivery
}

func (r *record) locked() (unlock func()) {
	r.mu.Lock()
	return r.mu.Unlock
}

func (r *record) begin(tenant, key int) (number int) {
	defer r.locked()()
	r.events = append(r.events, event{tenant: tenant, key: key, accepted: span{from: time.Now()}})
	return len(r.events) - 1
}

func (r *record) acknowledge(number int) {
	defer r.locked()()
	r.events[number].accepted.to = time.Now()
	r.acks++
}

func (r *record) published() int {
	defer r.locked()()
	return len(r.events)
}

func (r *record) acknowledged() int {
	defer r.locked()()
	return r.acks
}

func (r *record) add(w *webhook) (number int) {
	defer r.locked()()
	r.webhooks = append(r.webhooks, w)
	return len(r.webhooks) - 1
}

// firstWebhook returns the id of one that a tenant never deletes.
func (r *record) firstWebhook(tenant int) string {
	defer r.locked()()
	return r.webhooks[slices.IndexFunc(r.webhooks, func(w *webhook) bool { return w.tenant == tenant })].id
}

func (r *record) noteSwitch(w *webhook, during span) {
	defer r.locked()()
	w.switches = append(w.switches, during)
}

func (r *record) noteDeletion(w *webhook, during span) {
	defer r.locked()()
	if w.deleted = during; len(w.switches)%2 == 1 {
		w.switches = append(w.switches, during)
	}
}

func (r *record) notePause(during span) {
	defer r.locked()()
	r.pauses = append(r.pauses, during)
}

// noteCalm says that the events from first on have met no fault.
func (r *record) noteCalm(first int) {
	defer r.locked()()
	for d, a := range r.arrivals {
		if d.event >= first && a.count > 1 {
			r.calmDuplicates = append(r.calmDuplicates, d)
		}
	}
}

// arrive notes a request, and reports whether to accept it.
func (r *record) arrive(d delivery, at time.Time) (accept bool) {
	defer r.locked()()
	if r.arrivals == nil {
		r.arrivals = map[delivery]arrival{}
	}
	a := r.arrivals[d]
	a.last, accept = at, a.refused || (d.event+d.webhook)%100 != 0
	switch {
	case !accept:
		a.refused = true
	case a.count == 0:
		r.places++
		a.count, a.place = 1, r.places
		tenant := r.events[d.event].tenant
		r.latest[tenant] = max(r.latest[tenant], d.event+1)
	default:
		a.count++
	}
	r.arrivals[d] = a
	return accept
}

func (r *record) allHaveHad(first int) bool {
	defer r.locked()()
	return slices.Min(r.latest[:]) > first
}
