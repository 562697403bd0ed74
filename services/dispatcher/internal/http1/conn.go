package http1

import (
	"bufio"
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// recordBytes is the most that one TLS record holds, and so one write. Any socket takes that much without waiting.
	recordBytes = 16 << 10
	// readBytes is small because each connection keeps that much, and TLS has buffered the whole record anyway.
	readBytes = 1 << 10
	// writeGrace is how long a server that has answered first may take to read the rest of the request.
	writeGrace = 500 * time.Millisecond
)

// ErrBadResponse means that the server began to answer, but not with a whole and valid header.
var ErrBadResponse = errors.New("the response is broken")

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, recordBytes) }}

// Conn is a connection that is ready for one request.
type Conn struct {
	pool   *Pool
	origin origin
	conn   net.Conn
	socket syscall.RawConn
	// reader reads through limit, which bounds a response's header.
	reader *bufio.Reader
	limit  io.LimitedReader

	// Both are zero until it has been idle.
	idleSince time.Time
	place     *list.Element
}

// Adopt takes over a new TCP connection to a URL's server, with or without TLS. The caller must make a request on it.
func (p *Pool) Adopt(u *url.URL, conn net.Conn) *Conn {
	c := &Conn{pool: p, origin: originOf(u), conn: conn, limit: io.LimitedReader{R: conn}}
	c.reader = bufio.NewReaderSize(&c.limit, readBytes)
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(syscall.Conn); ok {
		c.socket, _ = tcp.SyscallConn() // Without it, the connection is not used again.
	}
	return c
}

// Reused reports whether the connection has served a request before.
func (c *Conn) Reused() bool { return c.place != nil }

// RoundTrip makes a request, which ends with ctx or at the deadline. That is cheaper than a context for each.
// To close the response's body ends it too, and gives the connection back to its pool if it is fit for another.
func (c *Conn) RoundTrip(ctx context.Context, req *http.Request, deadline time.Time) (*http.Response, error) {
	_ = c.conn.SetDeadline(deadline) // A closed connection fails the read too.
	b := &body{conn: c, claim: context.AfterFunc(ctx, c.close)}
	// The response is read even if the write fails, since a server may answer and hang up without reading on.
	written := make(chan error, 1)
	if req.ContentLength <= recordBytes {
		written <- c.write(req)
	} else {
		go func() { written <- c.write(req) }()
	}
	resp, err := c.read(req)
	if err != nil {
		_ = b.Close() // It has no error.
		return nil, err
	}
	if len(written) == 0 {
		_ = c.conn.SetWriteDeadline(time.Now().Add(min(writeGrace, time.Until(deadline))))
	}
	b.reader, b.last = resp.Body, <-written != nil || resp.Close || resp.StatusCode < http.StatusOK
	b.ended.Store(resp.Body == http.NoBody)
	resp.Body = b
	return resp, nil
}

func (c *Conn) write(req *http.Request) error {
	w, _ := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	// With the connection's own ReadFrom hidden, the body shares a write with the header.
	w.Reset(struct{ io.Writer }{c.conn})
	defer w.Reset(nil)
	return errors.Join(req.Write(w), w.Flush())
}

// read returns the response that follows any informational ones.
func (c *Conn) read(req *http.Request) (*http.Response, error) {
	c.limit.N = c.pool.MaxHeaderBytes
	if _, err := c.reader.Peek(1); err != nil {
		return nil, err
	}
	for {
		resp, err := http.ReadResponse(c.reader, req)
		if err != nil {
			return nil, errors.Join(ErrBadResponse, err)
		}
		if resp.StatusCode/100 != 1 || resp.StatusCode == http.StatusSwitchingProtocols {
			c.limit.N = math.MaxInt64
			return resp, nil
		}
	}
}

// silent reports whether the server has neither hung up nor sent anything unasked, which would pass for the next response.
func (c *Conn) silent() bool {
	// Past its deadline, a read sees only what is buffered.
	_ = c.conn.SetDeadline(c.idleSince) // A closed connection fails the read too.
	if _, err := c.reader.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) || c.socket == nil {
		return false
	}
	var readErr error
	err := c.socket.Control(func(fd uintptr) { _, readErr = syscall.Read(int(fd), make([]byte, 1)) })
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}

// close ends any read at once. It does not wait, as TLS would for a server that has stopped reading.
func (c *Conn) close() {
	_ = c.conn.SetDeadline(time.Now()) // It may be closed already.
	go c.conn.Close()                  //nolint:errcheck // Nothing is left to write.
}
