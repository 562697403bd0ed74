package database

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/hookline-dev/hookline/pkg/problem"
)

// Found returns err, but as a 404 for that kind and id if a query found no row.
func Found(err error, kind, id string) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return problem.NotFound(kind, id)
	}
	return err
}

// passingFaults start the SQLSTATEs of a lost connection, a standby, a deadlock, a lack of resources,
// too long a wait for a lock, and a shutdown.
var passingFaults = []string{"08", "25006", "40", "53", "55P03", "57"}

// Unavailable reports whether err says that the database cannot serve now, and not that a query is wrong.
func Unavailable(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.ContainsFunc(passingFaults, func(code string) bool { return strings.HasPrefix(refusal.Code, code) })
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) ||
		errors.Is(err, context.Canceled)
}
