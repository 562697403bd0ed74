package send

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/http1"
)

// errUnsent is how net/http hands back a request that it knows the server did not take, as after
// a GOAWAY. Left to itself it would resend with pauses of seconds, on connections as short-lived.
var errUnsent = errors.New("the server did not take the request")

func refuseResend() (io.ReadCloser, error) { return nil, errUnsent }

type request struct {
	method   string
	url      *url.URL
	header   http.Header
	body     []byte
	deadline time.Time
	// ownConnection shares nothing, not even a TLS session, so the server's present certificate is judged.
	ownConnection bool
	// bodyLimit is how much of the response to return.
	bodyLimit int
	// needsBody gives the response's body until the deadline, and not just a moment.
	needsBody bool
}

// reply has a status or a failure.
type reply struct {
	failure *failure
	status  int
	header  http.Header
	body    []byte
	// cut is whether the body went on, or may have.
	cut bool
}

// progress is how far a request came. The transport's goroutines write it.
type progress struct {
	connected, reused, answering atomic.Bool
}

// do sends req, and at once again on a new connection if an old one turns out to be gone.
func (p *pool) do(ctx context.Context, req request) reply {
	if !req.ownConnection {
		var made progress
		got, err := p.doShared(ctx, &req, &made)
		if err == nil {
			return got
		}
		if req.ended(ctx) || !made.mayResend(err) {
			return p.failed(ctx, &req, &made, err)
		}
	}
	var made progress
	got, err := p.doAlone(ctx, &req, &made)
	if err != nil {
		return p.failed(ctx, &req, &made, err)
	}
	return got
}

func (p *pool) doShared(ctx context.Context, req *request, made *progress) (reply, error) {
	if conn := p.http1.Take(req.url); conn != nil {
		return req.doHTTP1(ctx, conn, made)
	}
	bounded, cancel := context.WithDeadline(ctx, req.deadline)
	defer cancel()
	// A server that serves few connections takes no new one while ours are open.
	var conn *http1.Conn
	withdraw := p.http1.Standby(req.url, min(maxDialPatience, time.Until(req.deadline)/4), func(freed *http1.Conn) bool {
		if !made.connected.Load() {
			conn = freed
			cancel()
		}
		return conn != nil
	})
	resp, err := p.transport.RoundTrip(req.build().WithContext(made.watch(context.WithValue(bounded, pooledRequestKey{}, bounded))))
	withdraw()
	if offer, ok := errors.AsType[*http1Error](err); ok && conn == nil && offer.keep() {
		conn = p.http1.Adopt(req.url, offer.conn)
	}
	switch {
	case conn != nil:
		return req.doHTTP1(ctx, conn, made)
	case err != nil:
		return reply{}, err
	default:
		return req.read(resp, cancel), nil
	}
}

func (r *request) doHTTP1(ctx context.Context, conn *http1.Conn, made *progress) (reply, error) {
	made.gotConn(httptrace.GotConnInfo{Reused: conn.Reused()})
	resp, err := conn.RoundTrip(ctx, r.build(), r.deadline) //nolint:bodyclose // read closes it.
	if err != nil {
		made.answering.Store(errors.Is(err, http1.ErrBadResponse))
		return reply{}, err
	}
	return r.read(resp, func() { _ = resp.Body.Close() }), nil
}

func (p *pool) doAlone(ctx context.Context, req *request, made *progress) (reply, error) {
	ctx, cancel := context.WithDeadline(ctx, req.deadline)
	defer cancel()
	conn, err := p.transport.NewClientConn(ctx, req.url.Scheme, egress.Address(req.url))
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	made.connected.Store(true)
	resp, err := conn.RoundTrip(req.build().WithContext(made.watch(ctx)))
	if err != nil {
		return reply{}, err
	}
	return req.read(resp, cancel), nil
}

func (r *request) ended(ctx context.Context) bool {
	return ctx.Err() != nil || !time.Now().Before(r.deadline)
}

func (r *request) build() *http.Request {
	req := &http.Request{Method: r.method, URL: r.url, Header: r.header}
	if r.body != nil {
		// Only with a reader of this type does net/http write the header and the body together.
		req.Body, req.ContentLength, req.GetBody = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body)), refuseResend
	}
	return req
}

func (m *progress) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:              m.gotConn,
		GotFirstResponseByte: func() { m.answering.Store(true) },
	})
}

func (m *progress) gotConn(info httptrace.GotConnInfo) {
	m.connected.Store(true)
	m.reused.Store(info.Reused)
}

func (m *progress) mayResend(err error) bool {
	return errors.Is(err, errUnsent) || m.reused.Load() && m.lostConnection(err)
}

// lostConnection reports whether the connection ended without a word about this request.
func (m *progress) lostConnection(err error) bool {
	_, streamReset := errors.AsType[http2.StreamError](err)
	return !m.answering.Load() && !streamReset
}

func (p *pool) failed(ctx context.Context, req *request, made *progress, err error) reply {
	if req.ended(ctx) {
		return reply{failure: endedFailure(ctx, made.connected.Load())}
	}
	if f := connectFailure(err, req.url.Hostname(), p.identity != nil); f != nil {
		return reply{failure: f}
	}
	if p.identity != nil && req.url.Scheme == "https" && made.lostConnection(err) && p.refusesCertificate(ctx, req) {
		return reply{failure: refusedFailure("it closed the connection", true)}
	}
	return reply{failure: exchangeFailure(err, made)}
}
