package console

import (
	"context"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

// deadLetterFields are the filters of the list, which a replay takes over.
var deadLetterFields = []string{"kind", "tenant", "type", "since", "until"}

func readFilter(f view.Form) (api.DeadLetterFilter, error) {
	since, until, err := f.Period()
	return api.DeadLetterFilter{
		ID: f.Optional("id"), Kind: (*api.DeadLetterKind)(f.Optional("kind")), Tenant: f.Optional("tenant"), Type: f.Optional("type"),
		Since: (*api.Time)(since), Until: (*api.Time)(until),
	}, err
}

func (c console) listDeadLetters(r *web.Request) error {
	var list api.DeadLetterList
	f, err := readFilter(r.Form)
	if err == nil {
		list, err = c.History.ListDeadLetters(r.Context(), r.Caller, api.ListDeadLettersParams{
			Cursor: r.Form.Optional("cursor"), Kind: f.Kind, Tenant: f.Tenant, Type: f.Type,
			Since: (*time.Time)(f.Since), Until: (*time.Time)(f.Until),
		})
	}
	if err := r.Blame(err); err != nil {
		return err
	}
	return r.Show(deadLettersPage(list, r.Form))
}

func (c console) replayDeadLetters(r *web.Request) error {
	job, err := web.Once(r, c.Idempotency, func(ctx context.Context) (api.Replay, error) {
		filter, err := readFilter(r.Form)
		if err != nil {
			return api.Replay{}, err
		}
		return c.Replays.DeadLetters(ctx, r.Caller, filter)
	})
	if err != nil {
		return err
	}
	return r.Redirect("", "replays", job.ID)
}

func (c console) showDeadLetter(r *web.Request) error {
	letter, err := c.History.GetDeadLetter(r.Context(), r.Caller, r.ID())
	if err != nil {
		return err
	}
	return r.Show(deadLetterPage(letter))
}

func (c console) showDeadLetterData(r *web.Request) error {
	letter, err := c.History.GetDeadLetter(r.Context(), r.Caller, r.ID())
	if err != nil {
		return err
	}
	return r.Raw(api.Value(letter.Body, nil))
}

func askDiscard(r *web.Request) error {
	return r.Show(view.Confirm(deadLettersTab, "Discard this dead letter?",
		"An unreadable message is then gone for good. A delivery leaves this list, and stays in its tenant's history.",
		"Discard it", view.Path(r.Context(), deadLettersTab, r.ID())))
}

func (c console) discardDeadLetter(r *web.Request) error {
	err := web.RemoveOnce(r, c.Idempotency, func(ctx context.Context) error { return c.History.DiscardDeadLetter(ctx, r.Caller, r.ID()) })
	if err != nil {
		return err
	}
	return r.Redirect(web.Discarded, deadLettersTab)
}
