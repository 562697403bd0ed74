package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// fault breaks something, and returns for how long deliveries stopped. Where the system has a
// spare, that counts from the break, which is not mended until they flow; else from the mending.
type fault struct {
	name   string
	inject func(context.Context) (outage time.Duration, err error)
}

func (c *chaos) kinds() []fault {
	kinds := []fault{
		{"kill -9 a NATS node", func(ctx context.Context) (time.Duration, error) { return c.kill(ctx, pick(c, c.Brokers).Process) }},
		{
			"kill -9 the NATS leader",
			c.atLeader(func(ctx context.Context, b *harness.Broker) (time.Duration, error) { return c.kill(ctx, b.Process) }),
		},
		{"cut off a NATS node", func(ctx context.Context) (time.Duration, error) { return c.cutOff(ctx, pick(c, c.Brokers)) }},
		{"cut off the NATS leader", c.atLeader(c.cutOff)},
		{"restart everything", c.restartEverything},
		{"PostgreSQL down", c.stopDatabase},
		{"full storage", c.fillStorage},
		{"rolling restart", c.rollingRestart},
	}
	for name, replicas := range map[string][]*harness.Process{"registry": c.Registries, "fan-out": c.Fanouts, "dispatcher": c.Dispatchers} {
		kill := fault{"kill -9 a " + name, func(ctx context.Context) (time.Duration, error) { return c.kill(ctx, pick(c, replicas)) }}
		pause := fault{"pause a " + name, func(ctx context.Context) (time.Duration, error) { return c.pause(ctx, pick(c, replicas)) }}
		// They are the most common in life.
		kinds = append(kinds, kill, kill, pause, pause)
	}
	slices.SortStableFunc(kinds, func(a, b fault) int { return strings.Compare(a.name, b.name) })
	return slices.DeleteFunc(kinds, func(f fault) bool { return !c.only.MatchString(f.name) })
}

func pick[T any](c *chaos, from []T) T { return from[c.random.IntN(len(from))] }

// withstand waits until deliveries flow in spite of a fault, mends it, and waits until they flow again.
func (c *chaos) withstand(ctx context.Context, mend func() error) (time.Duration, error) {
	broken, err := c.awaitFlow(ctx)
	if err := errors.Join(err, health.Sleep(ctx, time.Duration(c.random.Int64N(int64(time.Second)))), mend()); err != nil {
		return 0, err
	}
	mended, err := c.awaitFlow(ctx)
	// Replicas take a few seconds to share the partitions again, and a fault should find them at work.
	return max(broken, mended), errors.Join(err, health.Sleep(ctx, 2*time.Second))
}

func (c *chaos) kill(ctx context.Context, p *harness.Process) (time.Duration, error) {
	p.Kill()
	return c.withstand(ctx, p.Start)
}

func (c *chaos) pause(ctx context.Context, p *harness.Process) (time.Duration, error) {
	began := time.Now()
	p.Pause()
	return c.withstand(ctx, func() error {
		p.Resume()
		if slices.Contains(c.Dispatchers, p) {
			c.record.notePause(span{began, time.Now()})
		}
		return nil
	})
}

func (c *chaos) cutOff(ctx context.Context, b *harness.Broker) (time.Duration, error) {
	heal := b.CutOff()
	return c.withstand(ctx, func() error {
		heal()
		return nil
	})
}

