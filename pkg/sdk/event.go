// Package sdk holds the event that Hookline's Go SDK publishes. The work is done by its packages:
//
//   - producer publishes events over NATS.
//   - outbox enqueues them in a PostgreSQL transaction.
//   - receiver verifies the requests that arrive at a webhook.
package sdk

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

// Mode keeps test data away from live receivers. It has no default.
type Mode string

// The modes.
const (
	Live Mode = "live"
	Test Mode = "test"
)

// MaxBytes is the size limit of an event's data and its other fields together.
const MaxBytes = 512 << 10

// ErrInvalid is in the chain of every error about an event that Hookline would not accept.
var ErrInvalid = errors.New("invalid event")

// Event is one change. Tenant, Mode, Type and Data are required.
type Event struct {
	Tenant string
	Mode   Mode
	// Type is dot-separated, such as "membership.created".
	Type string
	// Data is a JSON object. Receivers get it byte for byte.
	Data []byte

	// Key names the change, so that publishing it again is recognised as a repeat.
	// The event's id is derived from it.
	Key string
	// ID is a UUIDv4 that does the job of Key. Set at most one of the two. With neither, each publish is a new event.
	ID string

	// CreatedAt is when the change happened. The default is when Hookline gets the event.
	CreatedAt time.Time
	// Scopes admit the event to those webhooks with scopes that share one of them.
	Scopes []string
	// User is who caused the change.
	User User
	// OrderingKey groups the events that an ordered webhook gets one after another.
	OrderingKey string
}

// User is a person on the platform.
type User struct {
	Email string `json:"email,omitempty"`
	Name  string `json:"name,omitempty"`
}

// Message is an event as it is published to JetStream.
type Message struct {
	// EventID is what receivers see as webhook-id.
	EventID string
	Subject string
	// MessageID is the Nats-Msg-Id, by which the broker recognises a repeat.
	MessageID string
	Body      []byte
	// Data is the event's, less any byte-order mark and space around it.
	Data []byte
}

// Encode checks the event and gives it its id. Whether its tenant exists, and whether its data is within
// the depth limit and its type's schema, shows only later: if not, it becomes a dead letter.
func (e Event) Encode() (Message, error) {
	data := bytes.Trim(bytes.TrimPrefix(e.Data, []byte("\uFEFF")), " \t\r\n")
	if err := errors.Join(e.checkNames(), e.checkIdentity(), checkData(data)); err != nil {
		return Message{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	audience := e.Tenant + "." + string(e.Mode) + "."
	m := Message{Subject: "hookline.events." + audience + e.Type, EventID: strings.ToLower(e.ID), Data: data}
	if e.Key != "" {
		// Hookline derives the same id from this key over HTTP.
		m.MessageID = audience + url.PathEscape(e.Key)
		m.EventID = uuid.NewHash(sha256.New(), uuid.Nil, []byte(e.Tenant+" "+string(e.Mode)+" "+m.MessageID), 4).String()
	} else {
		if e.ID == "" {
			m.EventID = uuid.NewString()
		}
		m.MessageID = audience + m.EventID
	}

	fields, err := json.Marshal(struct {
		ID          string    `json:"id"`
		CreatedAt   time.Time `json:"createdAt,omitzero"`
		Scopes      []string  `json:"scopes,omitempty"`
		User        User      `json:"user,omitzero"`
		OrderingKey string    `json:"orderingKey,omitempty"`
	}{m.EventID, e.CreatedAt.UTC(), e.Scopes, e.User, e.OrderingKey})
	if err != nil {
		return Message{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	// An encoder would rewrite the data, even as a RawMessage.
	m.Body = slices.Concat(fields[:len(fields)-1], []byte(`,"data":`), data, []byte("}"))
	if len(m.Body) > MaxBytes {
		return Message{}, fmt.Errorf("%w: it takes %d bytes, and the limit is %d", ErrInvalid, len(m.Body), MaxBytes)
	}
	return m, nil
}

const maxNameBytes = 255

var (
	tenantPattern = regexp.MustCompile(`^[\w-]{1,64}$`)
	typePattern   = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	idPattern     = regexp.MustCompile(`(?i)^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$`)
)

func (e Event) checkNames() error {
	switch {
	case !tenantPattern.MatchString(e.Tenant):
		return fmt.Errorf("the Tenant must be 1 to 64 of the characters A-Z, a-z, 0-9, _ and -, not %.80q", e.Tenant)
	case e.Mode != Live && e.Mode != Test:
		return fmt.Errorf("the Mode must be Live or Test, not %.80q", e.Mode)
	case len(e.Type) > maxNameBytes || !typePattern.MatchString(e.Type):
		return fmt.Errorf("the Type must be dot-separated segments of A-Z, a-z, 0-9, _ and -, of at most %d bytes, not %.80q",
			maxNameBytes, e.Type)
	case strings.HasPrefix(e.Type, "hookline."):
		return errors.New(`a Type under "hookline." is reserved`)
	}
	return nil
}

func (e Event) checkIdentity() error {
	switch {
	case e.ID != "" && e.Key != "":
		return errors.New("it has both an ID and a Key")
	case e.ID != "" && !idPattern.MatchString(e.ID):
		return fmt.Errorf("the ID must be a UUIDv4, not %.80q; any other name can be the Key", e.ID)
	case len(e.Key) > maxNameBytes:
		return fmt.Errorf("the Key is longer than %d bytes", maxNameBytes)
	}
	return nil
}

func checkData(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) || !json.Valid(data) || !utf8.Valid(data) {
		return errors.New("the Data must be a JSON object in UTF-8")
	}
	return nil
}
