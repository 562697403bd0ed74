package cache_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/cache"
)

// source has one value, which is missing while it is zero. Its answers take a while to arrive.
type source struct {
	value, loads atomic.Int64
	delay        time.Duration
}

func (s *source) load(ctx context.Context, key string, _ *int64) (int64, error) {
	s.loads.Add(1)
	value := s.value.Load()
	time.Sleep(s.delay)
	if value == 0 {
		return 0, problem.NotFound("value", key)
	}
	return value, ctx.Err()
}

func TestCallersShareOneLoadForEachLifetime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &source{delay: time.Millisecond}
		c := cache.New(time.Second, s.load)
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		for round := int64(1); round <= 3; round++ {
			s.value.Store(round)
			var calls sync.WaitGroup
			for i := range 10 {
				calls.Go(func() {
					time.Sleep(time.Duration(i/5) * time.Second / 2)
					got, err := c.Get(gone, "k")
					assert.Equal(t, round, got)
					assert.NoError(t, err)
				})
			}
			time.Sleep(time.Second)
			calls.Wait()
			assert.Equal(t, round, s.loads.Load())
		}
	})
}

func TestJoiningASlowLoadGivesNoStaleAnswer(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		before int64
		later  time.Duration
	}{{before: 0, later: time.Millisecond}, {before: 1, later: time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			s := &source{delay: 2 * time.Second}
			s.value.Store(c.before)
			values := cache.New(time.Second, s.load)
			go func() { _, _ = values.Get(t.Context(), "k") }()
			time.Sleep(c.later)
			s.value.Store(2)
			got, err := values.Get(t.Context(), "k")
			require.NoError(t, err)
			assert.EqualValues(t, 2, got)
		})
	}
}

func TestAnExpiredValueOutlastsAFaultButNotItsDeletion(t *testing.T) {
	t.Parallel()
	var (
		failure error
		known   []bool
	)
	c := cache.New(0, func(_ context.Context, _ string, last *int) (int, error) {
		known = append(known, last != nil)
		return 1, failure
	})
	for _, failure = range []error{nil, errors.New("down"), problem.NotFound("value", "k"), nil} {
		_, err := c.Get(t.Context(), "k")
		assert.Equal(t, failure, err)
	}
	assert.Equal(t, []bool{false, true, true, false}, known)
}
