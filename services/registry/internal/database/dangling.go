package database

import (
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

const foreignKeyViolation = "23503"

// Dangling reports whether a row was refused because one that it refers to has been deleted.
func Dangling(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == foreignKeyViolation
}
