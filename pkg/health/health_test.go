package health_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/health"
)

var errDown = errors.New("down")

func started() *health.Monitor {
	m := health.NewMonitor(slog.New(slog.DiscardHandler))
	m.Started()
	return m
}

func TestAServiceIsNotReadyBeforeItHasStarted(t *testing.T) {
	t.Parallel()
	assert.NotEmpty(t, health.NewMonitor(slog.New(slog.DiscardHandler)).Problems())
	assert.Empty(t, started().Problems())
}

func TestATaskIsAProblemWhileItIsRetried(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		m, recovery := started(), time.Now().Add(time.Minute)
		go func() {
			assert.NoError(t, m.Retry(t.Context(), "write", func(context.Context) error {
				if time.Now().Before(recovery) {
					return errDown
				}
				return nil
			}))
		}()
		time.Sleep(59 * time.Second)
		assert.Equal(t, map[string]string{"write": "down"}, m.Problems())
		time.Sleep(2 * time.Second)
		assert.Empty(t, m.Problems())
	})
}

func TestAPermanentErrorEndsRetrying(t *testing.T) {
	t.Parallel()
	m := started()
	require.ErrorIs(t, m.Retry(t.Context(), "write", func(context.Context) error { return health.Permanent(errDown) }), errDown)
	assert.Empty(t, m.Problems())
}

func TestARareTaskThatFailedIsSoonTriedAgain(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		passes := 0
		started().Every(ctx, "expire", time.Hour, func(context.Context) error {
			if passes++; passes == 1 {
				return errDown
			}
			return nil
		})
		assert.Equal(t, 2, passes)
	})
}
