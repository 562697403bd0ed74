package http1

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// exchange is one request under way, and then the body of its response.
type exchange struct {
	conn *Conn
	// unwatch fails if the request's context has closed the connection.
	unwatch func() bool

	writing  sync.WaitGroup
	writeErr error

	body io.Reader
	// ended means that the body was read to its end, and last that no response can follow it.
	ended, last bool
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
	e.ended = e.ended || errors.Is(err, io.EOF)
	return n, err
}

// Close must be called once. It leaves net/http's own body unclosed, since that would read all the rest.
func (e *exchange) Close() error {
	if e.unwatch() && e.ended && !e.last && e.written() {
		e.conn.pool.put(e.conn)
	} else {
		e.conn.close()
	}
	return nil
}

// written cuts short a write that the server has not waited for, and reports whether all of the request was sent.
func (e *exchange) written() bool {
	_ = e.conn.conn.SetWriteDeadline(time.Unix(1, 0)) // A closed connection ends the write too.
	e.writing.Wait()
	return e.conn.conn.SetWriteDeadline(time.Time{}) == nil && e.writeErr == nil
}
