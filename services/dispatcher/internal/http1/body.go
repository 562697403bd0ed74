package http1

import (
	"errors"
	"io"
	"sync/atomic"
)

// body is that of a response, and decides what becomes of the connection.
type body struct {
	conn   *Conn
	reader io.Reader
	// claim gives the right to close the connection or to pool it, once, unless the request's context has closed it.
	claim func() bool
	// ended means that it was read to its end, and last that no response can follow it.
	ended atomic.Bool
	last  bool
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	if errors.Is(err, io.EOF) {
		b.ended.Store(true)
	}
	return n, err
}

// Close may interrupt a Read. It leaves net/http's own body unclosed, since that would read all the rest.
func (b *body) Close() error {
	switch c := b.conn; {
	case !b.claim():
	case !b.ended.Load() || b.last:
		c.close()
	case c.pool.put(c):
		c.pool.serveWaiter(c.origin)
	}
	return nil
}
