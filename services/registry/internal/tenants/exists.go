package tenants

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
)

const (
	knownFor = time.Second
	// recheckTimeout is how long a known tenant's events wait for a database that does not answer.
	recheckTimeout = knownFor / 4
)

// Exists returns nil if the tenant exists, having created it if first use does so. It seldom asks
// the database, and a tenant that it knows stays known while that is down.
func (s *Service) Exists(ctx context.Context, id string) error {
	_, err := s.known.Get(ctx, id)
	return err
}

// Usable is [Service.Exists] for a request that may only read, and so creates nothing.
func (s *Service) Usable(ctx context.Context, id string) error {
	if s.autoCreate {
		return nil
	}
	return s.Exists(ctx, id)
}

func (s *Service) find(ctx context.Context, id string, known *struct{}) (struct{}, error) {
	if err := event.CheckTenant("tenant", id); err != nil {
		return struct{}{}, err
	}
	lookup := ctx
	if known != nil {
		var cancel context.CancelFunc
		lookup, cancel = context.WithTimeout(ctx, recheckTimeout)
		defer cancel()
	}
	_, err := s.queries.GetTenant(lookup, id)
	switch missing := errors.Is(err, pgx.ErrNoRows); {
	case missing && s.autoCreate:
		err = s.feed.Commit(ctx, func(ctx context.Context, tx pgx.Tx) error { return Adopt(ctx, tx, id) })
	case missing:
		err = problem.NotFound("tenant", id)
	case known != nil:
		err = nil
	}
	return struct{}{}, err
}

// Adopt creates those of the tenants that do not exist, as their first use.
func Adopt(ctx context.Context, tx pgx.Tx, ids ...string) error {
	for _, id := range ids {
		if _, _, err := insert(ctx, tx, access.System(), id, ""); err != nil {
			return err
		}
	}
	return nil
}
