package main

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"net"
	"net/http"
	"time"
)

// plainTransport makes HTTP/1.1 requests to one host, on the caller's goroutine. Producers share the cores
// with what is measured, and [http.Transport] takes more of them. Both products get the same.
type plainTransport struct{ idle chan *plainConn }

type plainConn struct {
	net.Conn
	buffered *bufio.ReadWriter
}

func newPublisherClient() *http.Client {
	return &http.Client{Transport: plainTransport{idle: make(chan *plainConn, 2*publishers)}}
}

func (t plainTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	var c *plainConn
	select {
	case c = <-t.idle:
	default:
		conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", r.URL.Host)
		if err != nil {
			return nil, err
		}
		c = &plainConn{conn, bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(struct{ io.Writer }{conn}))}
	}
	response, err := c.exchange(r)
	if err == nil && !response.Close {
		select {
		case t.idle <- c:
			return response, nil
		default:
		}
	}
	return response, cmp.Or(err, c.Close())
}

func (c *plainConn) exchange(r *http.Request) (*http.Response, error) {
	if err := cmp.Or(c.SetDeadline(time.Now().Add(stallAfter)), r.Write(c.buffered.Writer), c.buffered.Flush()); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.buffered.Reader, r)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, err
}

// CloseIdleConnections is called by [http.Client.CloseIdleConnections].
func (t plainTransport) CloseIdleConnections() {
	for len(t.idle) > 0 {
		_ = (<-t.idle).Close() // Nothing is unwritten.
	}
}