// atLeader aims a fault at the node that leads one of the streams that every event passes.
func (c *chaos) atLeader(
	inject func(context.Context, *harness.Broker) (time.Duration, error),
) func(context.Context) (time.Duration, error) {
	return func(ctx context.Context) (time.Duration, error) {
		name, leader := pick(c, []bus.Stream{bus.Events, bus.Deliveries, bus.State}), -1
		err := harness.Await(ctx, func() error {
			stream, err := c.js.Stream(ctx, string(name))
			if err != nil {
				return err
			}
			leader = slices.IndexFunc(c.Brokers, func(b *harness.Broker) bool { return b.Name == stream.CachedInfo().Cluster.Leader })
			if leader < 0 {
				return fmt.Errorf("%s has no leader", name)
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
		return inject(ctx, c.Brokers[leader])
	}
}

func (c *chaos) restartEverything(ctx context.Context) (time.Duration, error) {
	for _, p := range c.Processes() {
		p.Kill()
	}
	c.Postgres.Kill()
	began, err := time.Now(), error(nil)
	for _, p := range c.Processes() {
		err = errors.Join(err, p.Start())
	}
	if err := errors.Join(err, c.Postgres.Start(ctx)); err != nil {
		return 0, err
	}
	_, err = c.awaitFlow(ctx)
	return time.Since(began), err
}

func (c *chaos) stopDatabase(ctx context.Context) (worst time.Duration, err error) {
	c.Postgres.Kill()
	for began := time.Now(); time.Since(began) < c.databaseDown; {
		outage, err := c.awaitFlow(ctx)
		if err != nil {
			return 0, err
		}
		worst = max(worst, outage)
	}
	return worst, c.Postgres.Start(ctx)
}

// fillStorage stops the dispatchers until publishing is refused. Nothing but their return may be needed.
func (c *chaos) fillStorage(ctx context.Context) (time.Duration, error) {
	for _, p := range c.Dispatchers {
		if err := p.Stop(); err != nil {
			return 0, err
		}
	}
	// The filler's tenant has no webhook.
	filler, data := c.Admin(0).As(fillerTenant, false), `{"a":"`+strings.Repeat("x", 400<<10)+`"}`
	err := harness.Await(ctx, func() error {
		for ctx.Err() == nil {
			if _, err := filler.Publish(ctx, "filler", data); err != nil {
				if strings.Contains(err.Error(), "storage_full") &&
					!slices.ContainsFunc(c.Fanouts, func(p *harness.Process) bool { return p.Ready(ctx) == nil }) {
					return nil
				}
				return err
			}
		}
		return ctx.Err()
	})
	began := time.Now()
	for _, p := range c.Dispatchers {
		err = errors.Join(err, p.Start())
	}
	if err != nil {
		return 0, err
	}
	_, err = c.awaitFlow(ctx)
	return time.Since(began), err
}

// rollingRestart must cause no duplicate. The checker finds any attempt that failed.
func (c *chaos) rollingRestart(ctx context.Context) (worst time.Duration, err error) {
	if _, err := c.awaitFlow(ctx); err != nil {
		return 0, err
	}
	first := c.record.published()
	for _, p := range c.Services() {
		began := time.Now()
		if err := errors.Join(p.Stop(), p.Start(), p.AwaitReady(ctx)); err != nil {
			return 0, err
		}
		if _, err := c.awaitFlow(ctx); err != nil {
			return 0, err
		}
		worst = max(worst, time.Since(began))
	}
	// The last replica takes its share a little later.
	if err := health.Sleep(ctx, 3*time.Second); err != nil {
		return 0, err
	}
	c.record.noteCalm(first)
	return worst, nil
}

// loseAMessage deletes a message that no dispatcher has read.
func (c *chaos) loseAMessage(ctx context.Context) error {
	for _, p := range c.Dispatchers {
		if err := p.Stop(); err != nil {
			return err
		}
	}
	stream, err := c.js.Stream(ctx, string(bus.Deliveries))
	if err != nil {
		return err
	}
	err = harness.Await(ctx, func() error {
		msg, err := stream.GetLastMsgForSubject(ctx, bus.AllMatchedSubjects)
		if err != nil {
			return err
		}
		if msg.Sequence <= stream.CachedInfo().State.LastSeq || !strings.Contains(string(msg.Data), `"number"`) {
			return errors.New("no event has been matched since")
		}
		return stream.DeleteMsg(ctx, msg.Sequence)
	})
	return errors.Join(err, c.StartAll(ctx))
}
