package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

const maxPageSize = 1000

// page is any of the API's lists, with its items as they came.
type page struct {
	Data       []json.RawMessage `json:"data"`
	NextCursor *string           `json:"nextCursor"`
}

// listing is a command that prints a list of T, page by page.
type listing[T any] struct {
	// columns are the table's headings, separated by spaces.
	columns string
	row     func(T) []any
	fetch   func(ctx context.Context, limit *int, cursor *string) (*http.Response, error)

	limit  int
	all    bool
	cursor *string
}

// command builds the command with [session.command] or [session.tenantCommand].
func (l *listing[T]) command(s *session, build func(use, short string, do action) *cobra.Command, use, short string) *cobra.Command {
	cmd := build(use, short, func(ctx context.Context, _ []string) error {
		if l.limit < 1 {
			return exit.Errorf(exit.Invalid, "--limit must be at least 1")
		}
		if s.json {
			return l.printJSON(ctx, s)
		}
		return l.printTable(ctx, s)
	})
	cmd.Flags().IntVar(&l.limit, "limit", 50, "how many to list")
	cmd.Flags().BoolVar(&l.all, "all", false, "list all, however many")
	textFlag(cmd, &l.cursor, "cursor", "go on from where an earlier list stopped")
	return cmd
}

// pages hands each page to visit, and leaves the cursor of what remains in l.cursor.
func (l *listing[T]) pages(ctx context.Context, visit func([]json.RawMessage) error) error {
	for left := l.limit; l.all || left > 0; {
		size := maxPageSize
		if !l.all {
			size = min(size, left)
		}
		a, err := read[page](l.fetch(ctx, &size, l.cursor))
		if err != nil {
			return err
		}
		left -= len(a.value.Data)
		l.cursor = api.Optional(orZero(a.value.NextCursor))
		if err := visit(a.value.Data); err != nil || l.cursor == nil {
			return err
		}
	}
	return nil
}

// printJSON joins the pages into one list of the API's shape, without holding them in memory.
func (l *listing[T]) printJSON(ctx context.Context, s *session) error {
	const opening = `{"data":[`
	before := opening
	err := l.pages(ctx, func(items []json.RawMessage) error {
		var text bytes.Buffer
		for _, item := range items {
			text.WriteString(before)
			text.Write(item)
			before = ","
		}
		s.out.Exact(text.Bytes())
		return s.out.Err()
	})
	if err != nil {
		return err
	}
	cursor, err := json.Marshal(l.cursor)
	s.printedJSON(slices.Concat([]byte(strings.TrimSuffix(before, ",")+`],"nextCursor":`), cursor, []byte("}")))
	return err
}

func (l *listing[T]) printTable(ctx context.Context, s *session) error {
	rows := [][]any{headings(l.columns)}
	err := l.pages(ctx, func(items []json.RawMessage) error {
		for _, item := range items {
			var value T
			if err := json.Unmarshal(item, &value); err != nil {
				return err
			}
			rows = append(rows, l.row(value))
		}
		s.notes.Progress("%v so far", len(rows)-1)
		return nil
	})
	s.notes.EndProgress()
	if err != nil {
		return err
	}
	s.out.Table(rows)
	if l.cursor != nil {
		s.notes.Printf("There are more: add --all, or go on with --cursor %v\n", l.cursor)
	}
	return nil
}

func headings(columns string) (row []any) {
	for column := range strings.FieldsSeq(columns) {
		row = append(row, column)
	}
	return row
}
