package main

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// bulkReplay replays one webhook's deliveries while live events go to it and to all others.
func (b *bench) bulkReplay(ctx context.Context, size int) error {
	s := b.plain(0, 1)
	return b.withWebhooks(ctx, s, func(h *hookline, r *receiver) error {
		// Their size tells the replayed events from the live ones.
		s.count, s.bytes, s.tenant = size, kib/2, func(int) string { return tenantName(0) }
		began := time.Now()
		if _, err := b.throughput(ctx, h, r, s); err != nil {
			return err
		}
		owner := h.Admin(0).As(tenantName(0), false)
		webhooks, err := harness.Call[api.WebhookList](ctx, owner, http.MethodGet, "/v1/webhooks", nil)
		if err != nil {
			return err
		}

		live := spread(100_000, mainGroup)
		// Half go to the webhook that is being replayed to.
		live.tenant = func(i int) string { return tenantName(i % 2 * i / 2) }
		t, over := newTally(live.count, 1), make(chan struct{})
		var replayed atomic.Int64
		t.behave = func(_ http.ResponseWriter, request *http.Request, _, _ int) bool {
			if request.ContentLength < kib && replayed.Add(1) == int64(size) {
				close(over)
			}
			return request.ContentLength >= kib
		}
		r.expect(mainGroup, t)
		_, err = harness.Call[any](ctx, owner, http.MethodPost, "/v1/webhooks/"+webhooks.Data[0].ID+"/replay",
			harness.JSON{"since": began.Add(-time.Second), "until": time.Now(), "status": "succeeded"})
		if err != nil {
			return err
		}
		began = time.Now()
		sent, err := h.single().pace(ctx, live, 200, t, over)
		if err != nil {
			return err
		}
		rate := float64(replayed.Load()) / time.Since(began).Seconds()
		if err := t.await(ctx, sent); err != nil {
			return err
		}
		b.check(t.latency(0.99) < 50*time.Millisecond, "beside a replay at %.0f/s, the live p99 is %v; target 50 ms", rate, t.latency(0.99))
		return nil
	})
}
