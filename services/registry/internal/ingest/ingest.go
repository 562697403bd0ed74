// Package ingest puts events that are published over HTTP on the broker. Each write costs a sync,
// so all requests that arrive during one write share the next.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"

	"github.com/google/uuid"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/pkg/traceparent"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// Limits of a request.
const (
	MaxBatchEvents = 1000
	MaxBatchBytes  = 8 << 20
	maxKeyBytes    = 255
)

// ErrBatchTooLarge refuses a batch of more than [MaxBatchBytes].
var ErrBatchTooLarge = problem.TooLarge("a batch may be at most %d MiB", MaxBatchBytes>>20)

// Tenants says whether events may be published for a tenant.
type Tenants interface {
	Exists(ctx context.Context, tenant string) error
}

// Schemas refuses an event that breaks the schema of its type.
type Schemas interface {
	CheckSchema(e *wire.Event) error
}

// Service is safe for concurrent use, and runs nothing while it is idle.
type Service struct {
	bus     *bus.Bus
	tenants Tenants
	schemas Schemas
	// packed has a queue for each partition. Events with an id or key all share keyed.
	packed []*queue
	keyed  *queue
}

// New returns a Service.
func New(b *bus.Bus, tenants Tenants, schemas Schemas) *Service {
	s := &Service{bus: b, tenants: tenants, schemas: schemas}
	// The broker syncs one write at a time, so more at once would only be smaller.
	turn := make(chan struct{}, 1)
	for partition := range b.Partitions() {
		s.packed = append(s.packed, &queue{turn: turn, write: func(ctx context.Context, group []*submission) {
			s.writePacked(ctx, partition, group)
		}})
	}
	s.keyed = &queue{turn: make(chan struct{}, 1), write: s.writeKeyed}
	return s
}

// Result is an event's id once it is on disk, or why it is not known to be.
type Result struct {
	ID  string
	Err error
}

// submission is one event on its way to the broker.
type submission struct {
	event *wire.Event
	key   string
	// ownID means that the producer chose the event's id.
	ownID bool
	err   error
	done  *sync.WaitGroup
}

// Publish stores the event in a request, and returns its id: for a repeat, that of the first.
// It does not keep body.
func (s *Service) Publish(ctx context.Context, tenant, idempotencyKey string, header event.Header, body []byte) (string, error) {
	if err := checkKey("Idempotency-Key", idempotencyKey); err != nil {
		return "", err
	}
	e, err := event.FromHTTP(tenant, header, body)
	if err != nil {
		return "", err
	}
	sub := &submission{event: e, key: idempotencyKey}
	s.submit(ctx, []*submission{sub})
	return e.GetId(), sub.err
}

// PublishBatch stores each event of a batch that it can, in order. The request's idempotency key
// stands in, with the event's place, for those that have no key or id of their own.
func (s *Service) PublishBatch(ctx context.Context, idempotencyKey string, body []byte) ([]Result, error) {
	if err := checkKey("Idempotency-Key", idempotencyKey); err != nil {
		return nil, err
	}
	elements, err := splitBatch(body)
	if err != nil {
		return nil, err
	}
	subs := make([]*submission, len(elements))
	for i, element := range elements {
		sub := &submission{}
		if sub.event, sub.key, sub.err = event.FromBatch(element); sub.err == nil {
			sub.err = checkKey("idempotencyKey", sub.key)
		}
		if idempotencyKey != "" && sub.key == "" && sub.event.GetId() == "" {
			sub.key = idempotencyKey + "[" + strconv.Itoa(i) + "]"
		}
		subs[i] = sub
	}
	s.submit(ctx, subs)

	results := make([]Result, len(subs))
	for i, sub := range subs {
		results[i] = Result{ID: sub.event.GetId(), Err: sub.err}
	}
	return results, nil
}

func splitBatch(body []byte) (elements [][]byte, err error) {
	err = strictjson.Members(strictjson.TrimBOM(body), func(name string, value []byte) error {
		if name != "events" {
			return strictjson.Unknown(name)
		}
		elements = [][]byte{}
		return strictjson.Elements(name, value, func(element []byte) error {
			if elements = append(elements, element); len(elements) > MaxBatchEvents {
				return problem.OverLimit(name, "a batch may have at most %d events", MaxBatchEvents)
			}
			return nil
		})
	})
	if err == nil && elements == nil {
		err = problem.Invalid("events", "is required")
	}
	return elements, err
}

func checkKey(field, key string) error {
	if len(key) > maxKeyBytes {
		return problem.OverLimit(field, "is longer than %d bytes", maxKeyBytes)
	}
	return nil
}

// submit returns when each submission is on disk or has an error.
func (s *Service) submit(ctx context.Context, subs []*submission) {
	var (
		done     sync.WaitGroup
		anyKeyed bool
		trace    = traceparent.Of(ctx)
	)
	for _, sub := range subs {
		if sub.err == nil {
			sub.err = s.schemas.CheckSchema(sub.event)
		}
		if sub.err == nil {
			sub.err = s.tenants.Exists(ctx, sub.event.GetTenant())
		}
		if sub.err != nil {
			continue
		}
		sub.done, sub.ownID = &done, sub.event.GetId() != ""
		sub.event.Traceparent = cmp.Or(sub.event.GetTraceparent(), trace)
		anyKeyed = anyKeyed || sub.ownID || sub.key != ""
		switch {
		case sub.ownID:
		case sub.key != "":
			sub.event.Id = event.KeyedID(sub.event.GetTenant(), sub.event.GetTestMode(), sub.keyMessageID())
		default:
			sub.event.Id = uuid.NewString()
		}
	}

	// A request's events take one way, so that they are accepted in the order given.
	byQueue := map[*queue][]*submission{}
	for _, sub := range subs {
		if sub.err != nil {
			continue
		}
		q := s.keyed
		if !anyKeyed {
			q = s.packed[s.bus.Partition(sub.event.GetTenant())]
		}
		byQueue[q] = append(byQueue[q], sub)
		done.Add(1)
	}
	for q, subs := range byQueue {
		q.push(ctx, subs)
	}
	done.Wait()
}

func (s *Service) writePacked(ctx context.Context, partition int, group []*submission) {
	intake := &wire.Intake{Events: make([]*wire.Event, len(group))}
	for i, sub := range group {
		intake.Events[i] = sub.event
	}
	_, err := s.bus.Publish(ctx, bus.NewMessage(bus.IntakeSubject(partition), intake))
	finish(group, err)
}

// finish answers submissions, and lets go of them.
func finish(group []*submission, err error) {
	switch {
	case errors.Is(err, bus.ErrFull):
		err = problem.New(http.StatusServiceUnavailable, "storage_full",
			"the broker's storage is full; publishing resumes when deliveries have drained")
	case err != nil && problem.From(err) == nil:
		err = problem.Unavailable("the broker did not confirm the event, which may still be delivered: %v", err)
	}
	for _, sub := range group {
		sub.err = err
		sub.done.Done()
	}
}
