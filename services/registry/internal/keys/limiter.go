package keys

import (
	"math"
	"net/http"

	"golang.org/x/time/rate"

	"github.com/hookline-dev/hookline/pkg/problem"
)

// Limiter holds a tenant's requests to their rate. It is safe for concurrent use.
type Limiter struct{ bucket *rate.Limiter }

// NewLimiter returns a limiter that allows a second's requests at once.
func (c Config) NewLimiter() *Limiter {
	return &Limiter{rate.NewLimiter(rate.Limit(c.TenantRate), int(math.Ceil(c.TenantRate)))}
}

// Admit counts a request, or refuses it.
func (l *Limiter) Admit() error {
	if l.bucket.Allow() {
		return nil
	}
	return problem.New(http.StatusTooManyRequests, "rate_limited", "a tenant's key may make %g requests a second", l.bucket.Limit())
}
