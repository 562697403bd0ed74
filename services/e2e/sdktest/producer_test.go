package sdktest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/sdk"
	"github.com/hookline-dev/hookline/pkg/sdk/producer"
	"github.com/hookline-dev/hookline/pkg/traceparent"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	awkwardData = `{"zz":9007199254740993, "a":1.10,"s":"R&D <b> \u001B \u0000 \ud800","zz":{ }}`
	parent      = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
)

func connect(t *testing.T, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(url, append(options, nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond))...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func start(t *testing.T) (*producer.Producer, *bus.Bus) {
	t.Helper()
	cfg := bustest.NewBroker(t).Config()
	return producer.New(connect(t, cfg.URL)), bustest.Connect(t, cfg)
}

func numbered(from, count int) []sdk.Event {
	events := make([]sdk.Event, count)
	for i := range events {
		events[i] = sdk.Event{Tenant: "acme", Mode: sdk.Live, Type: "a.b", Data: []byte(`{}`), Key: strconv.Itoa(from + i)}
	}
	return events
}

// stored reads all of the events stream as fan-out would, and counts the atomic batches in it.
func stored(t *testing.T, b *bus.Bus) (events []*wire.Event, batches int) {
	t.Helper()
	reader := b.Follow(t.Context(), bus.Events, 0, bus.EventsFilter(b.Partition("acme")))
	defer reader.Close()
	for count := bustest.Count(t, b, bus.Events); len(events) < count; {
		msgs, err := reader.Next(t.Context())
		require.NoError(t, err)
		for _, msg := range msgs {
			subject, _ := bus.PublishedSubject(msg.Subject)
			e, err := event.FromNATS(subject, nil, msg.Data)
			require.NoError(t, err)
			e.Traceparent = msg.Header.Get(traceparent.Header)
			events = append(events, e)
			batches += len(msg.Header.Values("Nats-Batch-Commit"))
		}
	}
	return events, batches
}

func storedIDs(t *testing.T, b *bus.Bus) (ids []string) {
	t.Helper()
	events, _ := stored(t, b)
	for _, e := range events {
		ids = append(ids, e.GetId())
	}
	return ids
}

func fullEvent() sdk.Event {
	return sdk.Event{
		Tenant: "acme", Mode: sdk.Test, Type: "invoice.paid", Data: []byte(awkwardData), Key: "invoice 7",
		CreatedAt: time.Date(2026, 11, 3, 10, 15, 42, 123e6, time.FixedZone("", 3600)),
		Scopes:    []string{"eu", `"`}, User: sdk.User{Name: "Zoë <z>"}, OrderingKey: "customer-1",
	}
}

func assertFullEvent(t *testing.T, id string, got *wire.Event) {
	t.Helper()
	want := fullEvent()
	assert.Equal(t, event.KeyedID("acme", true, "acme.test.invoice%207"), id, "the key gives the id that Hookline would")
	assert.Equal(t, []any{id, "acme", true, want.Type, awkwardData, want.Scopes, want.User.Name, want.OrderingKey, parent},
		[]any{
			got.GetId(), got.GetTenant(), got.GetTestMode(), got.GetType(), string(got.GetData()),
			got.GetScopes(), got.GetUser().GetName(), got.GetOrderingKey(), got.GetTraceparent(),
		})
	assert.Nil(t, got.GetUser().Email)
	assert.True(t, want.CreatedAt.Equal(got.GetCreatedAt().AsTime()))
}

func TestProducerKeepsEveryField(t *testing.T) {
	t.Parallel()
	p, b := start(t)
	id, err := p.Publish(traceparent.Resume(t.Context(), parent), fullEvent())
	require.NoError(t, err)
	events, _ := stored(t, b)
	require.Len(t, events, 1)
	assertFullEvent(t, id, events[0])
	assert.Equal(t, event.MaxBytes, sdk.MaxBytes)
}

func TestProducerSharesBatchesAndKeepsEachCallInOrder(t *testing.T) {
	t.Parallel()
	const callers, each = 50, 50
	p, b := start(t)
	ids := make([][]string, callers)
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			var err error
			ids[i], err = p.PublishAll(t.Context(), numbered(i*each, each))
			assert.NoError(t, err)
		})
	}
	running.Wait()

	all := strings.Join(storedIDs(t, b), " ")
	for _, call := range ids {
		assert.Equal(t, 1, strings.Count(all, strings.Join(call, " ")))
	}
	events, batches := stored(t, b)
	assert.Len(t, events, callers*each)
	assert.Positive(t, batches)
	assert.Less(t, batches, callers)
}

