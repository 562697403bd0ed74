package egress_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/hookline-dev/hookline/pkg/egress"
)

var onlyFirstLoopback = egress.Policy{Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}

// rebinding resolves any name to 127.0.0.1 the first time, and to 127.0.0.2 from then on.
func rebinding() *net.Resolver {
	var lookups atomic.Int32
	serve := func(conn net.Conn) {
		defer conn.Close()
		query := make([]byte, 512)
		n, _ := conn.Read(query)
		var m dnsmessage.Message
		if n < 2 || m.Unpack(query[2:n]) != nil {
			return
		}
		m.Response, m.Authoritative = true, true
		if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
				Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, byte(min(lookups.Add(1), 2))}},
			}}
		}
		answer, _ := m.Pack()
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
	}
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go serve(server)
		return client, nil
	}}
}

func serve(t *testing.T, handler http.HandlerFunc) (address string) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func proxied(t *testing.T, address string) *egress.Dialer {
	t.Helper()
	proxy, err := egress.ParseProxy("http://user:p%40ss@" + address)
	require.NoError(t, err)
	return &egress.Dialer{Policy: onlyFirstLoopback, Proxy: proxy, Resolver: rebinding()}
}

func TestNameIsJudgedEachTimeItIsDialled(t *testing.T) {
	t.Parallel()
	target := strings.Replace(serve(t, nil), "127.0.0.1", "receiver.test.", 1)
	dialer := &egress.Dialer{Policy: onlyFirstLoopback, Resolver: rebinding()}

	conn, err := dialer.Dial(t.Context(), target, false)
	require.NoError(t, err)
	require.NoError(t, conn.Close())

	var blocked *egress.BlockedError
	_, err = dialer.Dial(t.Context(), target, false)
	require.ErrorAs(t, err, &blocked)
	assert.Equal(t, egress.Loopback, blocked.Class)
}

func TestProxyIsGivenOnlyJudgedAddresses(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 2)
	dialer := proxied(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			_, _ = io.CopyN(conn, conn, 4)
		}
	}))

	conn, err := dialer.Dial(t.Context(), "receiver.test.:443", false)
	require.NoError(t, err)
	defer conn.Close()
	assert.Equal(t, "CONNECT 127.0.0.1:443 Basic dXNlcjpwQHNz", <-asked)
	_, err = io.WriteString(conn, "ping")
	require.NoError(t, err)
	echo, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, "ping", string(echo))

	var blocked *egress.BlockedError
	_, err = dialer.Dial(t.Context(), "receiver.test.:443", false)
	require.ErrorAs(t, err, &blocked)
	assert.Empty(t, asked)
}

func TestProxyThatRefusesOrHangs(t *testing.T) {
	t.Parallel()
	refusing := proxied(t, serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) }))
	_, err := refusing.Dial(t.Context(), "127.0.0.1:443", false)
	assert.Equal(t, &egress.ProxyError{Status: http.StatusProxyAuthRequired}, err)

	ctx, cancel := context.WithCancel(t.Context())
	hanging := proxied(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	_, err = hanging.Dial(ctx, "127.0.0.1:443", false)
	assert.ErrorIs(t, err, context.Canceled)
}
