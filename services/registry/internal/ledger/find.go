package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/rule"
)

// mergedWebhooks is how many webhooks a tenant may have for their successes to be merged from the index.
// With more, it is cheaper to walk the tenant's events. Deleted ones count, since their successes are merged too.
const mergedWebhooks = 100

// Selection is a query for keys.
type Selection struct {
	scan
	selects []string
}

// Events selects events. Their keys have no webhook.
func Events(f Filter, w Window) Selection {
	if f.Type == "" {
		return whole("events", f, w)
	}
	matched, unmatched := whole("events", f, w, "t.matched"), whole("events", f, w, "NOT t.matched")
	return Selection{matched.scan, append(matched.selects, unmatched.selects...)}
}

// Unreadable selects unreadable messages. Their keys have no webhook.
func Unreadable(f Filter, w Window) Selection { return whole("unreadable_messages", f, w) }

func whole(table string, f Filter, w Window, where ...string) Selection {
	s := scan{f, w}
	return Selection{s, s.selects(source{from: table + " t", index: s.bestIndex(), where: where})}
}

// Deliveries selects deliveries, from the tables in which the fewest rows need reading.
func Deliveries(ctx context.Context, tx pgx.Tx, f Filter, w Window) (Selection, error) {
	s := scan{f, w}
	if f.Webhook.Valid {
		// A webhook implies its tenant and mode, whose indexes the other conditions can then use.
		owners, err := Collect[struct {
			Tenant   string
			TestMode bool
		}](ctx, tx, `SELECT tenant, test_mode FROM webhooks WHERE id = $1 AND $2 IN ('', tenant) AND test_mode = coalesce($3, test_mode)`,
			f.Webhook.UUID, f.Tenant, f.TestMode)
		if err != nil || len(owners) == 0 {
			return Selection{scan: s}, err
		}
		s.Tenant, s.TestMode = owners[0].Tenant, &owners[0].TestMode
	}
	switch {
	case f.EventID.Valid:
		const withID = `(SELECT stamp, tenant, test_mode, type, matched, webhooks FROM events WHERE id = @event OFFSET 0)`
		return Selection{s, s.fromEvents(withID)}, nil
	case f.Status != "" && f.Status != api.DeliveryStatusSucceeded:
		return Selection{s, s.fromUndelivered(f.Status)}, nil
	case f.Type != "":
		return s.ofType(ctx, tx)
	default:
		return s.ofAnyType(ctx, tx)
	}
}

// ofType walks the events of a type, since outcomes do not have it.
func (s scan) ofType(ctx context.Context, tx pgx.Tx) (Selection, error) {
	if s.Status == "" && !s.Webhook.Valid {
		return Selection{s, s.fromEvents("events")}, nil
	}
	if s.Webhook.Valid {
		if wanted, err := s.everWanted(ctx, tx); err != nil || !wanted {
			return Selection{scan: s}, err
		}
	}
	// Starting at the first delivery of any type passes over an outage in one step.
	ends := []Window{{Ascending: s.Ascending, Beyond: s.Beyond, Limit: 1}}
	if s.Webhook.Valid {
		// Stopping at the webhook's last spares a short page all events from before its creation, or after its deletion.
		ends = append(ends, Window{Ascending: !s.Ascending, Limit: 1})
	}
	for _, end := range ends {
		anyType := s.Filter
		anyType.Type = ""
		keys, err := Find(ctx, tx, anyType, end)
		if err != nil || len(keys) == 0 {
			return Selection{scan: s}, err
		}
		if end.Ascending {
			s.First = keys[0].Stamp
		} else {
			s.Last = keys[0].Stamp
		}
	}
	return Selection{s, s.fromEvents("events")}, nil
}

// everWanted reports whether the webhook takes the type, or did at any time that history covers.
func (s scan) everWanted(ctx context.Context, tx pgx.Tx) (bool, error) {
	patterns, err := Column[string](ctx, tx, `SELECT unnest(event_types) FROM webhooks WHERE id = $1`, s.Webhook.UUID)
	if err != nil {
		return false, fmt.Errorf("read a webhook's types: %w", err)
	}
	versions, err := Column[StoredRule](ctx, tx, `SELECT DISTINCT rule FROM rule_versions WHERE tenant = $1 AND webhook_id = $2`,
		s.Tenant, s.Webhook.UUID)
	if err != nil {
		return false, fmt.Errorf("read a webhook's former types: %w", err)
	}
	for _, version := range versions {
		patterns = append(patterns, version.Message.GetEventTypes()...)
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool { return rule.Covers(pattern, s.Type) }), nil
}

