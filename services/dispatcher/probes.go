package dispatcher

import (
	"context"
	"log/slog"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

const maxProbes = 1024

// answerProbes makes URL checks and test sends for the registry until ctx ends, and finishes those that it has begun.
func answerProbes(ctx context.Context, b *bus.Bus, sender *send.Sender, log *slog.Logger) error {
	requests := make(chan *nats.Msg, maxProbes)
	subscription, err := b.Conn().ChanQueueSubscribe(bus.ProbeSubject, service, requests)
	if err != nil {
		return err
	}
	var running errgroup.Group
	running.SetLimit(maxProbes)
	for ctx.Err() == nil || len(requests) > 0 {
		select {
		case request := <-requests:
			running.Go(func() error {
				if err := answerProbe(context.WithoutCancel(ctx), request, sender); err != nil {
					log.Error("a URL check or test send was not answered", "error", err)
				}
				return nil
			})
		case <-ctx.Done():
		}
	}
	_ = subscription.Unsubscribe() // It fails only if the connection is gone, and the subscription with it.
	return running.Wait()
}

func answerProbe(ctx context.Context, request *nats.Msg, sender *send.Sender) error {
	var probe wire.Probe
	if err := (bus.Message{Subject: request.Subject, Data: request.Data}).Decode(&probe); err != nil {
		return err
	}
	endpoint, err := sender.Endpoint(probe.GetWebhook())
	if err != nil {
		return err
	}
	var made *wire.Attempt
	if probe.GetEvent() == nil {
		made = endpoint.Check(ctx)
	} else {
		made = endpoint.Deliver(ctx, probe.GetEvent(), probe.GetWebhookName()).Attempt
	}
	made.Number = 1
	return request.RespondMsg(bus.NewMessage(request.Reply, made))
}
