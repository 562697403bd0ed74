package attempt

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

func TestDecide(t *testing.T) {
	t.Parallel()
	const pending = wire.State_STATE_PENDING
	now := time.Unix(1_800_000_000, 0)
	for name, c := range map[string]struct {
		spent      int32
		kind       string
		honor      bool
		retryAfter time.Duration
		state      wire.State
		wait       time.Duration
	}{
		"success":                        {state: wire.State_STATE_SUCCEEDED},
		"success at the last":            {spent: 2, state: wire.State_STATE_SUCCEEDED},
		"first failure":                  {kind: send.KindStatus, state: pending, wait: time.Minute},
		"second failure":                 {spent: 1, kind: send.KindTimeout, state: pending, wait: time.Hour},
		"last failure":                   {spent: 2, kind: send.KindStatus, state: wire.State_STATE_DEAD},
		"the schedule was cut meanwhile": {spent: 7, kind: send.KindStatus, state: wire.State_STATE_DEAD},
		"Retry-After is off by default":  {kind: send.KindStatus, retryAfter: time.Hour, state: pending, wait: time.Minute},
		"Retry-After lengthens a wait":   {kind: send.KindStatus, honor: true, retryAfter: time.Hour, state: pending, wait: time.Hour},
		"Retry-After never shortens one": {kind: send.KindStatus, honor: true, retryAfter: time.Second, state: pending, wait: time.Minute},
	} {
		s := schedule{waits: []time.Duration{time.Minute, time.Hour}, honorRetryAfter: c.honor, speedup: 1}
		sent := send.Result{Attempt: &wire.Attempt{ErrorKind: c.kind}, RetryAfter: c.retryAfter}
		result := s.decide(&wire.Event{}, &wire.Delivery{Attempts: c.spent}, sent, now)

		assert.Equal(t, c.state, result.Outcome.GetState(), name)
		assert.Equal(t, c.spent+1, result.Outcome.GetAttempt().GetNumber(), name)
		if assert.Equal(t, c.state == pending, result.Retry != nil, name) && result.Retry != nil {
			assert.WithinRange(t, time.UnixMicro(result.Retry.GetDueMicros()), now.Add(c.wait), now.Add(c.wait+time.Millisecond), name)
		}
	}
}
