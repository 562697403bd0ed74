// Command chaos runs load against a three-node NATS cluster and two replicas of each service, under
// a seeded schedule of faults, and then compares what was acknowledged with what arrived.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"time"

	"github.com/hookline-dev/hookline/services/e2e/harness"
)

type options struct {
	seed                      uint64
	faults, events, perSecond int
	only                      *regexp.Regexp
	databaseDown, maxOutage   time.Duration
	timeLimit                 time.Duration
	plantLoss                 bool
	logs                      string
}

func main() {
	o := options{only: regexp.MustCompile("")}
	flag.Uint64Var(&o.seed, "seed", 1, "chooses the schedule")
	flag.IntVar(&o.faults, "faults", 100, "inject at least this many faults")
	flag.IntVar(&o.events, "events", 1_000_000, "go on until this many events are acknowledged")
	flag.IntVar(&o.perSecond, "rate", 1500, "publish up to this many events a second")
	flag.Func("only", "inject only the faults whose name matches this `regexp`", func(s string) (err error) {
		o.only, err = regexp.Compile(s)
		return err
	})
	flag.DurationVar(&o.databaseDown, "database-down", time.Minute, "how long PostgreSQL stays down")
	flag.DurationVar(&o.maxOutage, "max-outage", 15*time.Second, "how long a fault may stop deliveries")
	flag.DurationVar(&o.timeLimit, "time-limit", 2*time.Hour, "begin no fault after this long")
	flag.BoolVar(&o.plantLoss, "plant-loss", false, "delete one message from the broker, to show that the checker notices")
	flag.StringVar(&o.logs, "logs", "", "keep the processes' logs in this `directory`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

// chaos is one run.
type chaos struct {
	options
	*harness.System
	*load
	random *rand.Rand
	// worst is the longest outage that each kind of fault has caused.
	worst map[string]time.Duration
}

func run(ctx context.Context, o options) (err error) {
	system, err := harness.Start(ctx, harness.Config{
		Registries: 2, Fanouts: 2, Dispatchers: 2, Brokers: 3, Partitionable: true, Durable: true,
		// Storage is small, so that a fault can fill it.
		Env: []string{fmt.Sprint("HOOKLINE_EVENTS_MAX_BYTES=", 64<<20), fmt.Sprint("HOOKLINE_BACKLOG_MAX_BYTES=", 64<<20)},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, keepLogs(system, o.logs), system.Close()) }()

	c := &chaos{options: o, System: system, random: rand.New(rand.NewPCG(o.seed, 0)), worst: map[string]time.Duration{}}
	if c.load, err = startLoad(ctx, system, o); err != nil {
		return err
	}
	injected, err := c.injectFaults(ctx)
	if err := errors.Join(err, c.stopLoad()); err != nil {
		return err
	}
	return c.judge(ctx, injected)
}

func (c *chaos) injectFaults(ctx context.Context) (injected int, err error) {
	if c.plantLoss {
		if err := c.loseAMessage(ctx); err != nil {
			return 0, err
		}
	}
	kinds := c.kinds()
	if len(kinds) == 0 {
		return 0, errors.New("no fault has such a name")
	}
	for began := time.Now(); injected < c.faults || c.record.acknowledged() < c.events; injected++ {
		if time.Since(began) > c.timeLimit {
			break
		}
		// Every kind has its turn before any has another.
		if injected%len(kinds) == 0 {
			c.random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		}
		kind := kinds[injected%len(kinds)]
		outage, err := kind.inject(ctx)
		if err == nil {
			err = c.StartAll(ctx)
		}
		if err != nil {
			return injected, fmt.Errorf("%s: %w", kind.name, err)
		}
		c.worst[kind.name] = max(c.worst[kind.name], outage)
		fmt.Printf("%s %4d  %-34s flowing after %4.1f s; %d events in %v\n", time.Now().Format(time.TimeOnly),
			injected+1, kind.name, outage.Seconds(), c.record.acknowledged(), time.Since(began).Round(time.Second))
	}
	return injected, nil
}

func keepLogs(s *harness.System, dir string) error {
	if dir == "" {
		return nil
	}
	err := os.MkdirAll(dir, 0o700)
	for _, p := range s.Processes() {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, p.Name+".log"), []byte(p.Log()), 0o600))
	}
	return err
}
