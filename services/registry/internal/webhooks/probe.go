package webhooks

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/traceparent"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
)

const (
	testType = event.ReservedPrefix + "test"
	testData = `{"object":{"message":"This is a test event."}}`
	// probeSlack is what a dispatcher may need beyond the time that it waits for the receiver.
	probeSlack = 5 * time.Second
)

// Test makes one attempt now, even to a webhook that is off or paused. It leaves no history.
func (s *Service) Test(ctx context.Context, caller access.Caller, id string, request api.TestSend) (*wire.Attempt, *wire.Event, error) {
	if err := caller.MayWrite(); err != nil {
		return nil, nil, err
	}
	w, err := Find(ctx, s.Pool, caller, id)
	if err != nil {
		return nil, nil, err
	}
	e := &wire.Event{
		Id: uuid.NewString(), Tenant: w.Tenant, TestMode: w.TestMode, Type: testType,
		CreatedAt: timestamppb.Now(), Data: []byte(testData), Traceparent: traceparent.Of(ctx),
	}
	if request.EventType != nil {
		if !w.TestMode {
			return nil, nil, problem.Invalid("eventType", "is only for a webhook in test mode: a live receiver could take an example for real")
		}
		e.Type = *request.EventType
		if e.Data, err = s.Catalogue.Example(ctx, "eventType", e.GetType()); err != nil {
			return nil, nil, err
		}
	}
	attempt, err := s.probe(ctx, w, e)
	return attempt, e, err
}

func (d *draft) checksURL() bool { return d.CheckURL || d.profile.AlwaysChecksURL }

// sameCheck reports whether a URL check of other was one of d. Signing secrets play no part in it.
func (d *draft) sameCheck(other *draft) bool {
	return other != nil && d.URL == other.URL &&
		proto.Equal(d.credentials.GetOauth2(), other.credentials.GetOauth2()) &&
		proto.Equal(d.credentials.GetMtls(), other.credentials.GetMtls())
}

func (s *Service) checkURL(ctx context.Context, d *draft) error {
	attempt, err := s.probe(ctx, d.Webhook, nil)
	if err == nil && attempt.GetErrorKind() != "" {
		return problem.New(http.StatusUnprocessableEntity, "url_check_failed", "the URL check failed: %s", attempt.GetError()).At("url")
	}
	return err
}

func (s *Service) probe(ctx context.Context, w query.Webhook, e *wire.Event) (*wire.Attempt, error) {
	webhook, err := feed.Webhook(w)
	if err != nil {
		return nil, err
	}
	// An attempt can be two requests: with a new token, or with the previous certificate.
	ctx, cancel := context.WithTimeout(ctx, 2*w.Timeout+probeSlack)
	defer cancel()
	request := bus.NewMessage(bus.ProbeSubject, &wire.Probe{Webhook: webhook, Event: e, WebhookName: w.Name})
	reply, err := s.Conn.RequestMsgWithContext(ctx, request)
	if err != nil {
		return nil, problem.Unavailable("no dispatcher answered, and only a dispatcher can reach the URL")
	}
	attempt := &wire.Attempt{}
	if err := proto.Unmarshal(reply.Data, attempt); err != nil {
		return nil, err
	}
	switch attempt.GetErrorKind() {
	case wire.ProbeOverLimit:
		return nil, problem.New(http.StatusTooManyRequests, "rate_limited", "%s", attempt.GetError())
	case wire.ProbeUnavailable:
		return nil, problem.Unavailable("%s", attempt.GetError())
	default:
		return attempt, nil
	}
}
