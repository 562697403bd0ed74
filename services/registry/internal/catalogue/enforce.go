package catalogue

import (
	"context"
	"time"

	"github.com/hookline-dev/hookline/pkg/schema"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	// RefreshEvery is how long a replica may go by a schema that another has changed.
	RefreshEvery   = time.Second
	refreshTimeout = 3 * time.Second
)

type enforcer struct {
	*schema.Enforcer
	version int64
}

// CheckSchema refuses an event that breaks the schema of an enforced type. It never waits for the database.
// What passes here only because this replica is behind becomes a dead letter in fan-out.
func (s *Service) CheckSchema(e *wire.Event) error {
	return (*s.enforced.Load())[e.GetType()].Check(e.GetData())
}

// Refresh reads the schemas that have changed.
func (s *Service) Refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	s.refreshing.Lock()
	defer s.refreshing.Unlock()

	last, known := *s.enforced.Load(), []int64{}
	for _, e := range last {
		known = append(known, e.version)
	}
	rows, err := s.queries.EnforcedEventTypes(ctx, known)
	if err != nil {
		return err
	}
	next := make(map[string]enforcer, len(rows))
	for _, row := range rows {
		if next[row.Name] = last[row.Name]; row.Schema != nil {
			next[row.Name] = enforcer{schema.Enforce(row.Name, row.Schema), row.Version}
		}
	}
	s.enforced.Store(&next)
	return nil
}
