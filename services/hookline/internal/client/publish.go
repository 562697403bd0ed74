package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/pkg/traceparent"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
)

// envelope is an event without its data, which must not pass through an encoder.
type envelope struct {
	api.NewEvent

	Data *struct{} `json:"data,omitempty"`
}

func publishCommand() *cobra.Command {
	s := &session{tenant: demoTenant, mode: api.ModeTest}
	var (
		e                     envelope
		user                  api.User
		createdAt             *time.Time
		scopes                []string
		idempotencyKey, trace string
	)
	cmd := s.tenantCommand("publish TYPE [DATA]", "Publish an event, and print its id", func(ctx context.Context, args []string) error {
		data, err := s.eventData(ctx, optionalArgument(args, 1))
		if err != nil {
			return err
		}
		e.Type, e.TestMode, e.CreatedAt, e.User = args[0], s.mode == api.ModeTest, (*api.Time)(createdAt), api.Optional(user)
		if len(scopes) > 0 {
			e.Scopes = &scopes
		}
		head, err := json.Marshal(e)
		if err != nil {
			return err
		}
		body := slices.Concat(head[:len(head)-1], []byte(`,"data":`), data, []byte("}"))

		// This route names the tenant in its path, and not in headers.
		tenant := s.tenant
		s.tenant = ""
		accepted, err := read[api.Accepted](s.api.PublishEventWithBody(ctx, tenant, jsonType, bytes.NewReader(body),
			header("Idempotency-Key", idempotencyKey), header(traceparent.Header, trace)))
		if exit.Code(err) == exit.NotFound {
			return fmt.Errorf("%w: `hookline tenants create` creates one, and so does `hookline listen`", err)
		}
		if err == nil && !s.printedJSON(accepted.raw) {
			s.out.Printf("%v\n", accepted.value.ID)
		}
		return err
	})
	cmd.Long = "Publish an event, and print its id.\n\n" +
		"DATA is a JSON object, @FILE, or - for standard input, and reaches receivers byte for byte. It is {} if left out."
	cmd.Example = `  hookline publish membership.created '{"object": {"id": 42}}'` + "\n" +
		`  hookline publish --tenant acme --mode live invoice.paid @invoice.json`
	textFlag(cmd, &e.ID, "id", "the event's id, a UUIDv4")
	textFlag(cmd, &e.OrderingKey, "ordering-key", "the event's ordering key")
	textFlag(cmd, &user.Email, "user-email", "the address of who made the change")
	textFlag(cmd, &user.Name, "user-name", "the name of who made the change")
	optionalFlag(cmd, &createdAt, "created-at", "time", "when the change happened (default now)", parseTime)
	setting.List(cmd.Flags(), &scopes, "scopes", "the event's scopes")
	cmd.Flags().StringVar(&idempotencyKey, "idempotency-key", "", "makes a repeat of this command the same event")
	cmd.Flags().StringVar(&trace, "traceparent", "", "the W3C trace to continue")
	return cmd
}

func (s *session) eventData(ctx context.Context, argument *string) ([]byte, error) {
	if argument == nil {
		return []byte("{}"), nil
	}
	data := []byte(*argument)
	if file, found := strings.CutPrefix(*argument, "@"); found || file == "-" {
		input, err := s.open(ctx, file)
		if err != nil {
			return nil, err
		}
		defer input.Close()
		if data, err = io.ReadAll(io.LimitReader(input, 2*event.MaxBytes)); err != nil {
			return nil, err
		}
	}
	if data = bytes.TrimSpace(strictjson.TrimBOM(data)); len(data) > event.MaxBytes {
		return nil, exit.Errorf(exit.Invalid, "%w", event.ErrTooLarge)
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, exit.Errorf(exit.Invalid, "DATA is not JSON: %w", err)
	}
	return data, nil
}

// open opens a file, or standard input for "-".
func (s *session) open(ctx context.Context, file string) (io.ReadCloser, error) {
	if file == "-" {
		// A read of standard input cannot be interrupted, but one of a pipe can.
		reader, writer := io.Pipe()
		context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
		go func() {
			_, err := io.Copy(writer, s.in)
			writer.CloseWithError(err)
		}()
		return reader, nil
	}
	input, err := os.Open(file)
	if err != nil {
		return nil, exit.Errorf(exit.Invalid, "%w", err)
	}
	return input, nil
}
