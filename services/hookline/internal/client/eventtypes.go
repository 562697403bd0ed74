package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
)

func eventTypesCommand() *cobra.Command {
	s := &session{}
	list := listing[api.EventType]{
		columns: "NAME SCHEMA ENFORCED EXAMPLE DESCRIPTION",
		row: func(t api.EventType) []any {
			summary, _, _ := strings.Cut(orZero(t.Description), "\n")
			return []any{t.Name, t.Schema != nil, t.Enforced, t.Example != nil, summary}
		},
		fetch: func(ctx context.Context, limit *int, cursor *string) (*http.Response, error) {
			return s.api.ListEventTypes(ctx, &api.ListEventTypesParams{Limit: limit, Cursor: cursor})
		},
	}
	return group("event-types", "Manage the catalogue of event types",
		list.command(s, s.command, "list", "List event types"),
		s.writeEventType("create NAME [FIELD=VALUE...]", "Add an event type",
			func(ctx context.Context, _ string, body io.Reader) (*http.Response, error) {
				return s.api.CreateEventTypeWithBody(ctx, jsonType, body)
			}),
		s.writeEventType("put NAME [FIELD=VALUE...]", "Add an event type, or replace all of it",
			func(ctx context.Context, name string, body io.Reader) (*http.Response, error) {
				return s.api.PutEventTypeWithBody(ctx, name, jsonType, body)
			}),
		s.writeEventType("update NAME FIELD=VALUE...", "Change some fields of an event type",
			func(ctx context.Context, name string, body io.Reader) (*http.Response, error) {
				return s.api.UpdateEventTypeWithBody(ctx, name, jsonType, body)
			}),
		s.command("get NAME", "Show an event type", func(ctx context.Context, args []string) error {
			return s.show(s.api.GetEventType(ctx, args[0]))
		}),
		s.command("delete NAME", "Remove an event type; its events are still delivered", func(ctx context.Context, args []string) error {
			return s.confirm("Deleted event type %v.", args[0])(s.api.DeleteEventType(ctx, args[0]))
		}),
		s.exportAsyncAPI(),
	)
}

func (s *session) writeEventType(use, short string, send func(context.Context, string, io.Reader) (*http.Response, error)) *cobra.Command {
	known := fieldsFor[api.EventTypeSettings]()
	delete(known, "name")
	verb, _, _ := strings.Cut(use, " ")
	return known.describe(s.command(use, short, func(ctx context.Context, args []string) error {
		body, err := known.body(map[string]any{"name": args[0]}, args[1:])
		if err != nil {
			return err
		}
		return s.show(send(ctx, args[0], body))
	}), "  hookline event-types "+verb+" invoice.paid schema=@invoice.schema.json example=@invoice.json enforced=true")
}

func (s *session) exportAsyncAPI() *cobra.Command {
	var params api.GetAsyncAPIParams
	cmd := s.command("asyncapi", "Print the catalogue as an AsyncAPI document", func(ctx context.Context, _ []string) error {
		document, err := read[json.RawMessage](s.api.GetAsyncAPI(ctx, &params))
		if err != nil {
			return err
		}
		var text bytes.Buffer
		err = json.Indent(&text, document.raw, "", "  ")
		s.out.Exact(text.Bytes())
		return err
	})
	textFlag(cmd, &params.Profile, "profile", "the profile whose bodies to describe (default: the platform's default)")
	return cmd
}
