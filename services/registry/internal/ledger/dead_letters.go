package ledger

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
)

// DeadLetterFilter selects dead deliveries, unreadable messages, or both.
type DeadLetterFilter struct {
	Filter
	deliveries, messages bool
}

// ParseDeadLetterFilter is [ParseFilter] for dead letters.
func ParseDeadLetterFilter(caller access.Caller, given api.DeadLetterFilter) (DeadLetterFilter, error) {
	base, err := ParseFilter(caller, api.DeliveryFilter{
		WebhookID: given.WebhookID, Type: given.Type, Since: given.Since, Until: given.Until, Status: new(api.DeliveryStatusDead),
	})
	if err != nil {
		return DeadLetterFilter{}, err
	}
	base.DeadLetters = true
	f := DeadLetterFilter{Filter: base, deliveries: true, messages: !base.Webhook.Valid}
	if given.Tenant != nil {
		if err := event.CheckTenant("tenant", *given.Tenant); err != nil {
			return f, err
		}
		if f.Tenant, err = caller.Narrow(*given.Tenant); err != nil {
			return f, err
		}
	}
	if given.Kind != nil {
		if !given.Kind.Valid() {
			return f, problem.Invalid("kind", "must be delivery or unreadable, not %.40q", *given.Kind)
		}
		f.only(*given.Kind)
	}
	if given.ID != nil {
		return f, f.onlyID(*given.ID)
	}
	return f, nil
}

func (f *DeadLetterFilter) only(kind api.DeadLetterKind) {
	f.deliveries = f.deliveries && kind == api.DeadLetterKindDelivery
	f.messages = f.messages && kind == api.DeadLetterKindUnreadable
}

func (f *DeadLetterFilter) onlyID(id string) error {
	stamp, ok := wire.ParseUnreadableID(id)
	if ok {
		f.only(api.DeadLetterKindUnreadable)
	} else {
		var webhook uuid.UUID
		if stamp, webhook, ok = wire.ParseDeliveryID(id); !ok {
			return problem.Invalid("id", "%.80q is not the id of a dead letter", id)
		}
		f.only(api.DeadLetterKindDelivery)
		f.deliveries = f.deliveries && (!f.Webhook.Valid || f.Webhook.UUID == webhook)
		f.Webhook = uuid.NullUUID{UUID: webhook, Valid: true}
	}
	f.First, f.Last = max(f.First, stamp), min(f.Last, stamp)
	return nil
}

// Select selects the dead letters. The keys of unreadable messages have no webhook.
func (f DeadLetterFilter) Select(ctx context.Context, tx pgx.Tx, w Window) (selection Selection, err error) {
	if f.deliveries {
		selection, err = Deliveries(ctx, tx, f.Filter, w)
	}
	if f.messages {
		messages := Unreadable(f.Filter, w)
		selection = Selection{messages.scan, append(messages.selects, selection.selects...)}
	}
	return selection, err
}
