package send

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/hookline-dev/hookline/pkg/wire"
)

// tokenKey is all that a token depends on, so that other changes of a webhook keep it.
type tokenKey struct {
	webhookID, url, clientID, clientSecret, scope string
}

// tokenSource is the token that a webhook reuses, and the client that replaces it.
type tokenSource struct {
	client  *tokenClient
	kept    atomic.Pointer[token]
	fetches singleflight.Group
}

type oauth2 struct {
	*tokenSource
	reuse  bool
	sender *Sender
}

func (s *Sender) newOAuth2(e *Endpoint, w *wire.OAuth2) (method, error) {
	key := tokenKey{e.webhookID, w.GetTokenUrl(), w.GetClientId(), w.GetClientSecret(), w.GetScope()}
	client, err := newTokenClient(key, s.pools.of(nil), s.userAgent)
	if err != nil {
		return nil, fmt.Errorf("the token URL %w", err)
	}
	source, _ := s.tokens.GetOrSet(key, &tokenSource{client: client})
	return &oauth2{tokenSource: source.Value(), reuse: w.GetReuseToken(), sender: s}, nil
}

func (*oauth2) header() string { return "Authorization" }

func (m *oauth2) send(ctx context.Context, c *call) reply {
	r, used := m.sendOnce(ctx, c)
	if m.reuse && r.status == http.StatusUnauthorized {
		// Of many requests refused together, only the first drops the token, so one fetch serves all.
		m.kept.CompareAndSwap(used, nil)
		r, _ = m.sendOnce(ctx, c)
	}
	return r
}

func (m *oauth2) sendOnce(ctx context.Context, c *call) (reply, *token) {
	t, failed := m.token(ctx, c)
	if failed != nil {
		return reply{failure: failed}, nil
	}
	header := c.newHeader()
	header[m.header()] = t.header
	return c.do(ctx, nil, header, t.secrets), t
}

func (m *oauth2) token(ctx context.Context, c *call) (*token, *failure) {
	if !m.reuse {
		return m.client.fetch(ctx, c.deadline)
	}
	if t := m.kept.Load(); t.usable() {
		return t, nil
	}
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	select {
	case done := <-m.fetches.DoChan("", func() (any, error) { return m.renew(c.timeout), nil }):
		result := done.Val.(renewal) //nolint:forcetypeassert // What renew returns.
		return result.token, result.failure
	case <-ctx.Done():
		return nil, tokenFailure(endedFailure(ctx, true))
	}
}

type renewal struct {
	token   *token
	failure *failure
}

// renew serves all who wait, so it does not end with the attempt that began it.
func (m *oauth2) renew(timeout time.Duration) renewal {
	if t := m.kept.Load(); t.usable() {
		return renewal{token: t}
	}
	t, failed := m.client.fetch(m.sender.lifetime, time.Now().Add(timeout))
	m.kept.Store(t)
	return renewal{t, failed}
}