// ofAnyType merges the successes with the deliveries of other states, if those are wanted.
func (s scan) ofAnyType(ctx context.Context, tx pgx.Tx) (Selection, error) {
	if s.Tenant != "" && !s.Webhook.Valid {
		var many bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM webhooks WHERE tenant = $1 AND test_mode = $2 OFFSET $3)`,
			s.Tenant, s.TestMode, mergedWebhooks).Scan(&many)
		if err != nil || many || s.TestMode == nil {
			return Selection{s, s.fromEvents("events")}, err
		}
	}
	selects := []string{s.fromSuccesses()}
	if s.Status == "" {
		selects = append(selects, s.fromUndelivered(api.DeliveryStatusPending, api.DeliveryStatusDead, api.DeliveryStatusCancelled)...)
	}
	return Selection{s, selects}, nil
}

// spread is the source of the deliveries in a table with an array of webhooks.
func (s scan) spread(table string, by index) source {
	if s.Webhook.Valid {
		return source{from: table + " t", webhook: "(@webhook::uuid)", index: by, where: []string{"@webhook::uuid = ANY(t.webhooks)"}}
	}
	return source{from: table + " t, unnest(t.webhooks) w", webhook: "w", index: by}
}

func (s scan) fromEvents(table string) []string {
	src := s.spread(table, s.bestIndex())
	src.where = append(src.where, "t.matched")
	if s.Status != "" {
		src.where = append(src.where,
			`coalesce((SELECT state FROM deciding_outcome(t.stamp, `+src.webhook+`)), 'pending') = @status::delivery_state`)
	}
	return s.selects(src)
}

func (s scan) fromUndelivered(states ...api.DeliveryStatus) (selects []string) {
	for _, state := range states {
		src := source{from: string(state) + "_deliveries t", webhook: "t.webhook_id", index: s.bestIndex()}
		if s.Webhook.Valid && s.Type == "" {
			src.index = byWebhook("@webhook::uuid")
		}
		if s.DeadLetters {
			src.where = []string{"NOT t.discarded"}
		}
		selects = append(selects, s.selects(src)...)
		if state == api.DeliveryStatusPending {
			selects = append(selects, s.selects(s.spread("unattempted", index{}))...)
		}
	}
	return selects
}

// fromSuccesses reads all successes in order or, for one tenant and mode, the first of each webhook.
func (s scan) fromSuccesses() string {
	// A delivery may have succeeded more than once.
	src := source{from: "outcomes t", webhook: "t.webhook_id", where: []string{
		"t.succeeded", `t.place = (SELECT min(place) FROM (
			SELECT place FROM outcomes WHERE webhook_id = t.webhook_id AND succeeded AND stamp = t.stamp OFFSET 0
		) successes)`,
	}}
	if s.Status != "" {
		// The delivery may have been replayed since.
		src.where = append(src.where, `(SELECT true FROM undelivered u WHERE u.webhook_id = t.webhook_id AND u.stamp = t.stamp LIMIT 1) IS NULL`)
	}
	if s.Tenant == "" {
		return s.selects(src)[0]
	}
	if s.Webhook.Valid {
		src.index = byWebhook("@webhook::uuid")
		return s.selects(src)[0]
	}
	src.index = byWebhook("h.id")
	return fmt.Sprintf("(SELECT k.* FROM webhooks h, LATERAL %s k WHERE h.tenant = @tenant AND h.test_mode = %t)",
		s.selects(src)[0], *s.TestMode)
}

// Keys returns the keys in the window, in its order.
func (s Selection) Keys(ctx context.Context, tx pgx.Tx) ([]Key, error) {
	return run[Key](ctx, tx, s, "SELECT stamp, webhook_id FROM (%s) k "+s.orderAndLimit("stamp", "webhook_id"))
}

// Span is what a selection has for one webhook.
type Span struct {
	Webhook            uuid.UUID
	Count, First, Last int64
}

// Spans sums the selection up by webhook.
func (s Selection) Spans(ctx context.Context, tx pgx.Tx) ([]Span, error) {
	return run[Span](ctx, tx, s, "SELECT webhook_id, count(*), min(stamp), max(stamp) FROM (%s) k GROUP BY webhook_id")
}

func run[Row any](ctx context.Context, tx pgx.Tx, s Selection, outer string) ([]Row, error) {
	if len(s.selects) == 0 {
		return nil, nil
	}
	rows, err := Collect[Row](ctx, tx, fmt.Sprintf(outer, strings.Join(s.selects, " UNION ")), s.args())
	if err != nil {
		return nil, fmt.Errorf("search history: %w", err)
	}
	return rows, nil
}

// Find returns the keys of the deliveries that a filter selects in a window.
func Find(ctx context.Context, tx pgx.Tx, f Filter, w Window) ([]Key, error) {
	selection, err := Deliveries(ctx, tx, f, w)
	if err != nil {
		return nil, err
	}
	return selection.Keys(ctx, tx)
}

// FindPending returns up to limit of the oldest pending deliveries that a filter selects.
func FindPending(ctx context.Context, tx pgx.Tx, f Filter, limit int) ([]Key, error) {
	f.Status = api.DeliveryStatusPending
	return Find(ctx, tx, f, Window{Ascending: true, Limit: limit})
}
