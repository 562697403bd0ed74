package http1

import (
	"net/url"
	"slices"
	"time"
)

type waiter struct {
	accept    func(*Conn) bool
	withdrawn bool
}

// Standby offers a connection to a URL's server, once, as soon as a delay has passed and one is idle.
// The function accept must not block, and is not called after withdraw has returned.
func (p *Pool) Standby(u *url.URL, delay time.Duration, accept func(*Conn) bool) (withdraw func()) {
	o, w := originOf(u), &waiter{accept: accept}
	timer := time.AfterFunc(delay, func() {
		p.enlist(o, w)
		p.serveWaiter(o)
	})
	return func() {
		if !timer.Stop() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.withdraw(o, w)
		}
	}
}

func (p *Pool) enlist(o origin, w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiters == nil {
		p.waiters = map[origin][]*waiter{}
	}
	if !w.withdrawn {
		p.waiters[o] = append(p.waiters[o], w)
	}
}

func (p *Pool) withdraw(o origin, w *waiter) {
	w.withdrawn = true
	if rest := slices.DeleteFunc(p.waiters[o], func(other *waiter) bool { return other == w }); len(rest) > 0 {
		p.waiters[o] = rest
	} else {
		delete(p.waiters, o)
	}
}

// serveWaiter gives an idle connection to the first waiter that accepts it.
func (p *Pool) serveWaiter(o origin) {
	for c := p.take(o); c != nil && !p.offer(c) && p.put(c); {
		c = p.take(o)
	}
}

func (p *Pool) offer(c *Conn) (accepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !accepted && len(p.waiters[c.origin]) > 0 {
		w := p.waiters[c.origin][0]
		p.withdraw(c.origin, w)
		accepted = w.accept(c)
	}
	return accepted
}
