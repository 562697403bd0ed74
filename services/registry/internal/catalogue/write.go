package catalogue

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/schema"
	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
)

const (
	maxTypes            = 2000
	maxDescriptionBytes = 4 << 10
	maxExampleBytes     = 64 << 10
)

// Create adds a type whose name is free.
func (s *Service) Create(ctx context.Context, caller access.Caller, settings api.EventTypeSettings) (api.EventType, error) {
	name := api.Value(settings.Name, "")
	t, _, err := s.save(ctx, caller, name, func(old *api.EventType) (api.EventTypeSettings, error) {
		if old != nil {
			return settings, problem.New(http.StatusConflict, "already_exists", "there is an event type %q already", name).At("name")
		}
		return settings, nil
	})
	return t, err
}

// Put creates a type or replaces all of it.
func (s *Service) Put(ctx context.Context, caller access.Caller, name string, settings api.EventTypeSettings,
) (t api.EventType, created bool, err error) {
	return s.save(ctx, caller, name, func(*api.EventType) (api.EventTypeSettings, error) { return settings, nil })
}

// Update applies a merge patch, in which a schema or an example replaces the whole of the one before.
func (s *Service) Update(ctx context.Context, caller access.Caller, name string, patch []byte) (api.EventType, error) {
	t, _, err := s.save(ctx, caller, name, func(old *api.EventType) (settings api.EventTypeSettings, err error) {
		if old == nil {
			return settings, problem.NotFound(kind, name)
		}
		settings = api.EventTypeSettings{Description: old.Description, Schema: old.Schema, Example: old.Example, Enforced: &old.Enforced}
		err = strictjson.Decode(patch, &settings)
		return settings, err
	})
	return t, err
}

// Delete removes a type. Webhooks that list it, and its events, go on.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string) error {
	return s.change(ctx, caller, func(ctx context.Context, tx pgx.Tx) error {
		version, err := query.New(tx).DeleteEventType(ctx, name)
		if err != nil {
			return database.Found(err, kind, name)
		}
		return announce(ctx, tx, caller, "event_type.deleted", query.EventType{Name: name, Version: version})
	})
}

// save stores what revise makes of a type, which is nil if there is none yet.
func (s *Service) save(ctx context.Context, caller access.Caller, name string, revise func(*api.EventType) (api.EventTypeSettings, error),
) (t api.EventType, created bool, err error) {
	err = s.change(ctx, caller, func(ctx context.Context, tx pgx.Tx) error {
		q := query.New(tx)
		old, err := find(ctx, q, name)
		if err != nil {
			return err
		}
		settings, err := revise(old)
		if err != nil {
			return err
		}
		checked, err := check(name, settings)
		if err != nil {
			return err
		}
		action := "event_type.updated"
		if created = old == nil; created {
			if action, err = "event_type.created", checkRoom(ctx, q); err != nil {
				return err
			}
		}
		row, err := q.SaveEventType(ctx, checked)
		if err != nil {
			return err
		}
		if err := announce(ctx, tx, caller, action, row); err != nil {
			return err
		}
		t = show(row)
		return idempotency.Record(ctx, tx, http.StatusCreated, t)
	})
	return t, created, err
}

// change returns when fan-out, and this replica's publishing, go by the result.
func (s *Service) change(ctx context.Context, caller access.Caller, do func(context.Context, pgx.Tx) error) error {
	if err := caller.MayAdminister(); err != nil {
		return err
	}
	err := s.feed.Commit(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := query.New(tx).LockCatalogue(ctx); err != nil {
			return err
		}
		return do(ctx, tx)
	})
	if err != nil {
		return err
	}
	return s.Refresh(ctx)
}

func find(ctx context.Context, q *query.Queries, name string) (*api.EventType, error) {
	if err := event.CheckOwnType("name", name); err != nil {
		return nil, err
	}
	row, err := q.GetEventType(ctx, name)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return new(show(row)), err
}

func checkRoom(ctx context.Context, q *query.Queries) error {
	names, err := q.EventTypeNames(ctx)
	if len(names) >= maxTypes {
		return problem.OverLimit("", "the catalogue may have at most %d types", maxTypes)
	}
	return err
}

func announce(ctx context.Context, tx pgx.Tx, caller access.Caller, action string, t query.EventType) error {
	if err := feed.AddEventType(ctx, tx, t); err != nil {
		return err
	}
	entry := audit.Entry{Action: action, Target: t.Name}
	if t.Enforced {
		entry.Detail = "enforced"
	}
	return audit.Record(ctx, tx, caller, entry)
}

func check(name string, settings api.EventTypeSettings) (t query.SaveEventTypeParams, err error) {
	t = query.SaveEventTypeParams{
		Name: name, Description: api.Value(settings.Description, ""), Enforced: api.Value(settings.Enforced, false),
		Schema: api.Value(settings.Schema, nil), Example: api.Value(settings.Example, nil),
	}
	switch {
	case api.Value(settings.Name, name) != name:
		return t, problem.Invalid("name", "must be the same as in the path")
	case t.Enforced && t.Schema == nil:
		return t, problem.Invalid("schema", "is required of a type that is enforced")
	case len(t.Example) > maxExampleBytes:
		return t, problem.OverLimit("example", "is larger than %d KiB", maxExampleBytes>>10)
	case t.Example != nil:
		_, err = event.ReadData("example", t.Example)
	}
	return t, cmp.Or(err, database.CheckText("description", t.Description, maxDescriptionBytes), checkSchema(t.Schema, t.Example))
}

func checkSchema(text, example []byte) error {
	if text == nil {
		return nil
	}
	compiled, err := schema.Compile("schema", text)
	if err != nil || example == nil {
		return err
	}
	if faults := compiled.Faults(example); faults != "" {
		return problem.Invalid("example", "breaks the schema: %s", faults)
	}
	return nil
}
