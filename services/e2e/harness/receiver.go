package harness

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/hookline-dev/hookline/pkg/keypair/catest"
)

// Request is what a receiver got.
type Request struct {
	*http.Request

	// Body is the whole body.
	Body []byte
	At   time.Time
	// Try counts, from 1, the requests with this path and webhook-id.
	Try int
}

// ID returns the event's id.
func (r Request) ID() string { return r.Header.Get("Webhook-Id") }

// Script answers a request. One that writes nothing answers 200.
type Script func(w http.ResponseWriter, r Request)

// Statuses answers each event's tries with these codes in turn, and all later ones with the last.
func Statuses(codes ...int) Script {
	return func(w http.ResponseWriter, r Request) { w.WriteHeader(codes[min(r.Try, len(codes))-1]) }
}

// Hang never answers.
func Hang(_ http.ResponseWriter, r Request) {
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// Receiver is an HTTPS server that records each request before it answers. It is safe for concurrent use.
type Receiver struct {
	*httptest.Server

	mu       sync.Mutex
	script   Script
	requests []Request
	tries    map[[2]string]int
}

// ServeTLS runs handler on loopback, with HTTP/1.1 and a certificate that the system's dispatchers trust,
// until the system is closed. Each of the adjustments may change the server before it starts.
func (s *System) ServeTLS(handler http.Handler, adjustments ...func(*httptest.Server)) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{s.CA.Issue(catest.Options{}).TLS}}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	for _, adjust := range adjustments {
		adjust(server)
	}
	server.StartTLS()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.servers = append(s.servers, server)
	return server
}

// NewReceiver returns a receiver, served by [System.ServeTLS], that answers 200.
func (s *System) NewReceiver(adjustments ...func(*httptest.Server)) *Receiver {
	r := &Receiver{tries: map[[2]string]int{}}
	r.Server = s.ServeTLS(r, adjustments...)
	return r
}

// Answer sets how requests are answered from now on. A nil script answers 200.
func (r *Receiver) Answer(script Script) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.script = script
}

// Requests returns what has arrived, oldest first.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// ServeHTTP records a request that arrives whole, and has the script answer it.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, incoming *http.Request) {
	body, err := io.ReadAll(incoming.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request := Request{Request: incoming, Body: body, At: time.Now()}
	key := [2]string{request.URL.Path, request.ID()}

	r.mu.Lock()
	r.tries[key]++
	request.Try = r.tries[key]
	r.requests = append(r.requests, request)
	script := r.script
	r.mu.Unlock()

	if script != nil {
		script(w, request)
	}
}
