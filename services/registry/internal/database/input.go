package database

import (
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/hookline-dev/hookline/pkg/problem"
)

// MaxNameBytes is the limit on what people call things.
const MaxNameBytes = 255

// IsText reports whether PostgreSQL can hold s as text.
func IsText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

// CheckText refuses, as a problem that names field, what is too long or is not text to PostgreSQL.
func CheckText(field, s string, maxBytes int) error {
	switch {
	case len(s) > maxBytes:
		return problem.OverLimit(field, "is longer than %d bytes", maxBytes)
	case !IsText(s):
		return problem.Invalid(field, "must be valid UTF-8 without the NUL character")
	}
	return nil
}

// ID reads a UUID to look a row up by. What is no UUID becomes the nil one, which no row has.
func ID(s string) uuid.UUID {
	id, err := uuid.Parse(s)
	if err != nil {
		return uuid.Nil
	}
	return id
}
