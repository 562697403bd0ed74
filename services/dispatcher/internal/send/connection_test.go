package send_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"golang.org/x/net/netutil"

	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

const noContent = "HTTP/1.1 204 No Content\r\n\r\n"

func TestConnectionsAreReusedAtHighConcurrencyAndClosed(t *testing.T) {
	t.Parallel()
	const concurrency = 200
	f := newFixture(t)
	var arrived sync.WaitGroup
	r := f.receiver(func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		answer(http.StatusOK, "ok")(w, r)
	})
	endpoint := f.endpoint(r.URL, nil)
	for range 3 {
		arrived.Add(concurrency)
		together(concurrency, func() { assert.Empty(t, endpoint.Deliver(t.Context(), event, "").Attempt.GetError()) })
	}
	assert.EqualValues(t, concurrency, r.opened.Load())

	f.sender.Close()
	assert.Eventually(t, func() bool { return r.closed.Load() == concurrency }, patience, tick)
}

func TestReceiverThatServesOneConnectionAtATimeGetsEverything(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(answer(http.StatusOK, "ok"), func(s *httptest.Server) { s.Listener = netutil.LimitListener(s.Listener, 1) })
	endpoint := f.endpoint(r.URL, nil)
	together(8, func() { assert.Empty(t, endpoint.Deliver(t.Context(), event, "").Attempt.GetError()) })
	assert.Len(t, r.requests(), 8)
}

func TestSmallRequestIsOneWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	records := make(chan []byte, 1)
	url := f.listenTLS(func(conn net.Conn) {
		// One read returns at most one TLS record.
		record := make([]byte, 16<<10)
		n, _ := conn.Read(record)
		records <- record[:n]
		_, _ = io.WriteString(conn, noContent)
	})
	f.endpoint(url, nil).Deliver(t.Context(), eventOf(2<<10), "")
	assert.True(t, bytes.HasSuffix(<-records, []byte(`"}}`)))
}

func TestSessionsAreResumedExceptByChecksAndClientCertificates(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	identity := mtls(named(f.ca, "client"), nil)
	f.deliver(r.URL, nil)
	f.deliver(r.URL, nil)
	f.endpoint(r.URL, nil).Check(t.Context())
	f.deliver(r.URL, identity)
	f.deliver(r.URL, identity)

	var resumed []bool
	for _, got := range r.requests() {
		resumed = append(resumed, got.TLS.DidResume)
	}
	assert.Equal(t, []bool{false, true, false, false, false}, resumed)
}

func TestIdleConnectionClosedAsItIsReused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var connections atomic.Int64
	endpoint := f.endpoint(f.listenTLS(func(conn net.Conn) {
		connections.Add(1)
		respond(conn, noContent)
		_, _ = conn.Read(make([]byte, 1))
	}), nil)
	for _, size := range []int{100, 100, 100, 500 << 10} {
		assert.Empty(t, endpoint.Deliver(t.Context(), eventOf(size), "").Attempt.GetError())
	}
	assert.EqualValues(t, 4, connections.Load())
}

func TestReceiverThatHangsUpIsNotFlooded(t *testing.T) {
	t.Parallel()
	for protocol, requests := range map[string]int{"HTTP/1.1": 2, "HTTP/2.0": 1} {
		f := newFixture(t)
		r := f.receiver(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/crash" {
				hangUp(w, r)
			}
		}, protocols[protocol])
		together(10, func() { f.deliver(r.URL, nil) })
		f.deliver(r.URL, nil)

		assert.Equal(t, send.KindConnection, f.deliver(r.URL+"/crash", nil).GetErrorKind())
		assert.Len(t, r.requests(), 11+requests, protocol)
	}
}

