// Package paging reads a list's limit and cursor, and writes the next cursor.
// A cursor holds the sort key of the last row, so rows that come and go do not shift a page.
package paging

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"time"

	"github.com/hookline-dev/hookline/pkg/problem"
)

const (
	defaultLimit = 50
	maxLimit     = 1000
)

// Page is a request for the rows beyond a sort key of type K, which must survive JSON.
type Page[K any] struct {
	Limit int
	// From is the key of the last row of the page before.
	From K
}

// Parse checks a list's parameters. Without a cursor, From is start.
func Parse[K any](limit *int, cursor *string, start K) (Page[K], error) {
	page := Page[K]{Limit: defaultLimit, From: start}
	if limit != nil {
		page.Limit = *limit
	}
	if page.Limit < 1 || page.Limit > maxLimit {
		return page, problem.Invalid("limit", "must be from 1 to %d", maxLimit)
	}
	if cursor == nil || *cursor == "" {
		return page, nil
	}
	// Only what Cursor would write is taken, which keeps out the cursors of other lists.
	text, err := base64.RawURLEncoding.DecodeString(*cursor)
	if err != nil || bytes.Contains(text, []byte(`\u0000`)) ||
		json.Unmarshal(text, &page.From) != nil || Cursor(page.From) != *cursor {
		return page, problem.Invalid("cursor", "is not one that this list gave out")
	}
	return page, nil
}

// Rows is how many rows to fetch: one more than the limit, to learn whether a page follows.
func (p Page[K]) Rows() int32 { return int32(p.Limit) + 1 }

// Cut converts the rows that belong on the page, and returns the next cursor if there are more.
func Cut[K, Row, Item any](p Page[K], rows []Row, key func(Row) K, convert func(Row) Item) (items []Item, next *string) {
	if len(rows) > p.Limit {
		rows = rows[:p.Limit]
		next = new(Cursor(key(rows[p.Limit-1])))
	}
	items = make([]Item, len(rows))
	for i, row := range rows {
		items[i] = convert(row)
	}
	return items, next
}

// Cursor returns the cursor that lists the rows beyond key.
func Cursor[K any](key K) string {
	text, err := json.Marshal(key)
	if err != nil {
		panic(err) // A key is made of numbers and strings.
	}
	return base64.RawURLEncoding.EncodeToString(text)
}

// ByAge is the key of a list that is sorted by time, with an id to break ties.
type ByAge[ID any] struct {
	Micros int64 `json:"t,string"`
	ID     ID    `json:"id"`
}

// Age returns the key of a row.
func Age[ID any](t time.Time, id ID) ByAge[ID] { return ByAge[ID]{Micros: t.UnixMicro(), ID: id} }

// EndOfTime is later than any row.
var EndOfTime = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)

// Newest is the start of a list that has the newest row first.
func Newest[ID any]() ByAge[ID] { return ByAge[ID]{Micros: EndOfTime.UnixMicro()} }

// Time returns the key's time, within what PostgreSQL can hold.
func (k ByAge[ID]) Time() time.Time {
	return time.UnixMicro(min(max(k.Micros, time.Time{}.UnixMicro()), EndOfTime.UnixMicro()))
}
