package view

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Sentence makes one of a message of the API's, which starts in lower case and has no full stop.
func Sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(message[size:], ".") + "."
}

// Count writes a number with its noun, such as "1,204 attempts".
func Count[N int | int64](n N, singular, plural string) string {
	if n == 1 {
		return "1 " + singular
	}
	return humanize.Comma(int64(n)) + " " + plural
}

// Compact writes a number in a few characters.
func Compact(n float64) string {
	switch {
	case n >= 1e6:
		return humanize.FtoaWithDigits(n/1e6, 1) + "M"
	case n >= 1e4:
		return humanize.FtoaWithDigits(n/1e3, 1) + "k"
	case n >= 100:
		return humanize.Comma(int64(math.Round(n)))
	default:
		return humanize.FtoaWithDigits(n, 2)
	}
}

// Span writes a length of time with the precision that people want.
func Span(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return humanize.FtoaWithDigits(d.Seconds()*1000, 1) + " ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return humanize.FtoaWithDigits(d.Seconds(), 1) + " s"
	case d < time.Hour:
		return fmt.Sprintf("%d min", d.Round(time.Minute)/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", d.Round(time.Hour)/time.Hour)
	default:
		return fmt.Sprintf("%d days", d.Round(24*time.Hour)/(24*time.Hour))
	}
}

// Share writes a part as a percentage. It rounds down, so that only all is 100%.
func Share(part, whole int64) string {
	if whole == 0 {
		return "–"
	}
	return humanize.Ftoa(float64(part*1000/whole)/10) + "%"
}

func relative(t, now time.Time) string {
	switch d := now.Sub(t).Round(time.Second); {
	case d < 0:
		return "in " + Span(-d)
	case d < 5*time.Second:
		return "just now"
	default:
		return Span(d) + " ago"
	}
}

func absolute(t, now time.Time) string {
	if t = t.UTC(); t.Year() != now.UTC().Year() {
		return t.Format("2 Jan 2006, 15:04:05")
	}
	return t.Format("2 Jan, 15:04:05")
}
