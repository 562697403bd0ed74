package event

import (
	"crypto/sha256"
	"strings"

	"github.com/google/uuid"

	"github.com/hookline-dev/hookline/pkg/problem"
)

const (
	// ReservedPrefix starts the types that only Hookline publishes.
	ReservedPrefix = "hookline."

	maxTenantBytes = 64
	maxTypeBytes   = 255
)

// Mode returns "test" or "live".
func Mode(testMode bool) string {
	if testMode {
		return "test"
	}
	return "live"
}

// ParseMode is the inverse of [Mode]. Its error names field.
func ParseMode(field, mode string) (testMode bool, err error) {
	if mode != "live" && mode != "test" {
		return false, problem.Invalid(field, `must be "live" or "test", not %.40q`, mode)
	}
	return mode == "test", nil
}

// CheckTenant refuses what cannot be a tenant's id. Its error names field.
func CheckTenant(field, id string) error {
	if len(id) > maxTenantBytes || !isSegment(id) {
		return problem.Invalid(field, "must be 1 to %d of the characters A-Z, a-z, 0-9, _ and -, not %.80q", maxTenantBytes, id)
	}
	return nil
}

// CheckType refuses what cannot be an event type. Its error names field.
func CheckType(field, eventType string) error {
	if len(eventType) > maxTypeBytes {
		return problem.OverLimit(field, "is longer than %d bytes", maxTypeBytes)
	}
	for segment := range strings.SplitSeq(eventType, ".") {
		if !isSegment(segment) {
			return problem.Invalid(field, "must be dot-separated segments of A-Z, a-z, 0-9, _ and -, not %q", eventType)
		}
	}
	return nil
}

// CheckOwnType is [CheckType] for a type of the platform's own.
func CheckOwnType(field, eventType string) error {
	if strings.HasPrefix(eventType, ReservedPrefix) {
		return problem.Invalid(field, "types under %q are reserved", ReservedPrefix)
	}
	return CheckType(field, eventType)
}

func isSegment(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}

// KeyedID returns the id of an event that was published with this Nats-Msg-Id, so that a repeat
// after the duplicate window has the same id.
func KeyedID(tenant string, testMode bool, messageID string) string {
	return DerivedID(tenant + " " + Mode(testMode) + " " + messageID)
}

// DerivedID returns an id in the form of a UUIDv4 that depends only on seed.
func DerivedID(seed string) string {
	return uuid.NewHash(sha256.New(), uuid.Nil, []byte(seed), 4).String()
}
