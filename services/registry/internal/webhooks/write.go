package webhooks

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
)

// Create adds a webhook. An event that is published after it returns is delivered.
func (s *Service) Create(ctx context.Context, caller access.Caller, request api.NewWebhook) (api.Webhook, error) {
	if err := caller.MayWrite(); err != nil {
		return api.Webhook{}, err
	}
	if err := s.checkEventTypes(ctx, request.EventTypes); err != nil {
		return api.Webhook{}, err
	}
	w, err := s.identify(ctx, caller, request)
	if err != nil {
		return api.Webhook{}, err
	}
	d, err := s.revise(caller, w, creation(request))
	if err != nil {
		return api.Webhook{}, err
	}
	if d.checksURL() && !api.Value(request.SkipURLCheck, false) {
		if err := s.checkURL(ctx, d); err != nil {
			return api.Webhook{}, err
		}
	}
	// A tenant's key, which may be a moment out of date, must not bring its erased tenant back.
	if caller.IsPlatform() {
		if err := s.Tenants.Exists(ctx, caller.Tenant); err != nil {
			return api.Webhook{}, err
		}
	}
	shown := d.show()
	return shown, s.Feed.Commit(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := record(ctx, tx, caller, "webhook.created", &d.Webhook, ""); err != nil {
			return err
		}
		counted, err := query.New(tx).CountWebhook(ctx, caller.TestMode, 1, caller.Tenant)
		if err != nil {
			return database.Found(err, "tenant", caller.Tenant)
		}
		if int(counted.Count) > s.Policy.MaxWebhooks {
			return problem.OverLimit("", "a tenant may have at most %d webhooks in %s mode", s.Policy.MaxWebhooks, event.Mode(caller.TestMode))
		}
		d.Version, d.FirstVersion = counted.Version, counted.Version
		if err := save(ctx, tx, d.Webhook); err != nil {
			return err
		}
		return idempotency.Record(ctx, tx, http.StatusCreated, shown)
	})
}

// identify returns a new webhook with what is fixed at creation.
func (s *Service) identify(ctx context.Context, caller access.Caller, request api.NewWebhook) (query.Webhook, error) {
	chosen, err := s.Policy.Profile(request.Profile)
	if err != nil {
		return query.Webhook{}, err
	}
	w := query.Webhook{
		ID: uuid.New(), Tenant: caller.Tenant, TestMode: caller.TestMode, Profile: chosen.Name,
		CreatedAt: time.Time(api.Value(request.CreatedAt, api.Time(time.Now()))),
	}
	if imported := given(field{"id", request.ID != nil}, field{"createdAt", request.CreatedAt != nil},
		field{"skipUrlCheck", request.SkipURLCheck != nil}); len(imported) > 0 && !caller.IsPlatform() {
		return w, access.Forbidden("only admin and gateway keys may give it").At(imported[0])
	}
	if request.ID == nil {
		return w, nil
	}
	if w.ID = database.ID(*request.ID); w.ID == uuid.Nil {
		return w, problem.Invalid("id", "must be a UUID, and not all zeros")
	}
	// Looking first also keeps the version from being drawn before that of a namesake's erasure.
	switch _, err := query.New(s.Pool).GetWebhook(ctx, w.ID); {
	case err == nil:
		return w, errIDTaken
	case errors.Is(err, pgx.ErrNoRows):
		return w, nil
	default:
		return w, err
	}
}

// errUnchecked undoes an update, so that no lock is held while a dispatcher checks its URL.
var errUnchecked = errors.New("the URL must be checked first")

// Update applies a merge patch.
func (s *Service) Update(ctx context.Context, caller access.Caller, id string, patch Patch) (api.Webhook, error) {
	if err := caller.MayWrite(); err != nil {
		return api.Webhook{}, err
	}
	if err := s.checkEventTypes(ctx, patch.EventTypes); err != nil {
		return api.Webhook{}, err
	}
	var d, checked *draft
	// It takes a third round only if another update changes what a check presents while this one's runs.
	for {
		err := s.change(ctx, caller, id, func(ctx context.Context, tx pgx.Tx, w *query.Webhook) (err error) {
			if d, err = s.revise(caller, *w, patch); err != nil {
				return err
			}
			if d.checksURL() && (d.URL != w.URL || patch.has("auth")) && !d.sameCheck(checked) {
				return errUnchecked
			}
			*w = d.Webhook
			return record(ctx, tx, caller, "webhook.updated", w, strings.Join(patch.fields(), ", "))
		})
		if err == nil {
			return d.show(), nil
		}
		if !errors.Is(err, errUnchecked) {
			return api.Webhook{}, err
		}
		if err := s.checkURL(ctx, d); err != nil {
			return api.Webhook{}, err
		}
		checked = d
	}
}

// Delete ends a webhook for good, and drops its URL and credentials.
func (s *Service) Delete(ctx context.Context, caller access.Caller, id string) error {
	if err := caller.MayWrite(); err != nil {
		return err
	}
	return s.Feed.Commit(ctx, func(ctx context.Context, tx pgx.Tx) error {
		// The tenant is locked before its webhook, as when it is erased.
		if _, err := query.New(tx).CountWebhook(ctx, caller.TestMode, -1, caller.Tenant); err != nil {
			return database.Found(err, "webhook", id)
		}
		return changeIn(ctx, tx, caller, id, func(ctx context.Context, tx pgx.Tx, w *query.Webhook) error {
			w.Deleted, w.Enabled, w.UpdatedAt = true, false, time.Now()
			w.URL, w.SealedCredentials, w.Auth, w.Cancellations = "", nil, api.AuthInfo{Type: w.Auth.Type}, nil
			return record(ctx, tx, caller, "webhook.deleted", w, "")
		})
	})
}

// Disable turns a webhook off on Hookline's own account. If it was on, it runs also in the same transaction.
func (s *Service) Disable(ctx context.Context, id uuid.UUID, reason string, also func(pgx.Tx) error) error {
	return UnlessGone(s.change(ctx, access.System(), id.String(), func(ctx context.Context, tx pgx.Tx, w *query.Webhook) error {
		if !w.Enabled {
			return errUnchanged
		}
		w.Enabled, w.UpdatedAt = false, time.Now()
		if err := also(tx); err != nil {
			return err
		}
		return record(ctx, tx, access.System(), "webhook.disabled", w, reason)
	}))
}

// UnlessGone is for work that has nothing left to do for a webhook that was deleted.
func UnlessGone(err error) error {
	if p := problem.From(err); p != nil && p.Status == http.StatusNotFound {
		return nil
	}
	return err
}
