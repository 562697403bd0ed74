package wire

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Millisecond returns a time for a message that operators read, no finer than the API's.
func Millisecond(t time.Time) *timestamppb.Timestamp {
	return timestamppb.New(t.Truncate(time.Millisecond))
}