// serveOneStream speaks HTTP/2, answers the first stream, and refuses all others with a GOAWAY.
func serveOneStream(conn net.Conn, served *atomic.Int64) {
	if _, err := io.CopyN(io.Discard, conn, int64(len(h2.ClientPreface))); err != nil {
		return
	}
	framer := h2.NewFramer(conn, conn)
	_ = framer.WriteSettings()
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		if data, ok := frame.(*h2.DataFrame); ok && data.StreamID == 1 && data.StreamEnded() {
			served.Add(1)
			var status bytes.Buffer
			_ = hpack.NewEncoder(&status).WriteField(hpack.HeaderField{Name: ":status", Value: "204"})
			_ = framer.WriteHeaders(h2.HeadersFrameParam{StreamID: 1, BlockFragment: status.Bytes(), EndHeaders: true, EndStream: true})
			_ = framer.WriteGoAway(1, h2.ErrCodeNo, nil)
		}
	}
}

func TestGoAwayAfterEachRequestFailsAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var served atomic.Int64
	endpoint := f.endpoint(f.listenTLS(func(conn net.Conn) { serveOneStream(conn, &served) }, "h2"), nil)
	together(20, func() {
		for range 5 {
			assert.Empty(t, endpoint.Deliver(t.Context(), event, "").Attempt.GetError())
		}
	})
	assert.EqualValues(t, 100, served.Load())
}

// blackHole is a listener whose connections can be made to swallow all that they receive.
type blackHole struct {
	net.Listener
	generation atomic.Int64
}

func (b *blackHole) Accept() (net.Conn, error) {
	conn, err := b.Listener.Accept()
	return &fadingConn{Conn: conn, hole: b, generation: b.generation.Load()}, err
}

type fadingConn struct {
	net.Conn
	hole       *blackHole
	generation int64
}

func (c *fadingConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || c.generation == c.hole.generation.Load() {
			return n, err
		}
	}
}

func TestSilentHTTP2ConnectionIsReplacedWithinTheAttempt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	hole := &blackHole{}
	r := f.receiver(accept, http2, func(s *httptest.Server) { hole.Listener, s.Listener = s.Listener, hole })
	require.Empty(t, f.deliver(r.URL, nil).GetError())

	hole.generation.Add(1)

	assert.Empty(t, f.deliver(r.URL, nil).GetError())
	assert.Len(t, r.requests(), 2)
	assert.EqualValues(t, 2, r.opened.Load())
}

func TestEndpointThatTimedOutLeavesSharedConnectionsUntilItAnswers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var recovered atomic.Bool
	r := f.receiver(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/flaky" && !recovered.Load() {
			hang(w, r)
		}
	}, http2)
	require.Empty(t, f.deliver(r.URL+"/healthy", nil).GetError())
	flaky := f.endpoint(r.URL+"/flaky", nil, timeout(2*time.Second))
	require.Equal(t, send.KindTimeout, flaky.Deliver(t.Context(), event, "").Attempt.GetErrorKind())

	recovered.Store(true)
	for range 2 {
		require.Empty(t, flaky.Deliver(t.Context(), event, "").Attempt.GetError())
	}

	var shared []bool
	for _, got := range r.requests() {
		shared = append(shared, got.RemoteAddr == r.requests()[0].RemoteAddr)
	}
	assert.Equal(t, []bool{true, true, false, true}, shared)
}

func TestAbandonedHandshakeEnds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	closed := make(chan struct{})
	address := listen(t, func(conn net.Conn) {
		_, _ = io.Copy(io.Discard, conn)
		close(closed)
	})
	attempt := f.deliver("https://"+address, nil, timeout(500*time.Millisecond))
	assert.Equal(t, "no connection was made within the timeout", attempt.GetError())
	select {
	case <-closed:
	case <-time.After(patience):
		t.Fatal("the connection is still open")
	}
}

func TestTLS11IsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	r := f.receiver(accept, func(s *httptest.Server) { s.TLS.MinVersion, s.TLS.MaxVersion = tls.VersionTLS10, tls.VersionTLS11 })
	attempt := f.deliver(r.URL, nil)
	assert.Equal(t, send.KindTLS, attempt.GetErrorKind())
	assert.Contains(t, attempt.GetError(), "protocol version")
}