func TestProducerStoresWhatIsNewAmongRepeats(t *testing.T) {
	t.Parallel()
	p, b := start(t)
	events := numbered(0, 200)
	want, err := p.PublishAll(t.Context(), events[100:120])
	require.NoError(t, err)
	ids, err := p.PublishAll(t.Context(), append(events, events[199]))
	require.NoError(t, err)
	assert.Equal(t, want, ids[100:120])
	assert.Equal(t, append(append(want, ids[:100]...), ids[120:200]...), storedIDs(t, b))
}

func TestProducerOutlastsARestartOfTheBroker(t *testing.T) {
	t.Parallel()
	broker := bustest.NewBroker(t)
	b := bustest.Connect(t, broker.Config())
	p := producer.New(connect(t, broker.Config().URL))
	events := numbered(0, 4000)
	for i := range events {
		events[i].Key = ""
	}
	var ids []string
	var running sync.WaitGroup
	running.Go(func() {
		var err error
		ids, err = p.PublishAll(t.Context(), events)
		assert.NoError(t, err)
	})
	bustest.Await(t, "some are stored", func() bool { return bustest.Count(t, b, bus.Events) > 0 })
	broker.Stop()
	broker.Start()
	running.Wait()
	assert.Equal(t, ids, storedIDs(t, bustest.Connect(t, broker.Config())))
}

func TestProducerSaysHowFarItCameWhenStorageIsFull(t *testing.T) {
	t.Parallel()
	cfg := bustest.NewBroker(t).Config()
	cfg.EventsMaxBytes = 32 << 10
	b := bustest.Connect(t, cfg)
	ids, err := producer.New(connect(t, cfg.URL)).PublishAll(t.Context(), numbered(0, 1000))
	require.ErrorIs(t, err, producer.ErrFull)
	assert.NotEmpty(t, ids)
	assert.Equal(t, ids, storedIDs(t, b))
}

func TestProducerPublishesNothingOfACallWithAnInvalidEvent(t *testing.T) {
	t.Parallel()
	p, b := start(t)
	_, err := p.PublishAll(t.Context(), append(numbered(0, 2), sdk.Event{}))
	require.ErrorIs(t, err, sdk.ErrInvalid)
	require.ErrorContains(t, err, "event 3 of 3")
	assert.Zero(t, bustest.Count(t, b, bus.Events))
}

func TestProducerNamesTheCauseWhenItGivesUp(t *testing.T) {
	t.Parallel()
	conn := connect(t, bustest.NewBroker(t).Config().URL)
	p := producer.New(conn)
	bustest.Await(t, "the error names the missing stream", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := p.PublishAll(ctx, numbered(0, 10))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		return strings.Contains(err.Error(), "no stream takes hookline.events.>")
	})
	conn.Close()
	_, err := p.PublishAll(t.Context(), numbered(0, 10))
	require.ErrorIs(t, err, nats.ErrConnectionClosed)
}

// accounts starts a broker on which producers have an account of their own, which may only publish events.
func accounts(t *testing.T) (b *bus.Bus, producerURL string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
		listen: "127.0.0.1:-1"
		jetstream {store_dir: %q}
		accounts {
			hookline {jetstream: on, users: [{user: hookline, password: h}], exports: [{service: "hookline.events.>"}]}
			producers {
				users: [{user: producer, password: p, permissions: {publish: "hookline.events.>", subscribe: "_INBOX.>"}}]
				imports: [{service: {account: hookline, subject: "hookline.events.>"}}]
			}
		}`, t.TempDir()), 0o600))
	options, err := server.ProcessConfigFile(file)
	require.NoError(t, err)
	options.NoSigs, options.NoLog = true, true
	broker, err := server.NewServer(options)
	require.NoError(t, err)
	broker.Start()
	t.Cleanup(func() {
		broker.Shutdown()
		broker.WaitForShutdown()
	})
	require.True(t, broker.ReadyForConnections(time.Minute))
	address := broker.Addr().String()
	return bustest.Connect(t, bus.Config{URL: "nats://hookline:h@" + address, EventsMaxBytes: 64 << 20}), "nats://producer:p@" + address
}

func TestProducerNeedsOnlyTheRightToPublishEvents(t *testing.T) {
	t.Parallel()
	b, url := accounts(t)
	ids, err := producer.New(connect(t, url)).PublishAll(t.Context(), numbered(0, 1001))
	require.NoError(t, err)
	assert.Equal(t, ids, storedIDs(t, b))
	_, batches := stored(t, b)
	assert.Equal(t, 1, batches)
}
