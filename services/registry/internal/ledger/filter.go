package ledger

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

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

// Window is the part of a list to read. The zero value is all of it, newest first.
type Window struct {
	Ascending bool
	// Beyond is the last key that was read already, or zero.
	Beyond Key
	// Limit is zero for none.
	Limit int
}

// scan writes queries that read one index in order and stop at the limit.
type scan struct {
	Filter
	Window
}

func (s scan) args() pgx.NamedArgs {
	first, last := s.First, s.Last
	if s.Beyond != (Key{}) && s.Ascending {
		first = max(first, s.Beyond.Stamp)
	} else if s.Beyond != (Key{}) {
		last = min(last, s.Beyond.Stamp)
	}
	return pgx.NamedArgs{
		"tenant": s.Tenant, "webhook": s.Webhook.UUID, "event": s.EventID.UUID, "type": s.Type, "status": string(s.Status),
		"first": first, "last": last, "beyond_stamp": s.Beyond.Stamp, "beyond_webhook": s.Beyond.Webhook,
		"limit": api.Optional(s.Limit),
	}
}

// source is a table t with the columns stamp, tenant and test_mode, and type if the filter has one.
type source struct {
	from string
	// webhook is the expression for a row's webhook, if it has one.
	webhook string
	// index is the first column of the index to read, unless that is the stamp.
	index string
	where []string
}

// bestIndex returns the first column of the index that suits the filter, of those that all large tables have.
func (s scan) bestIndex() string {
	switch {
	case s.Tenant != "":
		return "tenant"
	case s.Type != "":
		return "type"
	default:
		return ""
	}
}

// selects returns the queries for the keys in a source: one for each mode, since indexes have the mode before the stamp.
func (s scan) selects(src source) []string {
	where := append([]string{"t.stamp BETWEEN @first AND @last"}, src.where...)
	// Given "=", the planner may walk the index on stamps alone, in hope of early matches. Given ANY, the
	// column stays in the ORDER BY, which only the index that starts with it can serve.
	equal := func(column, expression, arg string) {
		if column == src.index {
			arg = "ANY(ARRAY[" + arg + "])"
		}
		where = append(where, expression+" = "+arg)
	}
	if s.Type != "" {
		equal("type", "t.type", "@type::text")
	}
	if s.Webhook.Valid && src.webhook != "" {
		equal("webhook_id", src.webhook, "@webhook::uuid")
	}
	modes := []string{"true"}
	if s.Tenant == "" {
		where = append(where, Unerased("t"))
	} else {
		equal("tenant", "t.tenant", "@tenant::text")
		where = append(where, "t.stamp > (SELECT coalesce(max(stamp), 0) FROM erasures WHERE tenant = @tenant)")
		modes = []string{"NOT t.test_mode", "t.test_mode"}
		if s.TestMode != nil {
			modes = []string{fmt.Sprint("t.test_mode = ", *s.TestMode)}
		}
	}

	webhook, order := "'"+uuid.Nil.String()+"'::uuid", []string{"t.stamp"}
	if src.index != "" {
		order = []string{"t." + src.index, "t.stamp"}
	}
	if src.webhook != "" {
		webhook, order = src.webhook, append(order, src.webhook)
	}
	if s.Beyond != (Key{}) {
		where = append(where, fmt.Sprintf("(t.stamp <> @beyond_stamp OR %s %s @beyond_webhook::uuid)", webhook, s.pick(">", "<")))
	}
	selects := make([]string, len(modes))
	for i, mode := range modes {
		selects[i] = fmt.Sprintf("(SELECT t.stamp, %s AS webhook_id FROM %s WHERE %s AND %s %s)",
			webhook, src.from, strings.Join(where, " AND "), mode, s.orderAndLimit(order...))
	}
	return selects
}

func (s scan) orderAndLimit(columns ...string) string {
	direction := s.pick(" ASC", " DESC")
	return "ORDER BY " + strings.Join(columns, direction+", ") + direction + " LIMIT @limit"
}

func (s scan) pick(ascending, descending string) string {
	if s.Ascending {
		return ascending
	}
	return descending
}
