package http1_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/http1"
)

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

var target = &url.URL{Scheme: "https", Host: "localhost", Path: "/"}

func newPool(t *testing.T) *http1.Pool {
	t.Helper()
	p := &http1.Pool{MaxIdle: 2, IdleTimeout: time.Minute, MaxHeaderBytes: 8 << 10}
	t.Cleanup(p.CloseIdle)
	return p
}

// connect returns both ends of a TLS connection.
func connect(t *testing.T) (client, server *tls.Conn) {
	t.Helper()
	ca := catest.New()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	near, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	far, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })

	client = tls.Client(near, &tls.Config{RootCAs: ca.Pool(), ServerName: "127.0.0.1"})
	server = tls.Server(far, &tls.Config{Certificates: []tls.Certificate{ca.Issue(catest.Options{}).TLS}})
	shaken := make(chan error)
	go func() { shaken <- server.HandshakeContext(t.Context()) }()
	require.NoError(t, client.HandshakeContext(t.Context()))
	require.NoError(t, <-shaken)
	return client, server
}

func post(ctx context.Context, c *http1.Conn, size int) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(make([]byte, size)))
	if err != nil {
		return nil, err
	}
	return c.RoundTrip(ctx, req, time.Now().Add(time.Minute))
}

// exchange has the server take a whole request and write its answer, and returns the body that the client reads.
func exchange(t *testing.T, c *http1.Conn, server net.Conn, size int, answer ...string) string {
	t.Helper()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		req, err := http.ReadRequest(bufio.NewReader(server))
		if assert.NoError(t, err) {
			n, _ := io.Copy(io.Discard, req.Body)
			assert.EqualValues(t, size, n)
		}
		for _, part := range answer {
			_, _ = io.WriteString(server, part)
		}
	}()
	resp, err := post(t.Context(), c, size)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	<-answered
	return string(body)
}

func awaitHangUp(t *testing.T, server net.Conn) {
	t.Helper()
	require.NoError(t, server.SetReadDeadline(time.Now().Add(30*time.Second)))
	_, err := io.Copy(io.Discard, server)
	assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the connection is still open")
}

func TestConnectionIsUsedAgainAfterAWholeResponse(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	client, server := connect(t)
	c := p.Adopt(target, client)
	for _, size := range []int{0, 1 << 10, 512 << 10} {
		for _, answer := range []string{
			ok,
			"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
			"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" + ok,
		} {
			assert.Equal(t, "ok", exchange(t, c, server, size, answer))
			require.Nil(t, p.Take(&url.URL{Scheme: "http", Host: target.Host}))
			c = p.Take(target)
			require.NotNil(t, c, "%d bytes, %q", size, answer)
		}
	}
}

// Bytes that nobody asked for would be taken for the answer to the next delivery.
func TestConnectionThatSaidMoreIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer []string
		later  string
	}{
		"in the same record": {answer: []string{ok + ok}},
		"in the next record": {answer: []string{ok, ok}},
		"while idle":         {answer: []string{ok}, later: "HTTP/1.1 408 Request Timeout\r\n\r\n"},
		"that it will close": {answer: []string{"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPool(t)
			client, server := connect(t)
			assert.Equal(t, "ok", exchange(t, p.Adopt(target, client), server, 1, c.answer...))
			_, _ = io.WriteString(server, c.later)
			assert.Nil(t, p.Take(target))
			awaitHangUp(t, server)
		})
	}
}

func TestConnectionThatTheServerClosedIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	client, server := connect(t)
	exchange(t, p.Adopt(target, client), server, 1, ok)
	require.NoError(t, server.NetConn().Close())
	assert.Nil(t, p.Take(target))
}

func TestAnswerThatDoesNotWaitForTheBodyCounts(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	client, server := connect(t)
	_, err := io.WriteString(server, "HTTP/1.1 413 Content Too Large\r\nContent-Length: 0\r\n\r\n")
	require.NoError(t, err)
	resp, err := post(t.Context(), p.Adopt(target, client), 64<<20)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	assert.Equal(t, http.StatusRequestEntityTooLarge, resp.StatusCode)
	assert.Nil(t, p.Take(target), "the rest of the body would precede the next request")
}

func TestServerThatAnswersFirstGetsTheWholeBody(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	client, server := connect(t)
	const size = 8 << 20 // More than the sockets hold.
	_, err := io.WriteString(server, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
	require.NoError(t, err)
	read := make(chan int64)
	go func() {
		n, _ := io.CopyN(io.Discard, server, size)
		read <- n
	}()
	resp, err := post(t.Context(), p.Adopt(target, client), size)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	assert.EqualValues(t, size, <-read)
}

func TestUnreadBodyEndsTheConnection(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	client, server := connect(t)
	_, err := io.WriteString(server, "HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
	require.NoError(t, err)
	resp, err := post(t.Context(), p.Adopt(target, client), 1)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	assert.Nil(t, p.Take(target))
	awaitHangUp(t, server)
}

func TestHeadersAreBoundedAllTogether(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{
		"HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", 9<<10) + "\r\n\r\n",
		strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 400) + ok,
	} {
		client, server := connect(t)
		_, err := io.WriteString(server, answer)
		require.NoError(t, err)
		_, err = post(t.Context(), newPool(t).Adopt(target, client), 1) //nolint:bodyclose // There is none.
		assert.Error(t, err)
	}
}

func TestContextEndsARequest(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 64 << 20} {
		client, server := connect(t)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			defer cancel()
			_, _ = server.Read(make([]byte, 1))
		}()
		_, err := post(ctx, newPool(t).Adopt(target, client), size) //nolint:bodyclose // There is none.
		require.Error(t, err)
		awaitHangUp(t, server)
	}
}

func TestOldestConnectionMakesRoom(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	var servers []net.Conn
	for _, host := range []string{"a", "b", "c"} {
		client, server := connect(t)
		exchange(t, p.Adopt(&url.URL{Host: host}, client), server, 1, ok)
		servers = append(servers, server)
	}
	awaitHangUp(t, servers[0])
	assert.Nil(t, p.Take(&url.URL{Host: "a"}))
	assert.NotNil(t, p.Take(&url.URL{Host: "b"}))
	assert.NotNil(t, p.Take(&url.URL{Host: "c"}))
}

func TestIdleConnectionsExpire(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	p.IdleTimeout = time.Millisecond
	for range 2 {
		client, server := connect(t)
		exchange(t, p.Adopt(target, client), server, 1, ok)
		awaitHangUp(t, server)
	}
}
