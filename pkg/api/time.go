package api

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// TimeLayout is how Hookline writes every time, given one in UTC.
const TimeLayout = "2006-01-02T15:04:05.000Z"

// Time is read with any RFC 3339 offset, and written in UTC with milliseconds.
type Time time.Time

func (t Time) String() string { return time.Time(t).UTC().Format(TimeLayout) }

// MarshalText implements [encoding.TextMarshaler].
func (t Time) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Time) UnmarshalText(text []byte) error {
	// RFC 3339 allows a lower-case "t" and "z", which Go's layout does not.
	parsed, err := time.Parse(time.RFC3339, strings.ToUpper(string(text)))
	if year := parsed.UTC().Year(); err != nil || year < 1 || year > 9999 {
		return fmt.Errorf("%.40q is not an RFC 3339 time such as 2026-11-03T10:15:42Z", text)
	}
	*t = Time(parsed)
	return nil
}

// Day is the unit "d" of a [Duration].
const Day = 24 * time.Hour

// Duration is written as "90s" or "2h".
type Duration time.Duration

// String uses the largest single unit that is exact.
func (d Duration) String() string {
	switch v := time.Duration(d); {
	case v == 0 || v%time.Second != 0:
		return v.String()
	case v%time.Hour == 0:
		return fmt.Sprintf("%dh", v/time.Hour)
	case v%time.Minute == 0:
		return fmt.Sprintf("%dm", v/time.Minute)
	default:
		return fmt.Sprintf("%ds", v/time.Second)
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads Go's durations, and whole days as well.
func (d *Duration) UnmarshalText(text []byte) error {
	if count, found := strings.CutSuffix(string(text), "d"); found {
		if days, err := strconv.ParseUint(count, 10, 32); err == nil && days <= uint64(math.MaxInt64/Day) {
			*d = Duration(time.Duration(days) * Day)
			return nil
		}
	}
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf(`%.40q is not a duration such as "90s", "2h" or "30d"`, text)
	}
	*d = Duration(parsed)
	return nil
}
