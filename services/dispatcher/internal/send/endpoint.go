package send

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// envelopeBytes is room for a usual envelope, so that a body is allocated once.
const envelopeBytes = 256

var contentTypeJSON = []string{"application/json"}

// Endpoint sends to one version of a webhook. It is safe for concurrent use, and needs no closing.
type Endpoint struct {
	pools     *pools
	webhookID string
	url       *url.URL
	profile   *profile.Profile
	timeout   time.Duration
	method    method
	// header is what all requests have.
	header        http.Header
	secretHeaders []string
	// secrets is put off, since most responses have no body to search.
	secrets func() secrets
	// stalled is set from a timeout until any other outcome, and keeps requests off the shared connections.
	// Those may be dead; and if the receiver is at fault, bodies that it leaves unread use up the
	// window of an HTTP/2 connection for every webhook on that host.
	stalled atomic.Bool
}

// Result is how an attempt went.
type Result struct {
	// Attempt lacks its number and trace id. Its slices may be shared, and must not be changed.
	Attempt *wire.Attempt
	// RetryAfter is what a failing receiver asked for, or zero.
	RetryAfter time.Duration
}

// Endpoint opens a webhook's credentials. An error is Hookline's own fault, such as a missing key.
func (s *Sender) Endpoint(w *wire.Webhook) (*Endpoint, error) {
	credentials, err := s.keyring.OpenCredentials(w.GetId(), w.GetSealedCredentials())
	if err != nil {
		return nil, err
	}
	p, ok := profile.Lookup(w.GetProfile())
	if !ok {
		return nil, fmt.Errorf("webhook %s has the unknown profile %q", w.GetId(), w.GetProfile())
	}
	e := &Endpoint{
		pools:     s.pools,
		webhookID: w.GetId(),
		profile:   p,
		timeout:   cmp.Or(w.GetTimeout().AsDuration(), p.Timeout),
		header:    http.Header{"User-Agent": {s.userAgent}},
		secrets:   sync.OnceValue(func() secrets { return secretsOf(credentials) }),
	}
	if e.url, err = egress.ParseURL(w.GetUrl()); err != nil {
		return nil, fmt.Errorf("the URL of webhook %s %w", w.GetId(), err)
	}
	if e.method, err = s.method(e, credentials); err != nil {
		return nil, fmt.Errorf("the credentials of webhook %s: %w", w.GetId(), err)
	}
	if name := e.method.header(); name != "" {
		e.secretHeaders = append(e.secretHeaders, strings.ToLower(name))
	}
	for name, value := range credentials.GetHeaders() {
		e.header.Set(name, strings.Trim(value, " \t"))
		e.secretHeaders = append(e.secretHeaders, strings.ToLower(name))
	}
	slices.Sort(e.secretHeaders)
	return e, nil
}

// Deliver makes one attempt. The webhook's timeout covers all of it, a token request or a second
// certificate too. If ctx ends first, the attempt fails as [KindInterrupted].
func (e *Endpoint) Deliver(ctx context.Context, event *wire.Event, webhookName string) Result {
	body := make([]byte, 0, len(event.GetData())+envelopeBytes)
	body = e.profile.AppendBody(body, event, e.webhookID, webhookName)
	return e.run(ctx, &call{Endpoint: e, eventID: event.GetId(), body: body})
}

// Check makes the URL check: a HEAD request on a new connection, with the token or client
// certificate of a delivery. Of the response it keeps only the status.
func (e *Endpoint) Check(ctx context.Context) *wire.Attempt {
	return e.run(ctx, &call{Endpoint: e}).Attempt
}

func (e *Endpoint) run(ctx context.Context, c *call) Result {
	started := time.Now()
	c.deadline = started.Add(e.timeout)
	r := e.method.send(ctx, c)
	attempt := &wire.Attempt{
		StartedMicros:  started.UnixMicro(),
		DurationMicros: time.Since(started).Microseconds(),
		StatusCode:     int32(r.status),
		Response:       r.body,
		Timestamp:      c.timestamp,
		Certificate:    c.certificate,
	}
	if c.timestamp != 0 {
		attempt.SecretHeaders = e.secretHeaders
	}
	if r.failure == nil && r.status/100 != 2 {
		r.failure = statusFailure(r.status, c.isCheck())
	}
	if r.failure == nil {
		return Result{Attempt: attempt}
	}
	attempt.ErrorKind, attempt.Error = r.failure.kind, strings.ToValidUTF8(r.failure.text, "\uFFFD")
	return Result{Attempt: attempt, RetryAfter: retryAfter(r.header.Get("Retry-After"), time.Now())}
}

// call is an attempt or a URL check under way. Its method may send it twice.
type call struct {
	*Endpoint
	eventID  string
	body     []byte
	deadline time.Time

	// What the last request was sent with.
	timestamp   int64
	certificate string
}

func (c *call) isCheck() bool { return c.body == nil }

// newHeader returns the headers of a request that is about to be sent, without its proof.
func (c *call) newHeader() http.Header {
	header := maps.Clone(c.header)
	if !c.isCheck() {
		c.timestamp = time.Now().Unix()
		header["Content-Type"] = contentTypeJSON
		header[signing.HeaderID] = []string{c.eventID}
		header[signing.HeaderTimestamp] = []string{strconv.FormatInt(c.timestamp, 10)}
	}
	return header
}

// do makes one request as id, which may be nil. Proof is the token or signature in its header, if any.
func (c *call) do(ctx context.Context, id *identity, header http.Header, proof secrets) reply {
	req := request{method: http.MethodPost, url: c.url, header: header, body: c.body, deadline: c.deadline}
	if c.isCheck() {
		req.method, req.ownConnection = http.MethodHead, true
	} else {
		req.bodyLimit, req.ownConnection = maxResponseBytes+maxSecretBytes, c.stalled.Load()
	}
	r := c.pools.of(id).do(ctx, req)
	c.stalled.Store(r.failure != nil && r.failure.kind == KindTimeout)
	if len(r.body) > 0 {
		r.body = slices.Concat(c.secrets(), proof).redact(r.body, r.cut, maxResponseBytes)
	}
	return r
}
