// Package event reads what producers publish, by the same rules over NATS and HTTP.
// Its errors are problems, fit to show to the producer.
package event

import (
	"bytes"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// Limits of one event.
const (
	MaxBytes  = 512 << 10
	MaxDepth  = 128
	MaxScopes = 256
)

// ErrTooLarge refuses an event of more than [MaxBytes].
var ErrTooLarge = problem.TooLarge("an event may be at most %d KiB", MaxBytes>>10)

// FromHTTP reads the body of a request that publishes one event. The id is empty unless
// the producer gave one, and the data is a part of body.
func FromHTTP(tenant string, body []byte) (*wire.Event, error) {
	d := draft{event: &wire.Event{Tenant: tenant}}
	if err := d.read(body, d.member); err != nil {
		return nil, err
	}
	return d.complete()
}

// FromBatch is [FromHTTP] for one element of a batch, which names its tenant and may have a key.
func FromBatch(element []byte) (e *wire.Event, idempotencyKey string, err error) {
	d := draft{event: &wire.Event{}}
	err = d.read(element, func(name string, value []byte) error {
		switch name {
		case "tenant":
			return strictjson.DecodeField(name, value, &d.event.Tenant)
		case "idempotencyKey":
			return strictjson.DecodeField(name, value, &idempotencyKey)
		default:
			return d.member(name, value)
		}
	})
	if err != nil {
		return nil, "", err
	}
	e, err = d.complete()
	return e, idempotencyKey, err
}

// FromNATS is [FromHTTP] for a message on hookline.events.<tenant>.<mode>.<type>.
func FromNATS(subject string, body []byte) (*wire.Event, error) {
	const tenantToken, modeToken, typeToken = 2, 3, 4
	tokens := strings.SplitN(subject, ".", typeToken+1)
	if len(tokens) <= typeToken {
		return nil, problem.Invalid("subject", "must be hookline.events.<tenant>.<live|test>.<type>")
	}
	testMode, err := ParseMode("the subject's mode", tokens[modeToken])
	if err != nil {
		return nil, err
	}
	d := draft{event: &wire.Event{Tenant: tokens[tenantToken]}}
	if err := d.read(body, d.member); err != nil {
		return nil, err
	}
	if d.testMode != nil && *d.testMode != testMode {
		return nil, problem.Invalid("testMode", "disagrees with the subject's mode, %s", tokens[modeToken])
	}
	if d.eventType != nil && *d.eventType != tokens[typeToken] {
		return nil, problem.Invalid("type", "disagrees with the subject's type, %.255q", tokens[typeToken])
	}
	d.testMode, d.eventType = &testMode, &tokens[typeToken]
	return d.complete()
}

// draft is an event as far as it has been read. A null counts as absent.
type draft struct {
	event     *wire.Event
	id        *string
	eventType *string
	testMode  *bool
	createdAt *api.Time
	user      *api.User
}

func (d *draft) read(body []byte, member func(name string, value []byte) error) error {
	body = strictjson.TrimBOM(body)
	if len(bytes.TrimSpace(body)) > MaxBytes {
		return ErrTooLarge
	}
	if err := strictjson.CheckUTF8(body); err != nil {
		return err
	}
	return strictjson.Members(body, member)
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

func (d *draft) complete() (*wire.Event, error) {
	e := d.event
	switch {
	case d.eventType == nil:
		return nil, problem.Invalid("type", "is required")
	case d.testMode == nil:
		return nil, problem.Invalid("testMode", "is required, so that test data never reaches live receivers by omission")
	case !bytes.HasPrefix(e.GetData(), []byte("{")):
		return nil, problem.Invalid("data", "is required, and must be a JSON object")
	case strictjson.Deeper(e.GetData(), MaxDepth):
		return nil, problem.OverLimit("data", "is nested deeper than %d levels", MaxDepth)
	case strings.HasPrefix(*d.eventType, ReservedPrefix):
		return nil, problem.Invalid("type", "types under %q are reserved", ReservedPrefix)
	case len(e.GetScopes()) > MaxScopes:
		return nil, problem.OverLimit("scopes", "may have at most %d entries", MaxScopes)
	}
	if err := CheckTenant("tenant", e.GetTenant()); err != nil {
		return nil, err
	}
	if err := CheckType("type", *d.eventType); err != nil {
		return nil, err
	}
	e.Type, e.TestMode = *d.eventType, *d.testMode
	if d.id != nil {
		id, err := uuid.Parse(*d.id)
		if err != nil || id.Version() != 4 || !strings.EqualFold(id.String(), *d.id) {
			return nil, problem.Invalid("id", "must be a UUIDv4, not %.80q", *d.id)
		}
		e.Id = id.String()
	}
	if d.createdAt != nil {
		e.CreatedAt = timestamppb.New(time.Time(*d.createdAt))
	}
	if d.user != nil {
		e.User = &wire.User{Email: d.user.Email, Name: d.user.Name}
	}
	return e, nil
}
