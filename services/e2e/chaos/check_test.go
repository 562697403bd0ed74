package main

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheCheckerFindsEachBrokenPromise(t *testing.T) {
	t.Parallel()
	at := func(seconds int) time.Time { return time.Unix(int64(seconds), 0) }
	during := func(seconds int) span { return span{at(seconds), at(seconds + 1)} }
	const hook, foreign = 1, 2
	for promise, spoil := range map[string]func(*record, history){
		"":                          func(*record, history) {},
		"lost":                      func(r *record, _ history) { delete(r.arrivals, delivery{1, hook}) },
		"history is incomplete":     func(_ *record, h history) { delete(h.states, delivery{1, hook}) },
		"sent to a deleted webhook": func(r *record, _ history) { r.arrive(delivery{1, hook}, at(60)) },
		"out of order":              func(r *record, _ history) { r.arrivals[delivery{0, hook}] = arrival{count: 1, place: 9} },
		"sent to a wrong webhook": func(r *record, h history) {
			for _, d := range []delivery{{2, hook}, {0, foreign}} {
				r.arrive(d, at(41))
				h.states[d] = succeeded
			}
		},
		"a rolling restart caused a duplicate": func(r *record, _ history) {
			r.arrive(delivery{1, hook}, at(21))
			r.noteCalm(0)
		},
	} {
		r := &record{
			events: []event{{accepted: during(10)}, {accepted: during(20)}, {accepted: during(40)}},
			webhooks: []*webhook{
				{},
				{ordered: true, switches: []span{during(0), during(30)}, deleted: during(50)},
				{tenant: 1, switches: []span{during(0)}},
			},
		}
		h := history{events: map[int]bool{0: true, 1: true, 2: true}, states: map[delivery]string{}}
		for event := range 2 {
			r.arrive(delivery{event, hook}, at(21))
			h.states[delivery{event, hook}] = succeeded
		}
		spoil(r, h)
		assert.ElementsMatch(t, slices.DeleteFunc([]string{promise}, func(s string) bool { return s == "" }), slices.Collect(maps.Keys(r.check(h))))
	}
}
