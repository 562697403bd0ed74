package main

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// comparisons are the workloads that are set against Outpost, the bare limit, or each other.
func (b *bench) comparisons() []workload {
	one, ten := b.plain(100_000, 1), b.plain(25_000, 10)
	keyed, batched, overNATS, slow, large := one, b.plain(200_000, 1), b.plain(200_000, 1), one, b.plain(15_000, 1)
	keyed.keyed = true
	batched.way, overNATS.way = (*hookline).batches, (*hookline).sdk
	slow.delay = 100 * time.Millisecond
	large.bytes = 64 * kib

	return []workload{
		b.versus("1 webhook an event", one, target{timesOutpost: 5, ofLimit: 0.22, megabytes: 250}),
		b.versus("With idempotency keys", keyed, target{timesOutpost: 4}),
		b.versus("10 webhooks an event", ten, target{timesOutpost: 10, ofLimit: 0.57, megabytes: 250}),
		b.versus("HTTP batches", batched, target{timesOutpost: 8, ofLimit: 0.35}),
		b.versus("NATS through the SDK", overNATS, target{timesOutpost: 8, ofLimit: 0.35}),
		b.versus("Receivers that take 100 ms", slow, target{timesOutpost: 5}),
		b.versus("64 KiB events", large, target{timesOutpost: 4}),
		{"Variants of a delivery", b.variants},
		{"Two replicas", b.replicas},
		{"Three NATS nodes", b.cluster},
		// It comes last because it leaves Outpost with a backlog.
		{"Latency", b.latency},
	}
}

// target is what a workload must reach. A zero is not checked.
type target struct {
	timesOutpost, ofLimit float64
	megabytes             int
}

func (b *bench) versus(name string, s shape, want target) workload {
	return workload{name, func(ctx context.Context) error {
		rate, memory, err := b.freshThroughput(ctx, s)
		if err != nil {
			return err
		}
		if want.ofLimit > 0 {
			// It is measured each time, since a machine's speed drifts.
			limit, err := b.bareLimit(ctx)
			if err != nil {
				return err
			}
			b.check(rate >= want.ofLimit*limit, "%s: %.0f%% of the limit of %.0f/s; target %.0f%%", name, 100*rate/limit, limit, 100*want.ofLimit)
		}
		if want.megabytes > 0 {
			b.check(memory.peak <= want.megabytes, "%s: the services' peak memory is %d MB; target %d", name, memory.peak, want.megabytes)
		}
		var peer float64
		if b.outpostURL != "" {
			if peer, err = b.outpostThroughput(ctx, s); err != nil {
				return err
			}
			b.check(rate >= want.timesOutpost*peer, "%s: %.1fx Outpost's %.0f/s; target %.0fx", name, rate/peer, peer, want.timesOutpost)
		}
		b.bars = append(b.bars, bar{Name: name, Hookline: rate, Outpost: peer})
		return nil
	}}
}

// outpostThroughput uses fewer events, so that it runs about as long. Outpost takes only single HTTP requests.
func (b *bench) outpostThroughput(ctx context.Context, s shape) (float64, error) {
	r, o := b.newReceiver(tls.NoClientCert), b.newOutpost()
	defer r.stop()
	if err := enrol(ctx, o, r, mainGroup, tenants, s.fanout, nil); err != nil {
		return 0, err
	}
	s.count = min(s.count, b.scaled(100_000)) / 5
	rate, _, err := s.deliver(ctx, o.single(), r)
	// Its log is written up to ten seconds later, which would take CPU from the next workload.
	time.Sleep(12 * time.Second)
	return rate, err
}

