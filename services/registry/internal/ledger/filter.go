package ledger

import (
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
)

// Filter selects from history. Start from [All] or [ParseFilter]. A replay stores it as JSON.
type Filter struct {
	Tenant string `json:"tenant,omitempty"`
	// TestMode is nil for both modes, and is set only with a tenant.
	TestMode *bool              `json:"testMode,omitempty"`
	Webhook  uuid.NullUUID      `json:"webhook"`
	EventID  uuid.NullUUID      `json:"eventId"`
	Type     string             `json:"type,omitempty"`
	Status   api.DeliveryStatus `json:"status,omitempty"`
	// DeadLetters leaves out the dead deliveries that were discarded.
	DeadLetters bool `json:"deadLetters,omitempty"`
	// First and Last are stamps, both inclusive.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// All selects all that the caller sees.
func All(caller access.Caller) Filter {
	f := Filter{Tenant: caller.Tenant, Last: math.MaxInt64}
	if caller.Tenant != "" {
		f.TestMode = &caller.TestMode
	}
	return f
}

// ParseFilter checks what a caller asks for, and confines it to what the caller sees.
func ParseFilter(caller access.Caller, given api.DeliveryFilter) (f Filter, err error) {
	f = All(caller)
	if f.Webhook, err = parseID("webhookId", given.WebhookID); err != nil {
		return f, err
	}
	if f.EventID, err = parseID("eventId", given.EventID); err != nil {
		return f, err
	}
	if given.Type != nil {
		if err := event.CheckType("type", *given.Type); err != nil {
			return f, err
		}
		f.Type = *given.Type
	}
	if given.Status != nil {
		if f.Status = *given.Status; !f.Status.Valid() {
			return f, problem.Invalid("status", "must be pending, succeeded, dead or cancelled, not %.40q", f.Status)
		}
	}
	if given.Since != nil {
		f.First = wire.FirstStamp(time.Time(*given.Since))
	}
	if given.Until != nil {
		f.Last = wire.FirstStamp(time.Time(*given.Until)) - 1
	}
	return f, nil
}

func parseID(field string, given *string) (uuid.NullUUID, error) {
	if given == nil {
		return uuid.NullUUID{}, nil
	}
	id, err := uuid.Parse(*given)
	if err != nil {
		return uuid.NullUUID{}, problem.Invalid(field, "must be a UUID, not %.80q", *given)
	}
	return uuid.NullUUID{UUID: id, Valid: true}, nil
}

// For narrows the filter to one webhook and a range of stamps.
func (f Filter) For(webhook uuid.UUID, first, last int64) Filter {
	f.Webhook, f.First, f.Last = uuid.NullUUID{UUID: webhook, Valid: true}, first, last
	return f
}
