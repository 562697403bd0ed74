package wire_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/hookline-dev/hookline/pkg/wire"
)

func TestStampsRiseEvenWhenTheClockDoesNot(t *testing.T) {
	t.Parallel()
	at := time.Date(2026, 11, 3, 10, 15, 42, 123456000, time.UTC)
	first := wire.NextStamp(0, at, 5)
	assert.Equal(t, at, wire.StampTime(first))
	assert.Greater(t, wire.NextStamp(first, at.Add(-time.Hour), 5), first)
	assert.NotEqual(t, first, wire.NextStamp(0, at, 6))
	assert.LessOrEqual(t, wire.FirstStamp(at), first)
	assert.Greater(t, wire.FirstStamp(at.AddDate(7000, 0, 0)), first)
}

func FuzzParseDeliveryID(f *testing.F) {
	f.Add(wire.DeliveryID(1<<58, uuid.NewString()))
	f.Add(wire.UnreadableID(1 << 58))
	f.Fuzz(func(t *testing.T, id string) {
		if stamp, webhook, ok := wire.ParseDeliveryID(id); ok {
			assert.Equal(t, strings.ToLower(id), wire.DeliveryID(stamp, webhook.String()))
		}
		if stamp, ok := wire.ParseUnreadableID(id); ok {
			assert.Equal(t, strings.ToLower(id), wire.UnreadableID(stamp))
		}
	})
}

func TestPackingKeepsOrderAndFitsTheBroker(t *testing.T) {
	t.Parallel()
	data, name := make([]byte, 512<<10), strings.Repeat("n", 255)
	rapid.Check(t, func(t *rapid.T) {
		var packer wire.Packer
		var want, got []int32
		for range rapid.IntRange(1, 5).Draw(t, "events") {
			e := &wire.Event{Data: data[:rapid.SampledFrom([]int{2, 1 << 10, 200 << 10, len(data)}).Draw(t, "size")]}
			for range rapid.SampledFrom([]int{1, 10, 2500}).Draw(t, "deliveries") {
				want = append(want, int32(len(want)))
				packer.Add(e, &wire.Delivery{WebhookId: uuid.Nil.String(), WebhookName: name, Run: want[len(want)-1]})
			}
		}
		for _, batch := range packer.Take() {
			require.Less(t, proto.Size(batch), 1000<<10)
			for _, parcel := range batch.GetParcels() {
				for _, d := range parcel.GetDeliveries() {
					got = append(got, d.GetRun())
				}
			}
		}
		require.Equal(t, want, got)
	})
}

func TestALargeEventIsPackedOnceForAThousandWebhooks(t *testing.T) {
	t.Parallel()
	var packer wire.Packer
	e := &wire.Event{Data: make([]byte, 512<<10)}
	for range 1000 {
		packer.Add(e, &wire.Delivery{WebhookId: uuid.NewString()})
	}
	batches := packer.Take()
	require.Len(t, batches, 1)
	assert.Len(t, batches[0].GetParcels(), 1)
}
