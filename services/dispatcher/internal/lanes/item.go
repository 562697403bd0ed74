package lanes

import (
	"math/big"
	"time"

	"github.com/hookline-dev/hookline/pkg/wire"
)

// depth says where a message is stored. After a crash, a lane goes on with the deepest first.
type depth uint8

const (
	inDeliveries depth = iota
	inLane
	inKey
	inRetry
)

// source is a stored message with deliveries that are not all settled.
type source struct {
	sequence uint64
	depth    depth
	// settled has a bit for each delivery, by its place in the message.
	settled big.Int
	// open counts the deliveries that are not settled. It is unread for a message known only from a checkpoint.
	open int
}

const unread = -1

func (s *source) progress() *wire.Progress {
	return &wire.Progress{Sequence: s.sequence, Settled: s.settled.Bytes()}
}

// payload is an event that items share.
type payload struct {
	event *wire.Event
	// buffered counts the items in tails, so that the event's size is counted once.
	buffered int
}

// item is a delivery in memory.
type item struct {
	*payload
	delivery *wire.Delivery
	// source is nil once the item is settled.
	source *source
	place  int
	// queued is when it joined a tail.
	queued time.Time
}

// Estimates of the memory that an item and a decoded event take, beside the event's data.
const (
	itemBytes  = 256
	eventBytes = 512
)

func (p *payload) size() int { return len(p.event.GetData()) + eventBytes }

// unpack returns the items of a source's message that are not settled yet.
func (s *source) unpack(batch *wire.Batch) (items []*item) {
	place := 0
	for _, parcel := range batch.GetParcels() {
		shared := &payload{event: parcel.GetEvent()}
		for _, d := range parcel.GetDeliveries() {
			if s.settled.Bit(place) == 0 {
				items = append(items, &item{payload: shared, delivery: d, source: s, place: place})
			}
			place++
		}
	}
	return items
}
