package portal

import (
	"context"
	"net/url"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/services/registry/internal/history"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

// withWebhook serves a page that changes the webhook in the path, or offers to.
func (a *App) withWebhook(handle func(*web.Request, api.Webhook) error) web.Handler {
	return func(r *web.Request) error {
		if err := r.Caller.MayWrite(); err != nil {
			return err
		}
		w, err := a.Webhooks.Get(r.Context(), r.Caller, r.ID())
		if err != nil {
			return err
		}
		return handle(r, w)
	}
}

// switchWebhook turns a webhook on or off, or pauses or resumes it.
func (a *App) switchWebhook(r *web.Request) error {
	var patch webhooks.Patch
	if r.Form.Has("enabled") {
		patch.Enabled = new(r.Form.Holds("enabled", "true"))
	}
	if r.Form.Has("paused") {
		patch.Paused = new(r.Form.Holds("paused", "true"))
	}
	if _, err := a.Webhooks.Update(r.Context(), r.Caller, r.ID(), patch); err != nil {
		return err
	}
	return r.Redirect(web.Saved, WebhooksTab, r.ID())
}

// testResult is a test that was sent, and how it went.
type testResult struct {
	Attempt   api.Attempt
	EventType string
	Data      []byte
}

func (a *App) testWebhook(r *web.Request, w api.Webhook) error {
	examples, err := a.examplesFor(r.Context(), w)
	if err != nil {
		return err
	}
	test, err := web.Once(r, a.Idempotency, func(ctx context.Context) (testResult, error) {
		attempt, e, err := a.Webhooks.Test(ctx, r.Caller, w.ID, api.TestSend{EventType: r.Form.Optional("eventType")})
		if err != nil {
			return testResult{}, err
		}
		return testResult{history.ShowAttempt(attempt, e.GetId()), e.GetType(), e.GetData()}, nil
	})
	if err != nil {
		return err
	}
	return r.Show(testPage(w, test, r.Form, examples))
}

func askRotation(r *web.Request, w api.Webhook) error {
	r.Form.Values = url.Values{"overlap": {"24h"}}
	return r.Show(rotationPage(w, r.Form))
}

func (a *App) rotateWebhook(r *web.Request, w api.Webhook) error {
	rotated, err := web.Once(r, a.Idempotency, func(ctx context.Context) (api.Webhook, error) {
		var rotation api.Rotation
		fields := texts(r.Form, "", "secret", "overlap", "certificate", "privateKey")
		keepSpaces(fields, w.Auth.Type, r.Form.Get("secret"))
		if err := strictjson.Decode(encode(fields), &rotation); err != nil {
			return w, err
		}
		return a.Webhooks.Rotate(ctx, r.Caller, w.ID, rotation)
	})
	if err != nil {
		return r.Retry(err, func(r *web.Request) error { return r.Show(rotationPage(w, r.Form)) })
	}
	return finish(r, web.Rotated, rotated)
}

// finish shows a secret that a change has generated, and else leads to the webhook.
func finish(r *web.Request, notice web.Notice, w api.Webhook) error {
	if w.Secret != nil && r.MayReveal(time.Time(w.UpdatedAt)) {
		return r.Show(secretPage(w))
	}
	return r.Redirect(notice, WebhooksTab, w.ID)
}

func askDeletion(r *web.Request, w api.Webhook) error {
	return r.Show(view.Confirm(WebhooksTab, "Delete "+nameOf(w)+"?",
		"It gets no more events, and the deliveries that are waiting are cancelled. This cannot be undone.",
		"Delete the webhook", view.Path(r.Context(), WebhooksTab, w.ID)))
}

func (a *App) deleteWebhook(r *web.Request) error {
	err := web.RemoveOnce(r, a.Idempotency, func(ctx context.Context) error { return a.Webhooks.Delete(ctx, r.Caller, r.ID()) })
	if err != nil {
		return err
	}
	return r.Redirect(web.Deleted, WebhooksTab)
}
