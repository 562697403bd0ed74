// Package event reads what producers publish: JSON, CloudEvents or protobuf, by the same rules over NATS and HTTP.
// Its errors are problems, fit to show to the producer.
package event

import (
	"cmp"
	"strings"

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

// FromHTTP reads a request that publishes one event. The id is empty unless
// the producer gave one, and the data may be a part of body.
func FromHTTP(tenant string, header Header, body []byte) (*wire.Event, error) {
	d := draft{event: &wire.Event{Tenant: tenant}}
	if err := d.read(header, body); err != nil {
		return nil, err
	}
	return d.complete()
}

// FromBatch is [FromHTTP] for one element of a batch, which names its tenant and may have a key.
func FromBatch(element []byte) (e *wire.Event, idempotencyKey string, err error) {
	d := draft{event: &wire.Event{}}
	err = readMembers(element, func(name string, value []byte) error {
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
func FromNATS(subject string, header Header, body []byte) (*wire.Event, error) {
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
	if err := d.read(header, body); err != nil {
		return nil, err
	}
	if d.testMode != nil && *d.testMode != testMode {
		return nil, problem.Invalid(cmp.Or(d.modeField, "testMode"), "disagrees with the subject's mode, %s", tokens[modeToken])
	}
	if d.eventType != nil && *d.eventType != tokens[typeToken] {
		return nil, problem.Invalid("type", "disagrees with the subject's type, %.255q", tokens[typeToken])
	}
	d.testMode, d.eventType = &testMode, &tokens[typeToken]
	return d.complete()
}
