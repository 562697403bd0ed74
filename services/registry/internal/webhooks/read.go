package webhooks

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
)

// Get returns a webhook with its health.
func (s *Service) Get(ctx context.Context, caller access.Caller, id string) (api.Webhook, error) {
	if err := caller.MayRead(); err != nil {
		return api.Webhook{}, err
	}
	w, err := Find(ctx, s.Pool, caller, id)
	if err != nil {
		return api.Webhook{}, err
	}
	shown := []api.Webhook{show(w)}
	err = s.addHealth(ctx, shown)
	return shown[0], err
}

// List returns webhooks with their health, newest first.
func (s *Service) List(ctx context.Context, caller access.Caller, params api.ListWebhooksParams) (api.WebhookList, error) {
	if err := caller.MayRead(); err != nil {
		return api.WebhookList{}, err
	}
	page, err := paging.Parse(params.Limit, params.Cursor, paging.Newest[uuid.UUID]())
	if err != nil {
		return api.WebhookList{}, err
	}
	filter := query.ListWebhooksParams{
		Tenant: caller.Tenant, TestMode: caller.TestMode, Ids: []uuid.UUID{},
		BeforeAt: page.From.Time(), BeforeID: page.From.ID, RowLimit: page.Rows(),
	}
	if params.Health != nil {
		if !params.Health.Valid() {
			return api.WebhookList{}, problem.Invalid("health", "must be healthy or failing")
		}
		failing, err := s.Health.Failing(ctx, caller)
		if err != nil {
			return api.WebhookList{}, err
		}
		filter.Ids, filter.AmongIds = append(filter.Ids, failing...), *params.Health == api.HealthStatusFailing
	}
	rows, err := query.New(s.Pool).ListWebhooks(ctx, filter)
	if err != nil {
		return api.WebhookList{}, err
	}
	data, next := paging.Cut(page, rows, func(w query.Webhook) paging.ByAge[uuid.UUID] { return paging.Age(w.CreatedAt, w.ID) }, show)
	return api.WebhookList{Data: data, NextCursor: next}, s.addHealth(ctx, data)
}

func (s *Service) addHealth(ctx context.Context, webhooks []api.Webhook) error {
	ids := make([]uuid.UUID, len(webhooks))
	for i, w := range webhooks {
		ids[i] = database.ID(w.ID)
	}
	found, err := s.Health.Health(ctx, ids)
	for i := range webhooks {
		if health, ok := found[ids[i]]; ok {
			webhooks[i].Health = &health
		}
	}
	return err
}

func show(w query.Webhook) api.Webhook {
	shown := api.Webhook{
		ID: w.ID.String(), Tenant: w.Tenant, TestMode: w.TestMode, URL: w.URL, Name: api.Optional(w.Name), Profile: w.Profile,
		Enabled: w.Enabled, EventTypes: w.EventTypes, Scopes: unlessEmpty(w.Scopes), Filter: api.Optional(w.Filter),
		Auth: w.Auth, HeaderNames: unlessEmpty(w.HeaderNames),
		Timeout: api.Duration(w.Timeout), MaxConcurrency: int(w.MaxConcurrency), MaxPerSecond: api.Optional(w.MaxPerSecond),
		CheckURL: w.CheckURL, Paused: w.Paused, Ordered: w.Ordered,
		DisableOnGone: w.DisableOnGone, DisableAfter: api.Optional(api.Duration(w.DisableAfter)),
		CreatedAt: api.Time(w.CreatedAt), UpdatedAt: api.Time(w.UpdatedAt),
	}
	if w.RetryWaits != nil {
		shown.Retry = &api.RetryPolicy{Waits: new(convert[api.Duration](w.RetryWaits)), HonorRetryAfter: &w.HonorRetryAfter}
	} else if w.HonorRetryAfter {
		shown.Retry = &api.RetryPolicy{HonorRetryAfter: &w.HonorRetryAfter}
	}
	if end := w.Auth.PreviousExpiresAt; end != nil && time.Time(*end).Before(time.Now()) {
		shown.Auth.PreviousExpiresAt = nil
	}
	return shown
}

func unlessEmpty[T any](list []T) *[]T {
	if len(list) == 0 {
		return nil
	}
	return &list
}

// convert goes between the two types of a duration. It keeps a nil list apart from an empty one.
func convert[To, From ~int64](list []From) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i, v := range list {
		converted[i] = To(v)
	}
	return converted
}
