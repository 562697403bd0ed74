package portal

import (
	"cmp"
	"net/http"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

func method(t api.AuthType, label, hint string) view.Option {
	return view.Option{Value: string(t), Label: label, Hint: hint}
}

var methods = map[api.AuthType]view.Option{
	api.AuthTypeStandardWebhooks: method(api.AuthTypeStandardWebhooks, "Standard Webhooks", "A signature that stock libraries verify."),
	api.AuthTypeHmac:             method(api.AuthTypeHmac, "HMAC of the body", "SHA-256, in the header x-webhook-signature."),
	api.AuthTypeOauth2:           method(api.AuthTypeOauth2, "OAuth 2.0", "A bearer token from your token endpoint."),
	api.AuthTypeMtls:             method(api.AuthTypeMtls, "Mutual TLS", "A client certificate that you supply."),
}

var profiles = map[string]view.Option{
	profile.Standard:   {Label: "Standard", Hint: "A body with id, type and data."},
	profile.Enterprise: {Label: "Enterprise", Hint: "A body with Type, Event and Data. Needs a name, and a URL that answers HEAD."},
}

func profileOption(name string) view.Option {
	o := profiles[name]
	o.Value, o.Label = name, cmp.Or(o.Label, name)
	if p, known := profile.Lookup(name); known {
		o.Hint += " " + schedule(p.Waits) + "."
	}
	return o
}

// retriesOf describes a webhook's own schedule, or else its profile's.
func retriesOf(w api.Webhook) string {
	if p, known := profile.Lookup(w.Profile); known && retryOf(w).Waits == nil {
		return schedule(p.Waits)
	}
	if neverRetries(w) {
		return "None: one attempt only"
	}
	return "After " + waitsOf(w)
}

func schedule(waits []time.Duration) string {
	var total time.Duration
	for _, wait := range waits {
		total += wait
	}
	return "Up to " + view.Count(len(waits)+1, "attempt", "attempts") + " over " + view.Span(total)
}

func nameOf(w api.Webhook) string { return cmp.Or(optional(w.Name), w.URL) }

func labelOf(l webhooks.Label) string {
	if l.Deleted {
		return cmp.Or(l.Name, "A webhook") + " (deleted)"
	}
	return cmp.Or(l.Name, l.URL)
}

func healthOf(w api.Webhook) api.Health { return api.Value(w.Health, api.Health{}) }

func webhookState(w api.Webhook) (view.Tone, string) {
	switch {
	case !w.Enabled:
		return view.Neutral, "Off"
	case w.Paused:
		return view.Warning, "Paused"
	case healthOf(w).Status == api.HealthStatusFailing:
		return view.Bad, "Failing"
	default:
		return view.Good, "Healthy"
	}
}

// DeliveryState returns how a delivery's status is shown.
func DeliveryState(d api.Delivery) (view.Tone, string) {
	switch {
	case d.Status == api.DeliveryStatusSucceeded:
		return view.Good, "Succeeded"
	case d.Status == api.DeliveryStatusDead:
		return view.Bad, "Failed"
	case d.Status == api.DeliveryStatusCancelled:
		return view.Neutral, "Cancelled"
	case d.AttemptCount > 0:
		return view.Warning, "Retrying"
	default:
		return view.Neutral, "Pending"
	}
}

// failure is how a kind of failed attempt is put to the endpoint's owner.
type failure struct{ label, advice string }

var failures = map[string]failure{
	"timeout":               {"Timeout", "Answer first and do the work afterwards, or give the webhook a longer timeout."},
	"dns":                   {"DNS", "Check the spelling of the host, and that public DNS has a record for it."},
	"connection":            {"No connection", "Check that the server is running, and that no firewall keeps requests out."},
	"blocked":               {"Blocked", "The URL must lead to a public address, over HTTPS."},
	"tls":                   {"TLS", "Check that the port serves HTTPS, with TLS 1.2 or later."},
	"certificate_expired":   {"Certificate", "Renew the server's certificate."},
	"certificate_untrusted": {"Certificate", "Give the server a certificate from a public authority."},
	"certificate_host":      {"Certificate", "Give the server a certificate that names the URL's host."},
	"certificate_chain":     {"Certificate", "Have the server send its intermediate certificates too."},
	"client_certificate":    {"Client certificate", "Have the server trust the webhook's certificate, or rotate to one that it trusts."},
	"token":                 {"No token", "Check the token URL, the client's id and secret, and the scope."},
}

// advice says what the endpoint's owner can do about a failure.
func advice(e *api.AttemptError, statusCode *int) string {
	switch status := api.Value(statusCode, 0); {
	case failures[e.Kind].advice != "" || status == 0:
		return failures[e.Kind].advice
	case status < http.StatusBadRequest:
		return "Change the webhook's URL to the address that it redirects to."
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return "The endpoint did not accept the credentials. Check that it has the current secret."
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusGone:
		return "Check the URL's path, and that it takes POST requests."
	case status == http.StatusTooManyRequests:
		return "The endpoint asks for fewer requests. The webhook's advanced settings can limit them."
	case status < http.StatusInternalServerError:
		return "The endpoint refused the request. Its response may say why."
	default:
		return "The fault is in the endpoint, or in a proxy before it. Its log should say more."
	}
}

// result is the outcome of an attempt in a word.
func result(e *api.AttemptError, statusCode *int) string {
	switch {
	case e != nil && failures[e.Kind].label != "":
		return failures[e.Kind].label
	case statusCode != nil:
		return optional(statusCode)
	default:
		return "–"
	}
}

func backlogOf(w api.Webhook) string {
	const countedUpTo = 10_000 // As the API says of [api.Health].
	backlog := healthOf(w).Backlog
	if backlog >= countedUpTo {
		return view.Compact(float64(backlog)) + "+"
	}
	return view.Compact(float64(backlog))
}
