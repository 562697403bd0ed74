package http1

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// exchange is one request under way, and then the body of its response.
type exchange struct {
	conn *Conn
	// claim gives the right to close the connection or to pool it, once, unless the request's context has closed it.
	claim func() bool

	writing  sync.WaitGroup
	writeErr error

	body io.Reader
	// ended means that the body was read to its end, and last that no response can follow it.
	ended atomic.Bool
	last  bool
}

func (e *exchange) write(req *http.Request) {
	w, _ := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	// With the connection's own ReadFrom hidden, the body shares a write with the header.
	w.Reset(struct{ io.Writer }{e.conn.conn})
	defer w.Reset(nil)
	e.writeErr = errors.Join(req.Write(w), w.Flush())
}

func (e *exchange) Read(p []byte) (int, error) {
	n, err := e.body.Read(p)
	if errors.Is(err, io.EOF) {
		e.ended.Store(true)
	}
	return n, err
}

// Close may interrupt a Read. It leaves net/http's own body unclosed, since that would read all the rest.
func (e *exchange) Close() error {
	switch {
	case !e.claim():
	case e.ended.Load() && !e.last && e.written():
		e.conn.pool.put(e.conn)
	default:
		e.conn.close()
	}
	return nil
}

// written cuts short a write that the server has not waited for, and reports whether all of the request was sent.
func (e *exchange) written() bool {
	_ = e.conn.conn.SetWriteDeadline(time.Unix(1, 0)) // A closed connection ends the write too.
	e.writing.Wait()
	return e.writeErr == nil
}
