package ingest

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// The broker recognises a repeat by its Nats-Msg-Id, so an event with an id or a key is a message
// of its own. A message has only one such id: an event with both is stored under its id, after a
// claim that is stored under its key.

// writeKeyed stores a group in order.
func (s *Service) writeKeyed(ctx context.Context, group []*submission) {
	if len(group) < bus.MinAtomic {
		for i, sub := range group {
			if err := s.writeOne(ctx, sub); err != nil {
				finish(group[i:], err)
				return
			}
			finish(group[i:i+1], nil)
		}
		return
	}

	msgs := make([]*nats.Msg, 0, len(group))
	for _, sub := range group {
		msgs = append(msgs, s.firstMessage(sub))
		if sub.claims() {
			msgs = append(msgs, s.eventMessage(sub, sub.idMessageID()))
		}
	}
	if err := s.bus.PublishAtomic(ctx, msgs); !errors.Is(err, bus.ErrDuplicate) {
		finish(group, err)
		return
	}
	// The broker does not say which message is the repeat.
	s.writeKeyed(ctx, group[:len(group)/2])
	s.writeKeyed(ctx, group[len(group)/2:])
}

func (s *Service) writeOne(ctx context.Context, sub *submission) error {
	ack, err := s.bus.Publish(ctx, s.firstMessage(sub))
	if err != nil {
		return err
	}
	claimed := sub.claims()
	if ack.Duplicate && sub.key != "" {
		switch first, err := s.bus.Get(ctx, bus.Events, ack.Sequence); {
		case err == nil:
			sub.event.Id, claimed = identify(first, sub.event.GetId())
		case !errors.Is(err, bus.ErrNotFound):
			return err
		}
	}
	if claimed {
		// Even after another's claim, since whoever made it may have crashed before storing the event.
		_, err = s.bus.Publish(ctx, s.eventMessage(sub, sub.idMessageID()))
	}
	return err
}

// identify returns the event id in the message that first used a key, and whether that is only a claim.
func identify(first bus.Message, fallback string) (id string, claimed bool) {
	if subject, published := bus.PublishedSubject(first.Subject); published {
		e, err := event.FromNATS(subject, event.Header(first.Header), first.Data)
		if err != nil {
			return fallback, false
		}
		return cmp.Or(e.GetId(), event.KeyedID(e.GetTenant(), e.GetTestMode(), first.Header.Get(jetstream.MsgIDHeader))), false
	}
	var intake wire.Intake
	if first.Decode(&intake) == nil && len(intake.GetEvents()) > 0 {
		return intake.GetEvents()[0].GetId(), false
	}
	return cmp.Or(intake.GetClaimedId(), fallback), true
}

func (s *Service) firstMessage(sub *submission) *nats.Msg {
	switch {
	case sub.claims():
		return s.message(sub, sub.keyMessageID(), &wire.Intake{ClaimedId: sub.event.GetId()})
	case sub.key != "":
		return s.eventMessage(sub, sub.keyMessageID())
	default:
		return s.eventMessage(sub, sub.idMessageID())
	}
}

func (s *Service) eventMessage(sub *submission, messageID string) *nats.Msg {
	return s.message(sub, messageID, &wire.Intake{Events: []*wire.Event{sub.event}})
}

func (s *Service) message(sub *submission, messageID string, intake *wire.Intake) *nats.Msg {
	msg := bus.NewMessage(bus.IntakeSubject(s.bus.Partition(sub.event.GetTenant())), intake)
	msg.Header.Set(jetstream.MsgIDHeader, messageID)
	return msg
}

func (sub *submission) claims() bool { return sub.ownID && sub.key != "" }

// keyMessageID has the form that NATS producers are told to use, so one key is one event by either way.
func (sub *submission) keyMessageID() string {
	return sub.event.GetTenant() + "." + event.Mode(sub.event.GetTestMode()) + "." + url.PathEscape(sub.key)
}

func (sub *submission) idMessageID() string {
	return sub.event.GetTenant() + "." + event.Mode(sub.event.GetTestMode()) + ":" + sub.event.GetId()
}
