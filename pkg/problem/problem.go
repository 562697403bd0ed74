// Package problem is the error that a caller caused and can mend. The API writes it as a problem
// document, and fan-out as the reason of a dead letter. Any other error is Hookline's own fault.
package problem

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/hookline-dev/hookline/pkg/api"
)

// Error is safe to show to the caller.
type Error struct {
	Status int
	// Code is stable, for programs.
	Code string
	// Field is the field, header or parameter at fault, if there is one.
	Field  string
	Detail string
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Detail
	}
	return e.Field + ": " + e.Detail
}

// Document returns the error as the API shows it.
func (e *Error) Document() api.Problem {
	doc := api.Problem{Title: http.StatusText(e.Status), Status: e.Status, Code: e.Code, Detail: e.Error()}
	if e.Field != "" {
		doc.Field = &e.Field
	}
	return doc
}

// New returns a problem that concerns no one field.
func New(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// At returns the problem with its field named.
func (e *Error) At(field string) *Error {
	named := *e
	named.Field = field
	return &named
}

// Invalid reports a field that is missing or has a wrong value.
func Invalid(field, format string, args ...any) *Error {
	return New(http.StatusUnprocessableEntity, "invalid_field", format, args...).At(field)
}

// OverLimit reports a field that is past a stated limit.
func OverLimit(field, format string, args ...any) *Error {
	return New(http.StatusUnprocessableEntity, "limit_exceeded", format, args...).At(field)
}

// TooLarge reports a body that is past a stated size.
func TooLarge(format string, args ...any) *Error {
	return New(http.StatusRequestEntityTooLarge, "too_large", format, args...)
}

// NotFound reports that a thing does not exist, or is not the caller's to see.
func NotFound(kind, id string) *Error {
	return New(http.StatusNotFound, "not_found", "there is no %s %.100q", kind, id)
}

// Unavailable reports that a dependency is down, and that the caller may try again.
func Unavailable(format string, args ...any) *Error {
	return New(http.StatusServiceUnavailable, "unavailable", format, args...)
}

// From returns the problem in err's chain, or nil.
func From(err error) *Error {
	p, _ := errors.AsType[*Error](err)
	return p
}
