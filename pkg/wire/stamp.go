package wire

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
	"time"

	"github.com/google/uuid"
)

// A stamp is Unix microseconds followed by the partition, so that no two partitions give out the same one.
const partitionBits = 8

// MaxPartitions is how many partitions a stamp can tell apart.
const MaxPartitions = 1 << partitionBits

// NextStamp returns the stamp that follows last for something that a partition accepted at t.
// It depends on nothing else, so a repeated fan-out gives the same stamps.
func NextStamp(last int64, t time.Time, partition int) int64 {
	return max(t.UnixMicro(), last>>partitionBits+1)<<partitionBits | int64(partition)
}

// FirstStamp returns the least stamp that is not before t. Times beyond what a stamp can hold are clamped.
func FirstStamp(t time.Time) int64 {
	const lastMicro = 1<<(63-partitionBits) - 1
	return min(max(t.UnixMicro(), 0), lastMicro) << partitionBits
}

// StampTime returns the time of acceptance that a stamp holds.
func StampTime(stamp int64) time.Time { return time.UnixMicro(stamp >> partitionBits).UTC() }

const (
	deliveryPrefix   = "dlv_"
	unreadablePrefix = "msg_"
	stampBytes       = 8
)

// DeliveryID names the delivery of an event to a webhook. It holds both keys, so it needs no index.
func DeliveryID(stamp int64, webhookID string) string {
	return deliveryPrefix + stampHex(stamp) + strings.ReplaceAll(webhookID, "-", "")
}

// ParseDeliveryID is the inverse of [DeliveryID].
func ParseDeliveryID(id string) (stamp int64, webhookID uuid.UUID, ok bool) {
	stamp, rest, ok := parseID(id, deliveryPrefix, len(webhookID))
	copy(webhookID[:], rest)
	return stamp, webhookID, ok
}

// UnreadableID names the dead letter of an unreadable message.
func UnreadableID(stamp int64) string { return unreadablePrefix + stampHex(stamp) }

// ParseUnreadableID is the inverse of [UnreadableID].
func ParseUnreadableID(id string) (stamp int64, ok bool) {
	stamp, _, ok = parseID(id, unreadablePrefix, 0)
	return stamp, ok
}

func stampHex(stamp int64) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(nil, uint64(stamp)))
}

func parseID(id, prefix string, restBytes int) (stamp int64, rest []byte, ok bool) {
	digits, ok := strings.CutPrefix(id, prefix)
	raw, err := hex.DecodeString(digits)
	if !ok || err != nil || len(raw) != stampBytes+restBytes {
		return 0, nil, false
	}
	return int64(binary.BigEndian.Uint64(raw)), raw[stampBytes:], true
}
