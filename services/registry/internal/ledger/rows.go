package ledger

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/wire"
)

// Encode returns a message as a bytea column holds it. Users' text is kept so, because text columns refuse NUL.
func Encode(m proto.Message) []byte {
	encoded, err := proto.MarshalOptions{}.MarshalAppend([]byte{}, m)
	if err != nil {
		panic(err) // Only a string that is not UTF-8 does this, and decoding a message checks its strings.
	}
	return encoded
}

// Stored scans a column that [Encode] wrote. A null leaves Message nil, on which protobuf's getters work.
type Stored[T any, P interface {
	*T
	proto.Message
}] struct {
	Message P
}

// ScanBytes implements pgtype.BytesScanner.
func (s *Stored[T, P]) ScanBytes(encoded []byte) error {
	if s.Message = nil; encoded == nil {
		return nil
	}
	s.Message = new(T)
	if err := proto.Unmarshal(encoded, s.Message); err != nil {
		return fmt.Errorf("decode a stored %T: %w", s.Message, err)
	}
	return nil
}

// The messages that history stores.
type (
	// StoredAttempt is in an outcome.
	StoredAttempt = Stored[wire.Attempt, *wire.Attempt]
	// StoredRule is a version of a rule.
	StoredRule = Stored[wire.Rule, *wire.Rule]
	// StoredUnreadable lacks its body.
	StoredUnreadable = Stored[wire.Unreadable, *wire.Unreadable]
)

// EventColumns are those of [EventRow], from a table e.
const EventColumns = `e.stamp, e.id::text, e.tenant, e.test_mode, e.type, e.details, e.data`

// EventRow is a stored event.
type EventRow struct {
	Stamp    int64
	ID       string
	Tenant   string
	TestMode bool
	Type     string
	Details  Stored[wire.Event, *wire.Event]
	Data     []byte
}

// Event returns the event as fan-out wrote it.
func (r EventRow) Event() *wire.Event {
	e := r.Details.Message
	e.Stamp, e.Id, e.Tenant, e.TestMode, e.Type, e.Data = r.Stamp, r.ID, r.Tenant, r.TestMode, r.Type, r.Data
	return e
}

// EventDetails returns the column that holds the rest of an event, with fields that are added later.
func EventDetails(e *wire.Event) []byte {
	stamp, id, tenant, testMode, eventType, data := e.GetStamp(), e.GetId(), e.GetTenant(), e.GetTestMode(), e.GetType(), e.GetData()
	e.Stamp, e.Id, e.Tenant, e.TestMode, e.Type, e.Data = 0, "", "", false, "", nil
	details := Encode(e)
	e.Stamp, e.Id, e.Tenant, e.TestMode, e.Type, e.Data = stamp, id, tenant, testMode, eventType, data
	return details
}
