package event

import (
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
)

func (d *draft) readProtobuf(body []byte) (err error) {
	if len(body) > MaxBytes {
		return ErrTooLarge
	}
	var m wire.NewEvent
	if err := proto.Unmarshal(body, &m); err != nil {
		return problem.New(http.StatusBadRequest, "invalid_protobuf", "the body is not a hookline.v1.NewEvent: %v", err)
	}
	// A field that is skipped could be one that was to keep the event from somebody.
	for _, part := range []proto.Message{&m, m.GetUser()} {
		if unknown := part.ProtoReflect().GetUnknown(); len(unknown) > 0 {
			number, _, _ := protowire.ConsumeTag(unknown)
			return problem.New(http.StatusUnprocessableEntity, "unknown_field",
				"%s has no field %d of that type", part.ProtoReflect().Descriptor().FullName(), number)
		}
	}
	if at := m.GetCreatedAt(); at != nil {
		if !at.IsValid() {
			return problem.Invalid("created_at", "must be a time in the years 1 to 9999")
		}
		d.createdAt = new(api.Time(at.AsTime()))
	}
	if user := m.GetUser(); user != nil {
		d.user = &api.User{Email: user.Email, Name: user.Name}
	}
	d.id, d.eventType, d.testMode, d.modeField = api.Optional(m.GetId()), api.Optional(m.GetType()), m.TestMode, "test_mode"
	d.event.Scopes, d.event.OrderingKey = m.GetScopes(), m.GetOrderingKey()
	d.event.Data, err = ReadData("data", m.GetData())
	return err
}
