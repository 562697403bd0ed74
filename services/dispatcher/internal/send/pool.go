package send

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/jellydator/ttlcache/v3"

	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/http1"
)

const (
	maxIdleConnections = 2048
	idleTimeout        = 30 * time.Second
	maxIdentityPools   = 2048
	maxTLSSessions     = 1024
	maxHeaderBytes     = 256 << 10

	// Together these find a silent HTTP/2 connection early enough to resend within the default timeout.
	pingAfter, pingTimeout = 3 * time.Second, 3 * time.Second

	// dialGrace lets a handshake finish, for a later request over HTTP/2, when its own found another connection.
	dialGrace = time.Second
	// maxDialPatience is how long a request insists on the connection that it is opening. If it took
	// the first to come free, each request after it would open one too, and a burst would open thousands.
	maxDialPatience = time.Second
)

// pools keeps the connections of each client certificate apart.
type pools struct {
	anonymous  *pool
	byIdentity *ttlcache.Cache[digest, *pool]
}

func newPools(dialer *egress.Dialer, roots *x509.CertPool) *pools {
	ps := &pools{
		anonymous: newPool(dialer, roots, nil),
		byIdentity: ttlcache.New(
			ttlcache.WithTTL[digest, *pool](2*idleTimeout),
			ttlcache.WithCapacity[digest, *pool](maxIdentityPools),
		),
	}
	// A resumed session skips the client certificate, which a receiver may have stopped trusting.
	ps.anonymous.sessions = tls.NewLRUClientSessionCache(maxTLSSessions)
	ps.byIdentity.OnEviction(func(_ context.Context, _ ttlcache.EvictionReason, item *ttlcache.Item[digest, *pool]) {
		item.Value().closeIdle()
	})
	return ps
}

// of returns the pool whose connections present id, or no certificate if it is nil.
func (ps *pools) of(id *identity) *pool {
	if id == nil {
		return ps.anonymous
	}
	item, _ := ps.byIdentity.GetOrSetFunc(id.digest, func() *pool {
		return newPool(ps.anonymous.dialer, ps.anonymous.roots, id)
	})
	return item.Value()
}

func (ps *pools) close() {
	ps.anonymous.closeIdle()
	ps.byIdentity.DeleteAll()
}

// pool is a bare transport: it follows no redirect, keeps no cookie and asks for no compression.
type pool struct {
	// transport opens every connection, and keeps those that speak HTTP/2.
	transport *http.Transport
	http1     http1.Pool
	dialer    *egress.Dialer
	roots     *x509.CertPool
	identity  *identity
	sessions  tls.ClientSessionCache
}

func newPool(dialer *egress.Dialer, roots *x509.CertPool, id *identity) *pool {
	p := &pool{
		dialer: dialer, roots: roots, identity: id,
		http1: http1.Pool{MaxIdle: maxIdleConnections, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes},
	}
	p.transport = &http.Transport{
		DialContext:            p.dialPlain,
		DialTLSContext:         p.dialTLS,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
		DisableCompression:     true,
		MaxIdleConns:           maxIdleConnections,
		MaxIdleConnsPerHost:    maxIdleConnections,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	return p
}

func (p *pool) closeIdle() {
	p.transport.CloseIdleConnections()
	p.http1.CloseIdle()
}

// http1Error carries a new connection past the transport, to the request that it was opened for.
type http1Error struct {
	conn net.Conn
	// keep stops it from being closed with that request, and reports whether that was in time.
	keep func() bool
}

func (*http1Error) Error() string { return "the server speaks HTTP/1.1" }

// divert leaves to the transport the connections that speak HTTP/2, and those that are not shared.
func divert(ctx context.Context, conn net.Conn) (net.Conn, error) {
	request, pooled := ctx.Value(pooledRequestKey{}).(context.Context)
	if secure, ok := conn.(*tls.Conn); !pooled || ok && secure.ConnectionState().NegotiatedProtocol == "h2" {
		return conn, nil
	}
	return nil, &http1Error{conn: conn, keep: context.AfterFunc(request, func() { _ = conn.Close() })}
}

// pooledRequestKey holds the context of a request whose dial net/http has detached from it.
type pooledRequestKey struct{}

// bindToRequest ends a detached dial soon after its request, and reports whether it was one.
func bindToRequest(ctx context.Context) (_ context.Context, _ context.CancelFunc, pooled bool) {
	ctx, cancel := context.WithCancel(ctx)
	request, pooled := ctx.Value(pooledRequestKey{}).(context.Context)
	if !pooled {
		return ctx, cancel, false
	}
	stop := context.AfterFunc(request, func() { time.AfterFunc(dialGrace, cancel) })
	return ctx, func() { stop(); cancel() }, true
}

func (p *pool) dialPlain(ctx context.Context, _, address string) (net.Conn, error) {
	ctx, cancel, _ := bindToRequest(ctx)
	defer cancel()
	conn, err := p.dialer.Dial(ctx, address, true)
	if err != nil {
		return nil, err
	}
	return divert(ctx, conn)
}

func (p *pool) dialTLS(ctx context.Context, _, address string) (net.Conn, error) {
	ctx, cancel, pooled := bindToRequest(ctx)
	defer cancel()
	config := &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	if pooled {
		config.ClientSessionCache = p.sessions
	}
	conn, _, err := p.handshake(ctx, address, config)
	if err != nil {
		return nil, err
	}
	return divert(ctx, conn)
}

// handshake completes config and connects. It reports whether the server asked for a certificate.
func (p *pool) handshake(ctx context.Context, address string, config *tls.Config) (_ net.Conn, asked bool, _ error) {
	raw, err := p.dialer.Dial(ctx, address, false)
	if err != nil {
		return nil, false, err
	}
	var requested atomic.Bool
	config.ServerName, _, _ = net.SplitHostPort(address)
	config.RootCAs = p.roots
	// Some servers ask for the certificate only once they have seen the path.
	config.Renegotiation = tls.RenegotiateOnceAsClient
	// Otherwise a new connection splits a small request into several writes.
	config.DynamicRecordSizingDisabled = true
	// Unlike Certificates, this presents ours even if the server does not list its issuer.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		requested.Store(true)
		if p.identity == nil {
			return &tls.Certificate{}, nil
		}
		return &p.identity.TLS, nil
	}
	conn := tls.Client(raw, config)
	err = conn.HandshakeContext(ctx)
	asked = requested.Load()
	if err != nil {
		_ = raw.Close()
		return nil, asked, &handshakeError{err: err, asked: asked}
	}
	return conn, asked, nil
}

// handshakeError is a failure between the TCP connection and the first request.
type handshakeError struct {
	err error
	// asked is whether it came after the server had asked for a client certificate.
	asked bool
}

func (e *handshakeError) Error() string { return fmt.Sprintf("TLS handshake: %v", e.err) }
func (e *handshakeError) Unwrap() error { return e.err }