// hang makes a group's endpoints answer nothing until recovered closes.
func hang(recovered <-chan struct{}) func(http.ResponseWriter, *http.Request, int, int) bool {
	return func(_ http.ResponseWriter, r *http.Request, _, _ int) bool {
		select {
		case <-recovered:
			return true
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
}

// latencies returns the p99 when all is quiet, and beside 5 hanging endpoints with 2,000 events queued.
func (b *bench) latencies(ctx context.Context, s sender) (quiet, beside time.Duration, err error) {
	r, recovered := b.newReceiver(tls.NoClientCert), make(chan struct{})
	defer r.stop()
	defer close(recovered)
	if err := enrol(ctx, s, r, mainGroup, tenants, 1, nil); err != nil {
		return 0, 0, err
	}
	if quiet, err = b.p99(ctx, s, r); err != nil {
		return 0, 0, err
	}

	const hanging = 5
	queued := spread(2000, sideGroup)
	queued.tenant = func(i int) string { return tenantName(i % hanging) }
	t := newTally(queued.count, 1)
	t.behave = hang(recovered)
	r.expect(sideGroup, t)
	if err := enrol(ctx, s, r, sideGroup, hanging, 1, nil); err != nil {
		return 0, 0, err
	}
	if err := s.single().flood(ctx, queued); err != nil {
		return 0, 0, err
	}
	beside, err = b.p99(ctx, s, r)
	return quiet, beside, err
}

func (b *bench) latency(ctx context.Context) error {
	var quiet, beside time.Duration
	err := b.withHookline(ctx, harness.Config{}, func(h *hookline) (err error) {
		quiet, beside, err = b.latencies(ctx, h)
		return err
	})
	if err != nil {
		return err
	}
	b.check(beside <= 2*quiet, "p99 at 200/s is %v, and %v beside hanging endpoints; target within 2x", quiet, beside)
	if b.outpostURL == "" {
		return nil
	}
	peerQuiet, peerBeside, err := b.latencies(ctx, b.newOutpost())
	if err == nil {
		b.check(quiet <= peerQuiet/6, "Outpost's p99 is %v (%v beside hanging endpoints), %.1fx ours; target 6x",
			peerQuiet, peerBeside, float64(peerQuiet)/float64(quiet))
	}
	return err
}

// variants sets each option that touches every delivery against the plain case.
func (b *bench) variants(ctx context.Context) error {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	auth := func(settings func(*receiver) harness.JSON) func(*shape) {
		return func(s *shape) {
			s.settings = func(r *receiver) harness.JSON { return harness.JSON{"auth": settings(r)} }
		}
	}
	for _, v := range []struct {
		name   string
		least  float64
		change func(*shape)
	}{
		{"hmac", 0.85, auth(func(*receiver) harness.JSON { return harness.JSON{"type": "hmac"} })},
		{"oauth2 with a reused token", 0.85, auth(func(r *receiver) harness.JSON {
			return harness.JSON{
				"type": "oauth2", "tokenUrl": r.URL + "/token", "clientId": "id", "clientSecret": "a-client-secret", "reuseToken": true,
			}
		})},
		{"mtls with a certificate for each webhook", 0.85, func(s *shape) {
			s.clientAuth = tls.RequireAndVerifyClientCert
			auth(func(*receiver) harness.JSON {
				c := b.ca.Issue(catest.Options{})
				return harness.JSON{"type": "mtls", "certificate": c.PEM, "privateKey": c.KeyPEM}
			})(s)
		}},
		{"ordered with 1,000 keys", 0.5, func(s *shape) {
			s.orderingKeys, s.settings = 1000, func(*receiver) harness.JSON { return harness.JSON{"ordered": true} }
		}},
		{"1% of traces sampled", 0.95, func(s *shape) {
			s.config.Env = []string{
				"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
				"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.01",
			}
		}},
	} {
		// The plain case runs again each time, since a machine's speed drifts.
		s := b.plain(100_000, 1)
		base, _, err := b.freshThroughput(ctx, s)
		if err != nil {
			return err
		}
		v.change(&s)
		rate, _, err := b.freshThroughput(ctx, s)
		if err != nil {
			return err
		}
		b.check(rate >= v.least*base, "%s: %.0f%% of the plain speed; target %.0f%%", v.name, 100*rate/base, 100*v.least)
	}
	return nil
}

// replicas shows that the work is shared. A duplicate fails every workload.
func (b *bench) replicas(ctx context.Context) error {
	s := b.plain(100_000, 1)
	s.config = harness.Config{Fanouts: 2, Dispatchers: 2}
	return b.withWebhooks(ctx, s, func(h *hookline, r *receiver) error {
		if _, err := b.throughput(ctx, h, r, s); err != nil {
			return err
		}
		pairs := map[string][]*harness.Process{"hookline_events_accepted_total": h.Fanouts, "hookline_attempts_total": h.Dispatchers}
		for metric, pair := range pairs {
			first, err := metricSum(ctx, pair[0], metric)
			if err != nil {
				return err
			}
			share := first / float64(s.count)
			b.check(share > 0.3 && share < 0.7, "%s did %.0f%% of its service's work, with no duplicate", pair[0].Name, 100*share)
		}
		return nil
	})
}

// cluster has no target: three brokers on the same cores do all of their work three times.
func (b *bench) cluster(ctx context.Context) error {
	for _, s := range []shape{b.plain(40_000, 1), b.plain(10_000, 10)} {
		note("%d webhooks an event:", s.fanout)
		s.config = harness.Config{Brokers: 3}
		if _, _, err := b.freshThroughput(ctx, s); err != nil {
			return err
		}
	}
	return nil
}
