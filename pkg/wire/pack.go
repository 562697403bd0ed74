package wire

import "google.golang.org/protobuf/proto"

const (
	// BatchBytes is the size that a message is filled to. One item may make it larger,
	// but never larger than a broker's default limit of 1 MiB.
	BatchBytes = 256 << 10

	// framing bounds what protobuf adds around an item, and a delivery's numbers.
	framing = 48
)

// Packer gathers deliveries into batches. Consecutive deliveries of one event share its payload.
// The zero value is ready to use.
type Packer struct {
	// Limit replaces BatchBytes if it is set.
	Limit int

	batches []*Batch
	// size is that of the last batch, and eventSize that of its last event.
	size, eventSize int
}

// Add packs an event with some of its deliveries, or with none.
func (p *Packer) Add(event *Event, deliveries ...*Delivery) {
	parcel := p.lastParcel()
	if parcel.GetEvent() != event {
		parcel = p.openParcel(event)
	}
	for _, d := range deliveries {
		// The event's own size is left out, or a large one would be repeated for each delivery.
		if len(parcel.GetDeliveries()) > 0 && p.size-p.eventSize > p.limit() {
			parcel = p.openParcel(event)
		}
		parcel.Deliveries = append(parcel.Deliveries, d)
		p.size += len(d.GetWebhookId()) + len(d.GetWebhookName()) + framing
	}
}

// Room returns a batch that m fits in, for the caller to put it there.
func (p *Packer) Room(m proto.Message) *Batch { return p.room(proto.Size(m) + framing) }

// Last returns the batch that is being filled, or nil.
func (p *Packer) Last() *Batch {
	if len(p.batches) == 0 {
		return nil
	}
	return p.batches[len(p.batches)-1]
}

// Take returns the batches and empties the packer.
func (p *Packer) Take() []*Batch {
	batches := p.batches
	*p = Packer{Limit: p.Limit}
	return batches
}

func (p *Packer) limit() int {
	if p.Limit > 0 {
		return p.Limit
	}
	return BatchBytes
}

func (p *Packer) room(size int) *Batch {
	if len(p.batches) == 0 || p.size+size > p.limit() {
		p.batches = append(p.batches, &Batch{})
		p.size = 0
	}
	p.size += size
	return p.Last()
}

func (p *Packer) openParcel(event *Event) *Parcel {
	p.eventSize = proto.Size(event) + framing
	batch, parcel := p.room(p.eventSize), &Parcel{Event: event}
	batch.Parcels = append(batch.Parcels, parcel)
	return parcel
}

func (p *Packer) lastParcel() *Parcel {
	parcels := p.Last().GetParcels()
	if len(parcels) == 0 {
		return nil
	}
	return parcels[len(parcels)-1]
}
