// Package http1 makes HTTP/1.1 requests on the caller's goroutine. net/http writes and parses them;
// what this leaves out is its Transport's two goroutines for each connection, and the hand-overs between them.
package http1

import (
	"container/list"
	"net/url"
	"slices"
	"sync"
	"time"
)

// Pool keeps idle connections. It is safe for concurrent use once its limits are set.
type Pool struct {
	MaxIdle        int
	IdleTimeout    time.Duration
	MaxHeaderBytes int64

	mu sync.Mutex
	// Both hold every idle connection, the oldest first.
	idle     list.List
	byOrigin map[origin][]*Conn
	// expiry is running while any is idle.
	expiry  *time.Timer
	waiters map[origin][]*waiter
}

type origin struct{ scheme, host string }

func originOf(u *url.URL) origin { return origin{u.Scheme, u.Host} }

// Take returns an idle connection to a URL's server, or nil. The caller must make a request on it.
func (p *Pool) Take(u *url.URL) *Conn { return p.take(originOf(u)) }

func (p *Pool) take(o origin) *Conn {
	for {
		c := p.newest(o)
		if c == nil || c.silent() {
			return c
		}
		c.close()
	}
}

// CloseIdle closes the connections that are not in use.
func (p *Pool) CloseIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.idle.Len() > 0 {
		p.closeOldest()
	}
}

func (p *Pool) newest(o origin) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	conns := p.byOrigin[o]
	if len(conns) == 0 {
		return nil
	}
	return p.remove(o, len(conns)-1)
}

// put makes a connection idle, and reports whether anyone is waiting for it.
func (p *Pool) put(c *Conn) (awaited bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byOrigin == nil {
		p.byOrigin = map[origin][]*Conn{}
	}
	c.idleSince, c.place = time.Now(), p.idle.PushBack(c)
	p.byOrigin[c.origin] = append(p.byOrigin[c.origin], c)
	if p.idle.Len() > p.MaxIdle {
		p.closeOldest()
	}
	if p.expiry == nil {
		p.expiry = time.AfterFunc(p.IdleTimeout, p.expire)
	}
	return len(p.waiters[c.origin]) > 0
}

func (p *Pool) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.idle.Len() > 0 {
		if left := p.IdleTimeout - time.Since(p.oldest().idleSince); left > 0 {
			p.expiry.Reset(left)
			return
		}
		p.closeOldest()
	}
	p.expiry = nil
}

func (p *Pool) oldest() *Conn {
	c, _ := p.idle.Front().Value.(*Conn)
	return c
}

func (p *Pool) closeOldest() { p.remove(p.oldest().origin, 0).close() }

func (p *Pool) remove(o origin, i int) *Conn {
	conns := p.byOrigin[o]
	c := conns[i]
	p.idle.Remove(c.place)
	if len(conns) == 1 {
		delete(p.byOrigin, o)
	} else {
		p.byOrigin[o] = slices.Delete(conns, i, i+1)
	}
	return c
}
