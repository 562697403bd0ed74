package partition

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
)

// Room pauses fan-out while the broker holds too much unfinished work. The streams that hold it
// feed each other, so a limit on them could lock; this way the events stream fills, and refuses.
type Room struct {
	bus      *bus.Bus
	maxBytes int64
	full     atomic.Bool
	// entries counts the calls of await, and measured is their count at the last measure.
	entries  atomic.Uint64
	measured uint64
}

// NewRoom returns a Room that is open until [Room.Measure] finds otherwise.
func NewRoom(b *bus.Bus, maxBytes int64) *Room {
	return &Room{bus: b, maxBytes: maxBytes, measured: math.MaxUint64}
}

// Measure opens or closes the room, unless it is open and unused. Being full is an error.
func (r *Room) Measure(ctx context.Context) error {
	entries := r.entries.Load()
	if entries == r.measured && !r.full.Load() {
		return nil
	}
	var used int64
	for _, s := range []bus.Stream{bus.Deliveries, bus.Waiting, bus.Parked} {
		info, err := r.bus.Info(ctx, s)
		if err != nil {
			return err
		}
		used += int64(info.State.Bytes)
	}
	r.measured = entries
	if r.full.Store(used >= r.maxBytes); r.full.Load() {
		return fmt.Errorf("paused: unfinished deliveries take %d bytes, and the limit is %d", used, r.maxBytes)
	}
	return nil
}

func (r *Room) await(ctx context.Context) error {
	for r.entries.Add(1); r.full.Load(); {
		if err := health.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
