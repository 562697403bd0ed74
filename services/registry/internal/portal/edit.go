package portal

import (
	"context"
	"net/url"
	"slices"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

// shownField holds the form as it was first shown, so that saving it does not undo what others have changed since.
const shownField = "shown"

// editor is the form of a webhook, with what it offers.
type editor struct {
	view.Form

	// webhook is nil for a new one.
	webhook           *api.Webhook
	profiles, methods []view.Option
	types             []typeGroup
}

func (a *App) newWebhook(r *web.Request) error {
	if err := r.Caller.MayWrite(); err != nil {
		return err
	}
	policy := a.Webhooks.Policy
	r.Form.Values = url.Values{"profile": {policy.Profiles[0]}, "auth.type": {policy.AuthTypes[0]}}
	return a.showEditor(r, nil)
}

func (a *App) createWebhook(r *web.Request) error {
	created, err := web.Once(r, a.Idempotency, func(ctx context.Context) (api.Webhook, error) {
		body, err := changes(r.Form, url.Values{})
		if err != nil {
			return api.Webhook{}, err
		}
		var request api.NewWebhook
		if err := strictjson.Decode(body, &request); err != nil {
			return api.Webhook{}, err
		}
		return a.Webhooks.Create(ctx, r.Caller, request)
	})
	if err != nil {
		return r.Retry(err, func(r *web.Request) error { return a.showEditor(r, nil) })
	}
	return finish(r, web.Created, created)
}

func (a *App) editWebhook(r *web.Request, w api.Webhook) error {
	r.Form.Values = valuesOf(w)
	r.Form.Set(shownField, r.Form.Encode())
	return a.showEditor(r, &w)
}

func (a *App) updateWebhook(r *web.Request, w api.Webhook) error {
	updated, err := web.Once(r, a.Idempotency, func(ctx context.Context) (api.Webhook, error) {
		shown, err := url.ParseQuery(r.Form.Get(shownField))
		if err != nil || len(shown) == 0 {
			shown = valuesOf(w)
		}
		body, err := changes(r.Form, shown)
		if err != nil || string(body) == "{}" {
			return w, err
		}
		patch, err := webhooks.ParsePatch(body)
		if err != nil {
			return w, err
		}
		return a.Webhooks.Update(ctx, r.Caller, w.ID, patch)
	})
	if err != nil {
		return r.Retry(err, func(r *web.Request) error { return a.showEditor(r, &w) })
	}
	return finish(r, web.Saved, updated)
}

func (a *App) showEditor(r *web.Request, w *api.Webhook) error {
	known, err := a.knownTypes(r.Context(), r.Caller)
	if err != nil {
		return err
	}
	// The field at fault would else be hidden.
	if r.Form.Faults("auth.clientSecret") && r.Form.Get("auth.type") == keepAuth {
		r.Form.Set("auth.type", string(api.AuthTypeOauth2))
	}
	e := editor{Form: r.Form, webhook: w}
	e.types = groupTypes(known, r.Form.Values["eventTypes"])
	for _, name := range a.Webhooks.Policy.Profiles {
		e.profiles = append(e.profiles, profileOption(name))
	}
	for _, name := range a.Webhooks.Policy.AuthTypes {
		e.methods = append(e.methods, methods[api.AuthType(name)])
	}
	if w != nil {
		keep := view.Option{Value: keepAuth, Label: "Keep as it is", Hint: methods[w.Auth.Type].Label + ", with the present credentials."}
		e.methods = slices.Insert(e.methods, 0, keep)
	}
	return r.Show(editorPage(e))
}
