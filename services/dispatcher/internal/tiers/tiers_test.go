package tiers

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
)

func TestAWaitThatHasJustBegunTakesItsOwnTier(t *testing.T) {
	t.Parallel()
	for _, own := range tiers {
		assert.Equal(t, own, tierFor(own.delay-200*time.Millisecond))
	}
}

func TestAnyWaitEndsOnTimeAfterAFewHops(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		now := time.Unix(0, 0)
		due := now.Add(time.Duration(rapid.Int64Range(1, int64(24*time.Hour)).Draw(t, "wait")))
		for hops := 0; now.Before(due); hops++ {
			require.Less(t, hops, 25)
			now = tierFor(due.Sub(now)).release(now, due)
		}
		require.Equal(t, due, now)
	})
}

func TestEachRetryComesOutOnceAndNeverEarly(t *testing.T) {
	t.Parallel()
	broker := bustest.NewBroker(t)
	b, log := bustest.Connect(t, broker.Config()), bustest.Logger(t)
	bustest.Go(t, func(ctx context.Context) { Mover{Bus: b, Log: log, Monitor: health.NewMonitor(log)}.Run(ctx) })

	const n = 300
	now := time.Now()
	plan := NewPlan(now)
	for i := range n {
		plan.Add(&wire.Event{Tenant: "acme"}, &wire.Delivery{Run: int32(i), DueMicros: now.Add(time.Duration(i) * 10 * time.Millisecond).UnixMicro()})
	}
	plan.Add(&wire.Event{Tenant: "acme"}, &wire.Delivery{DueMicros: now.Add(time.Hour).UnixMicro()})
	for _, msg := range plan.Messages() {
		_, err := b.Append(t.Context(), msg)
		require.NoError(t, err)
	}

	reader := b.Follow(t.Context(), bus.Deliveries, 0, bus.DueSubject(b.Partition("acme")))
	defer reader.Close()
	for seen := map[int32]bool{}; len(seen) < n; {
		msgs, err := reader.Next(t.Context())
		require.NoError(t, err)
		for _, msg := range msgs {
			var batch wire.Batch
			require.NoError(t, msg.Decode(&batch))
			for _, parcel := range batch.GetParcels() {
				d := parcel.GetDeliveries()[0]
				require.GreaterOrEqual(t, msg.Time.UnixMicro(), d.GetDueMicros())
				require.False(t, seen[d.GetRun()])
				seen[d.GetRun()] = true
			}
		}
	}
	bustest.Await(t, "only the long wait is left", func() bool { return bustest.Count(t, b, bus.Waiting) == 1 })
}
