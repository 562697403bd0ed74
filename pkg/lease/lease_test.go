package lease_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/lease"
)

const partitions = 4

// owners fails the test if two replicas ever hold a valid lease on one partition.
type owners struct {
	t  *testing.T
	mu sync.Mutex
	// by holds each replica's leases.
	by map[string]map[int]*lease.Lease
}

func (o *owners) join(b *bus.Bus, name string) (stop func()) {
	log := bustest.Logger(o.t)
	cfg := lease.Config{Service: "test", Partitions: partitions, Replica: name, Log: log, Monitor: health.NewMonitor(log)}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.by[name] = map[int]*lease.Lease{}
	return bustest.Go(o.t, func(ctx context.Context) {
		lease.Run(ctx, b, cfg, func(_ context.Context, l *lease.Lease) error {
			o.mu.Lock()
			for other, leases := range o.by {
				if held := leases[l.Partition]; held != nil {
					assert.False(o.t, held.Valid(), "%s took partition %d from %s", name, l.Partition, other)
				}
			}
			o.by[name][l.Partition] = l
			o.mu.Unlock()

			<-l.Draining().Done()
			o.mu.Lock()
			defer o.mu.Unlock()
			delete(o.by[name], l.Partition)
			return nil
		})
	})
}

func (o *owners) await(name string, n int) {
	bustest.Await(o.t, name+" has its share", func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return len(o.by[name]) == n
	})
}

func TestPartitionsAreSharedAndHandedOver(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t, bustest.NewBroker(t).Config())
	o := &owners{t: t, by: map[string]map[int]*lease.Lease{}}
	stopFirst := o.join(b, "first")
	o.await("first", partitions)
	o.join(b, "second")
	o.await("second", partitions/2)
	stopFirst()
	o.await("second", partitions)
}

func TestANewReplicaDoesNotWaitForOwnersThatAreLongDead(t *testing.T) {
	t.Parallel()
	cfg := bustest.NewBroker(t).Config()
	o := &owners{t: t, by: map[string]map[int]*lease.Lease{}}
	doomed, b := bustest.Connect(t, cfg), bustest.Connect(t, cfg)
	o.join(doomed, "doomed")
	o.await("doomed", partitions)
	doomed.Conn().Close()
	lastWrite := func() bus.Message {
		msg, err := b.Read(t.Context(), bus.LeasesKey("test"))
		require.NoError(t, err)
		return msg
	}
	bustest.Await(t, "the table is old", func() bool { return time.Since(lastWrite().Time) > 6*time.Second })
	before := lastWrite().Sequence
	o.join(b, "heir")
	o.await("heir", partitions)
	assert.Less(t, lastWrite().Sequence-before, uint64(5), "it waited for five renewals")
}

func TestASilentReplicaLosesItsPartitions(t *testing.T) {
	t.Parallel()
	cfg := bustest.NewBroker(t).Config()
	o := &owners{t: t, by: map[string]map[int]*lease.Lease{}}
	doomed := bustest.Connect(t, cfg)
	o.join(doomed, "doomed")
	o.await("doomed", partitions)
	doomed.Conn().Close()
	o.join(bustest.Connect(t, cfg), "heir")
	o.await("heir", partitions)
}
