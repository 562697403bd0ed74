package bus_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
)

func TestTheBrokerAndTheRegistryChooseTheSamePartition(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t, bustest.NewBroker(t).Config())
	for i := range 50 {
		tenant := fmt.Sprint("tenant-", i)
		subject := bus.EventsPrefix + tenant + ".live.published.twice"
		_, err := b.Publish(t.Context(), nats.NewMsg(subject))
		require.NoError(t, err)

		stored, err := b.Last(t.Context(), bus.Events, bus.EventsFilter(b.Partition(tenant)))
		require.NoError(t, err)
		original, published := bus.PublishedSubject(stored.Subject)
		assert.True(t, published)
		assert.Equal(t, subject, original)
	}
}

func TestReaderMissesAndRepeatsNothingAcrossRestarts(t *testing.T) {
	t.Parallel()
	broker := bustest.NewBroker(t)
	b := bustest.Connect(t, broker.Config())
	reader := b.Follow(t.Context(), bus.Deliveries, 0, bus.DeliveriesFilter(1))
	defer reader.Close()

	// More than a reader gathers, so that some are in transit when the broker stops.
	const rounds, each = 2, 60
	var got []string
	for round := range rounds {
		for i := range each {
			e := &wire.Event{Id: strconv.Itoa(round*each + i), Data: make([]byte, 100<<10)}
			bustest.Append(t, b, bus.DueSubject(1), e)
			bustest.Append(t, b, bus.DueSubject(2), &wire.Event{})
		}
		broker.Stop()
		broker.Start()
	}
	for len(got) < rounds*each {
		msgs, err := reader.Next(t.Context())
		require.NoError(t, err)
		for _, msg := range msgs {
			var e wire.Event
			require.NoError(t, msg.Decode(&e))
			require.Equal(t, strconv.Itoa(len(got)), e.GetId())
			got = append(got, e.GetId())
		}
	}
}

func TestReaderKeepsUpWithMessagesOfNearlyAPull(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t, bustest.NewBroker(t).Config())
	const count = 60
	for i := range count {
		bustest.Append(t, b, bus.DueSubject(0), &wire.Event{Data: make([]byte, (100+i%4*300)<<10)})
	}
	reader, read := b.Follow(t.Context(), bus.Deliveries, 0, bus.DeliveriesFilter(0)), 0
	defer reader.Close()
	for read < count {
		msgs, err := reader.Next(t.Context())
		require.NoError(t, err)
		read += len(msgs)
	}
	info, err := b.Info(t.Context(), bus.Deliveries)
	require.NoError(t, err)
	assert.Equal(t, 1, info.State.Consumers, "it stood still until its consumer was replaced")
}

func TestReaderIsNotFooledByMessagesThatLookLikeTheServers(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t, bustest.NewBroker(t).Config())
	reader := b.Follow(t.Context(), bus.Events, 0, bus.EventsFilter(b.Partition("acme")))
	defer reader.Close()
	for _, status := range []string{"100", "408", "409", "503"} {
		_, err := b.Publish(t.Context(), &nats.Msg{Subject: bus.EventsPrefix + "acme.live.a", Header: nats.Header{"Status": {status}}})
		require.NoError(t, err)
		bustest.Await(t, "the message is read", func() bool { return len(reader.Take()) == 1 })
	}
}

func TestReaderFindsALastMessageThatNeverArrived(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t, bustest.NewBroker(t).Config())
	reader := b.Follow(t.Context(), bus.Deliveries, 0, bus.DeliveriesFilter(0))
	defer reader.Close()
	js, err := jetstream.New(b.Conn())
	require.NoError(t, err)
	stream, err := js.Stream(t.Context(), string(bus.Deliveries))
	require.NoError(t, err)
	var name string
	bustest.Await(t, "it has a consumer", func() bool {
		name = <-stream.ConsumerNames(t.Context()).Name()
		return name != ""
	})
	// A paused consumer sends heartbeats and nothing else, as does one whose last message was lost.
	_, err = stream.PauseConsumer(t.Context(), name, time.Now().Add(time.Hour))
	require.NoError(t, err)
	bustest.Append(t, b, bus.DueSubject(0), &wire.Event{})
	bustest.Await(t, "the message is read", func() bool { return len(reader.Take()) == 1 })
}

