package ingest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/ingest"
)

type allBut string

func (unknown allBut) Exists(_ context.Context, tenant string) error {
	if tenant == string(unknown) {
		return problem.NotFound("tenant", tenant)
	}
	return nil
}

type noSchemas struct{}

func (noSchemas) CheckSchema(*wire.Event) error { return nil }

func start(t *testing.T) (*ingest.Service, *bus.Bus) {
	t.Helper()
	b := bustest.Connect(t, bustest.NewBroker(t).Config())
	return ingest.New(b, allBut("nobody"), noSchemas{}), b
}

func body(extra string) []byte { return []byte(`{` + extra + `"type":"a","testMode":false,"data":{}}`) }

func withID(id string) string { return `"id":"` + id + `",` }

// stored returns the ids of the events on the broker, in order.
func stored(t *testing.T, b *bus.Bus) (ids []string) {
	t.Helper()
	for after := uint64(0); ; {
		msg, err := b.Next(t.Context(), bus.Events, ">", after)
		if errors.Is(err, bus.ErrNotFound) {
			return ids
		}
		require.NoError(t, err)
		var intake wire.Intake
		require.NoError(t, msg.Decode(&intake))
		for _, e := range intake.GetEvents() {
			ids = append(ids, e.GetId())
		}
		after = msg.Sequence
	}
}

func TestParallelRepeatsAreOneEvent(t *testing.T) {
	t.Parallel()
	fixed := uuid.NewString()
	for name, request := range map[string]func(i int) (key, extra string){
		"one key":            func(int) (string, string) { return "order 1\r\n", "" },
		"one id":             func(int) (string, string) { return "", withID(fixed) },
		"one key, many ids":  func(int) (string, string) { return "k", withID(uuid.NewString()) },
		"one id, many keys":  func(i int) (string, string) { return fmt.Sprint(i), withID(fixed) },
		"one key, some ids ": func(i int) (string, string) { return "k", strings.Repeat(withID(fixed), i%2) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, b := start(t)
			answers := make([]string, 20)
			var running sync.WaitGroup
			for i := range answers {
				running.Go(func() {
					key, extra := request(i)
					var err error
					answers[i], err = s.Publish(t.Context(), "acme", key, nil, body(extra))
					assert.NoError(t, err)
				})
			}
			running.Wait()
			ids := stored(t, b)
			require.Len(t, ids, 1)
			for _, answer := range answers {
				assert.Equal(t, ids[0], answer)
			}
		})
	}
}

func TestAKeyHoldsWithinOneTenantAndMode(t *testing.T) {
	t.Parallel()
	s, b := start(t)
	for _, tenant := range []string{"acme", "other"} {
		for _, mode := range []string{"true", "false"} {
			_, err := s.Publish(t.Context(), tenant, "k", nil, []byte(`{"type":"a","testMode":`+mode+`,"data":{}}`))
			require.NoError(t, err)
		}
	}
	assert.Len(t, stored(t, b), 4)
}

func TestAKeyThatWasUsedOverNATSGivesThatEvent(t *testing.T) {
	t.Parallel()
	s, b := start(t)
	first := uuid.NewString()
	_, err := b.Publish(t.Context(), &nats.Msg{
		Subject: "hookline.events.acme.live.a", Data: body(withID(first)), Header: nats.Header{jetstream.MsgIDHeader: {"acme.live.k"}},
	})
	require.NoError(t, err)
	id, err := s.Publish(t.Context(), "acme", "k", nil, body(""))
	require.NoError(t, err)
	assert.Equal(t, first, id)
	assert.Equal(t, 1, bustest.Count(t, b, bus.Events))
}

func TestAClaimWhoseEventWasNeverStoredLosesNothing(t *testing.T) {
	t.Parallel()
	s, b := start(t)
	claimed := uuid.NewString()
	claim := bus.NewMessage(bus.IntakeSubject(b.Partition("acme")), &wire.Intake{ClaimedId: claimed})
	claim.Header.Set(jetstream.MsgIDHeader, "acme.live.k")
	_, err := b.Publish(t.Context(), claim)
	require.NoError(t, err)

	id, err := s.Publish(t.Context(), "acme", "k", nil, body(withID(uuid.NewString())))
	require.NoError(t, err)
	assert.Equal(t, claimed, id)
	assert.Equal(t, []string{claimed}, stored(t, b))
}

func batch(elements ...string) []byte {
	return []byte(`{"events":[` + strings.Join(elements, ",") + `]}`)
}

func TestABatchStoresWhatItCanInOrder(t *testing.T) {
	t.Parallel()
	s, b := start(t)
	var elements []string
	for i := range 100 {
		elements = append(elements, string(body(fmt.Sprintf(`"tenant":"acme","idempotencyKey":"%d",`, i%90))))
	}
	elements[3], elements[4], elements[5] = `7`, string(body(`"tenant":"nobody",`)), string(body(`"tenant":"acme",`))
	results, err := s.PublishBatch(t.Context(), "", batch(elements...))
	require.NoError(t, err)

	var want []string
	for i, result := range results {
		switch {
		case i == 3 || i == 4:
			require.NotNil(t, problem.From(result.Err))
		case i < 90 || i >= 93 && i <= 95:
			want = append(want, result.ID)
		default:
			assert.Equal(t, results[i-90], result)
		}
	}
	assert.Equal(t, want, stored(t, b))
}

func TestABatchThatIsSentAgainWithItsKeyGetsTheSameAnswer(t *testing.T) {
	t.Parallel()
	s, b := start(t)
	element := string(body(`"tenant":"acme",`))
	first, err := s.PublishBatch(t.Context(), "k", batch(element, element))
	require.NoError(t, err)
	again, err := s.PublishBatch(t.Context(), "k", batch(element, element))
	require.NoError(t, err)
	assert.Equal(t, first, again)
	assert.Len(t, stored(t, b), 2)
}

func TestABatchPastItsLimitIsRefusedWhole(t *testing.T) {
	t.Parallel()
	s, b := start(t)
	element := string(body(`"tenant":"acme",`))
	_, err := s.PublishBatch(t.Context(), "", batch(strings.Repeat(element+",", ingest.MaxBatchEvents)+element))
	require.ErrorContains(t, err, "at most 1000 events")
	assert.Empty(t, stored(t, b))
}

func TestPublishingIsRefusedWhenStorageIsFull(t *testing.T) {
	t.Parallel()
	cfg := bustest.NewBroker(t).Config()
	cfg.EventsMaxBytes = 4 << 10
	b := bustest.Connect(t, cfg)
	s, accepted := ingest.New(b, allBut(""), noSchemas{}), 0
	var err error
	for ; err == nil; accepted++ {
		_, err = s.Publish(t.Context(), "acme", "", nil, body(""))
	}
	assert.Equal(t, http.StatusServiceUnavailable, problem.From(err).Status)
	assert.Equal(t, "storage_full", problem.From(err).Code)
	assert.Len(t, stored(t, b), accepted-1)
}
