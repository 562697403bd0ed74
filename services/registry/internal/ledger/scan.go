package ledger

import (
	"fmt"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
)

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
	index   index
	where   []string
}

// index is the first column of an index, and the value to look for in it. The zero value is the index on stamps.
type index struct{ column, value string }

func byWebhook(value string) index { return index{"t.webhook_id", value} }

// bestIndex returns the one that suits the filter, of those that all large tables have.
func (s scan) bestIndex() index {
	switch {
	case s.Tenant != "" && s.Type != "":
		return index{"(t.tenant || ' ' || t.type)", "@tenant::text || ' ' || @type::text"}
	case s.Tenant != "":
		return index{"t.tenant", "@tenant::text"}
	case s.Type != "":
		return index{"t.type", "@type::text"}
	default:
		return index{}
	}
}

// selects returns the queries for the keys in a source: one for each mode, since indexes have the mode before the stamp.
func (s scan) selects(src source) []string {
	where, order := append([]string{"t.stamp BETWEEN @first AND @last"}, src.where...), []string{"t.stamp"}
	// Given "=", the planner may walk the index on stamps alone, in hope of early matches. Given ANY, the
	// column stays in the ORDER BY, which only the index that starts with it can serve.
	if src.index != (index{}) {
		where, order = append(where, src.index.column+" = ANY(ARRAY["+src.index.value+"])"), []string{src.index.column, "t.stamp"}
	}
	equal := func(column, value string) {
		if column != src.index.column {
			where = append(where, column+" = "+value)
		}
	}
	if s.Type != "" {
		equal("t.type", "@type::text")
	}
	modes := []string{"true"}
	if s.Tenant == "" {
		where = append(where, Unerased("t"))
	} else {
		equal("t.tenant", "@tenant::text")
		where = append(where, "t.stamp > (SELECT coalesce(max(stamp), 0) FROM erasures WHERE tenant = @tenant)")
		modes = []string{"NOT t.test_mode", "t.test_mode"}
		if s.TestMode != nil {
			modes = []string{fmt.Sprint("t.test_mode = ", *s.TestMode)}
		}
	}
	webhook := "'" + uuid.Nil.String() + "'::uuid"
	if src.webhook != "" {
		webhook, order = src.webhook, append(order, src.webhook)
		if s.Webhook.Valid {
			equal(webhook, "@webhook::uuid")
		}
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
