package event

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// draft is an event as far as it has been read. A null counts as absent.
type draft struct {
	event     *wire.Event
	id        *string
	eventType *string
	testMode  *bool
	createdAt *api.Time
	user      *api.User
	// modeField is what errors call testMode, where the form has another name for it.
	modeField string
	// origin is a CloudEvent's source and id.
	origin string
}

// read takes in a body of the form that the header names.
func (d *draft) read(header Header, body []byte) error {
	mediaType, binary := header.form()
	switch {
	case mediaType == structuredType:
		return d.readStructured(body)
	case strings.HasPrefix(mediaType, "application/cloudevents"):
		return problem.New(http.StatusUnsupportedMediaType, "unsupported_media_type",
			"a CloudEvent must be a single one, in binary mode or as %s", structuredType).At(contentType)
	case binary:
		return d.readBinary(header, body)
	case mediaType == "application/protobuf", mediaType == "application/x-protobuf":
		return d.readProtobuf(body)
	}
	// Any other type counts as JSON, since curl's default is that of a form.
	err := readMembers(body, d.member)
	if err != nil && isStructured(body) {
		// Version 1.0.2 of the NATS binding of CloudEvents has no headers.
		*d = draft{event: &wire.Event{Tenant: d.event.GetTenant()}}
		return d.readStructured(body)
	}
	return err
}

func readMembers(body []byte, member func(name string, value []byte) error) error {
	body = strictjson.TrimBOM(body)
	if err := checkText(body); err != nil {
		return err
	}
	return strictjson.Members(body, member)
}

func checkText(text []byte) error {
	if len(bytes.TrimSpace(text)) > MaxBytes {
		return ErrTooLarge
	}
	return strictjson.CheckUTF8(text)
}

// ReadData returns the data of an event that carries it as bytes, and not as a member of a JSON body.
func ReadData(field string, text []byte) ([]byte, error) {
	data := bytes.Trim(strictjson.TrimBOM(text), " \t\r\n")
	if err := checkText(data); err != nil {
		return nil, err
	}
	if err := checkShape(field, data); err != nil {
		return nil, err
	}
	if !jsontext.Value(data).IsValid(strictjson.AnyJSON) {
		return nil, problem.New(http.StatusBadRequest, "invalid_json", "is not valid JSON").At(field)
	}
	return data, nil
}

func checkShape(field string, data []byte) error {
	switch {
	case !bytes.HasPrefix(data, []byte("{")):
		return problem.Invalid(field, "is required, and must be a JSON object")
	case strictjson.Deeper(data, MaxDepth):
		return problem.OverLimit(field, "is nested deeper than %d levels", MaxDepth)
	}
	return nil
}

func (d *draft) member(name string, value []byte) error {
	var into any
	switch name {
	case "data":
		d.event.Data = value
		return nil
	case "id":
		into = &d.id
	case "type":
		into = &d.eventType
	case "testMode":
		into = &d.testMode
	case "createdAt":
		into = &d.createdAt
	case "scopes":
		into = &d.event.Scopes
	case "user":
		into = &d.user
	case "orderingKey":
		into = &d.event.OrderingKey
	default:
		return strictjson.Unknown(name)
	}
	return strictjson.DecodeField(name, value, into)
}

// complete applies the rules that hold for every form.
func (d *draft) complete() (*wire.Event, error) {
	e := d.event
	switch {
	case d.eventType == nil:
		return nil, problem.Invalid("type", "is required")
	case d.testMode == nil:
		return nil, problem.Invalid(cmp.Or(d.modeField, "testMode"), "is required, so that test data never reaches live receivers by omission")
	case len(e.GetScopes()) > MaxScopes:
		return nil, problem.OverLimit("scopes", "may have at most %d entries", MaxScopes)
	}
	if err := cmp.Or(checkShape("data", e.GetData()), CheckTenant("tenant", e.GetTenant()), CheckOwnType("type", *d.eventType)); err != nil {
		return nil, err
	}
	e.Type, e.TestMode = *d.eventType, *d.testMode
	if d.id != nil {
		id, err := uuid.Parse(*d.id)
		if err != nil || id.Version() != 4 || !strings.EqualFold(id.String(), *d.id) {
			return nil, problem.Invalid("id", "must be a UUIDv4, not %.80q", *d.id)
		}
		e.Id = id.String()
	} else if d.origin != "" {
		e.Id = DerivedID(e.GetTenant() + " " + Mode(e.GetTestMode()) + "/" + d.origin)
	}
	if d.createdAt != nil {
		e.CreatedAt = timestamppb.New(time.Time(*d.createdAt))
	}
	if d.user != nil {
		e.User = &wire.User{Email: d.user.Email, Name: d.user.Name}
	}
	return e, nil
}
