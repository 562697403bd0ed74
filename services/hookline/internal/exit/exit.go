// Package exit gives errors the exit codes that scripts rely on.
package exit

import (
	"context"
	"errors"
	"fmt"
)

// The exit codes.
const (
	// Failed is any other failure, a failed test send and an unhealthy status among them.
	Failed = 1
	// Invalid is a wrong command line, or a request that the server refused as wrong.
	Invalid  = 2
	NotFound = 3
	// Denied means that the key is missing, unknown or not allowed to do that.
	Denied = 4
	// Unavailable is worth trying again.
	Unavailable = 5
	Interrupted = 130
)

// ErrReported stands for an error that the user has been told of already.
var ErrReported = errors.New("see above")

type codedError struct {
	error

	code int
}

func (e codedError) Unwrap() error { return e.error }

// Errorf is [fmt.Errorf] with an exit code.
func Errorf(code int, format string, args ...any) error {
	return codedError{fmt.Errorf(format, args...), code}
}

// Code returns the exit code of err.
func Code(err error) int {
	coded, found := errors.AsType[codedError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		return Interrupted
	case found:
		return coded.code
	default:
		return Failed
	}
}