func TestAServiceStartsOverOnAnEmptyBroker(t *testing.T) {
	t.Parallel()
	broker := bustest.NewBroker(t)
	sessions := make(chan *bus.Bus)
	monitor, cfg := health.NewMonitor(bustest.Logger(t)), broker.Config()
	bustest.Go(t, func(ctx context.Context) {
		assert.NoError(t, bus.Run(ctx, "test", cfg, monitor, bus.AllStreams(), func(ctx context.Context, b *bus.Bus) error {
			monitor.Started()
			sessions <- b
			<-ctx.Done()
			return ctx.Err()
		}))
	})
	first := <-sessions

	broker.Stop()
	bustest.Await(t, "the service is not ready", func() bool { return len(monitor.Problems()) > 0 })
	broker.Wipe()
	broker.Start()

	second := <-sessions
	assert.NotEqual(t, first.Installation(), second.Installation())
	_, err := first.Append(t.Context(), bus.NewMessage(bus.DueSubject(0), &wire.Batch{}))
	require.Error(t, err, "a position from the old broker must not reach the new one")
	assert.Zero(t, bustest.Count(t, second, bus.Deliveries))
}

func TestPartitionsCannotBeChanged(t *testing.T) {
	t.Parallel()
	cfg := bustest.NewBroker(t).Config()
	bustest.Connect(t, cfg)
	cfg.Partitions = 3
	err := bus.Run(t.Context(), "test", cfg, health.NewMonitor(bustest.Logger(t)), nil, nil)
	require.ErrorContains(t, err, "has 4 partitions")
}

func TestOpeningABookmarkShutsOutTheOwnerBefore(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t, bustest.NewBroker(t).Config())
	old, err := b.OpenBookmark(t.Context(), bus.FanoutKey(0), &wire.Checkpoint{})
	require.NoError(t, err)
	require.NoError(t, old.Save(t.Context(), &wire.Checkpoint{Sequence: 7}))

	var inherited wire.Checkpoint
	_, err = b.OpenBookmark(t.Context(), bus.FanoutKey(0), &inherited)
	require.NoError(t, err)
	assert.EqualValues(t, 7, inherited.GetSequence())
	require.ErrorIs(t, old.Save(t.Context(), &wire.Checkpoint{Sequence: 8}), bus.ErrConflict)
}

func TestAConditionalWriteThatIsTriedAgainIsNoConflict(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t, bustest.NewBroker(t).Config())
	msg := bus.FanoutKey(0).Message(&wire.Checkpoint{}, 0)
	first, err := b.Append(t.Context(), msg)
	require.NoError(t, err)
	again, err := b.Append(t.Context(), msg)
	require.NoError(t, err)
	assert.Equal(t, first, again)
}

func TestAFullStreamRefusesAndForgetsWhatItRefused(t *testing.T) {
	t.Parallel()
	cfg := bustest.NewBroker(t).Config()
	cfg.EventsMaxBytes = 100 << 10
	b := bustest.Connect(t, cfg)
	keyed := func(id string) *nats.Msg {
		msg := bus.NewMessage(bus.IntakeSubject(0), &wire.Intake{ClaimedId: strings.Repeat("x", 60<<10)})
		msg.Header.Set(jetstream.MsgIDHeader, id)
		return msg
	}
	first, err := b.Publish(t.Context(), keyed("a"))
	require.NoError(t, err)
	_, err = b.Publish(t.Context(), keyed("b"))
	require.ErrorIs(t, err, bus.ErrFull)
	require.ErrorIs(t, b.PublishAtomic(t.Context(), []*nats.Msg{keyed("b"), keyed("c")}), bus.ErrFull)

	require.NoError(t, b.Delete(t.Context(), bus.Events, first.Sequence))
	require.NoError(t, b.Delete(t.Context(), bus.Events, first.Sequence), "deleting twice")
	ack, err := b.Publish(t.Context(), keyed("b"))
	require.NoError(t, err)
	assert.False(t, ack.Duplicate)
}

func TestTrimmingKeepsWhatAnyReaderNeeds(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t, bustest.NewBroker(t).Config())
	for range 10 {
		bustest.Append(t, b, bus.MatchedSubject(0), &wire.Batch{})
	}
	save := func(key bus.Key, c *wire.Checkpoint) {
		bookmark, err := b.OpenBookmark(t.Context(), key, &wire.Checkpoint{})
		require.NoError(t, err)
		require.NoError(t, bookmark.Save(t.Context(), c))
	}
	left := func(n int) {
		bustest.Await(t, "the stream is trimmed", func() bool { return bustest.Count(t, b, bus.Deliveries) <= n })
		require.Equal(t, n, bustest.Count(t, b, bus.Deliveries))
	}
	save(bus.DispatcherKey(0), &wire.Checkpoint{Sequence: 10, Open: []*wire.Progress{{Sequence: 4}}})
	save(bus.HistoryKey, &wire.Checkpoint{Sequence: 8})
	defer b.StartTrimming(t.Context(), bus.Deliveries, append(b.DispatcherCursors(), bus.HistoryCursors()...))()

	left(7)
	save(bus.DispatcherKey(0), &wire.Checkpoint{Sequence: 10})
	left(2)
}
