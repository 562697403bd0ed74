package dispatcher

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

const (
	maxProbes       = 1024
	maxTenantProbes = 64
)

// prober makes a probe at once or refuses it: one that waited might be made after its caller has given up.
type prober struct {
	sender *send.Sender
	log    *slog.Logger

	mu       sync.Mutex
	total    int
	byTenant map[string]int
}

// answerProbes makes URL checks and test sends for the registry until ctx ends, and finishes those that it has begun.
func answerProbes(ctx context.Context, b *bus.Bus, sender *send.Sender, log *slog.Logger) error {
	requests := make(chan *nats.Msg, maxProbes)
	subscription, err := b.Conn().ChanQueueSubscribe(bus.ProbeSubject, service, requests)
	if err != nil {
		return err
	}
	p := &prober{sender: sender, log: log, byTenant: map[string]int{}}
	var running sync.WaitGroup
	for ctx.Err() == nil || len(requests) > 0 {
		select {
		case request := <-requests:
			running.Go(func() {
				if err := p.answer(context.WithoutCancel(ctx), request); err != nil {
					log.Error("a URL check or test send was not answered", "error", err)
				}
			})
		case <-ctx.Done():
		}
	}
	_ = subscription.Unsubscribe() // It fails only if the connection is gone, and the subscription with it.
	running.Wait()
	return nil
}

func (p *prober) answer(ctx context.Context, request *nats.Msg) error {
	var probe wire.Probe
	if err := (bus.Message{Subject: request.Subject, Data: request.Data}).Decode(&probe); err != nil {
		return err
	}
	made := p.attempt(ctx, &probe)
	made.Number = 1
	return request.RespondMsg(bus.NewMessage(request.Reply, made))
}

func (p *prober) attempt(ctx context.Context, probe *wire.Probe) *wire.Attempt {
	webhook := probe.GetWebhook()
	if refusal := p.enter(webhook.GetTenant()); refusal != nil {
		return refusal
	}
	defer p.leave(webhook.GetTenant())

	endpoint, err := p.sender.Endpoint(webhook)
	if err != nil {
		p.log.ErrorContext(ctx, "a URL check or test send was not made", "webhookId", webhook.GetId(), "error", err)
		return &wire.Attempt{
			ErrorKind: wire.ProbeUnavailable, Error: "the dispatcher cannot use the webhook's credentials or settings; its log has the cause",
		}
	}
	if probe.GetEvent() == nil {
		return endpoint.Check(ctx)
	}
	return endpoint.Deliver(ctx, probe.GetEvent(), probe.GetWebhookName()).Attempt
}

// enter takes a place for one of a tenant's probes, or returns the refusal.
func (p *prober) enter(tenant string) *wire.Attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.byTenant[tenant] >= maxTenantProbes:
		return &wire.Attempt{
			ErrorKind: wire.ProbeOverLimit, Error: fmt.Sprintf("a tenant may have %d URL checks and test sends under way", maxTenantProbes),
		}
	case p.total >= maxProbes:
		return &wire.Attempt{ErrorKind: wire.ProbeUnavailable, Error: "the dispatcher has too many URL checks and test sends under way"}
	}
	p.total++
	p.byTenant[tenant]++
	return nil
}

func (p *prober) leave(tenant string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total--
	if p.byTenant[tenant]--; p.byTenant[tenant] == 0 {
		delete(p.byTenant, tenant)
	}
}
