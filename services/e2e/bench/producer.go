package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/signing"
)

const (
	tenants    = 100
	publishers = 128
	kib        = 1 << 10
)

// events describes a run of numbered events, spread over tenants in turn.
type events struct {
	count, bytes int
	eventType    string
	tenant       func(event int) string
	// keyed gives each an idempotency key, and orderingKeys spreads them over that many ordering keys.
	keyed        bool
	orderingKeys int
}

func tenantName(i int) string { return "tenant" + strconv.Itoa(i%tenants) }

func spread(count int, eventType string) events {
	return events{count: count, bytes: kib, eventType: eventType, tenant: tenantName}
}

// way publishes the events from first up to end, as one request.
type way struct {
	publish func(ctx context.Context, e events, first, end int) error
	// batch is how many events a request takes, and workers how many requests are under way.
	batch, workers int
}

// flood publishes as fast as they are acknowledged.
func (w way) flood(ctx context.Context, e events) error {
	return each(ctx, (e.count+w.batch-1)/w.batch, w.workers, func(ctx context.Context, i int) error {
		return w.publish(ctx, e, i*w.batch, min((i+1)*w.batch, e.count))
	})
}

// pace publishes at a fixed rate however slow the answers are, until it is through or stop closes.
func (w way) pace(ctx context.Context, e events, perSecond int, t *tally, stop <-chan struct{}) (sent int, err error) {
	group, ctx := errgroup.WithContext(ctx)
	for began := time.Now(); sent < e.count; sent++ {
		select {
		case <-time.After(time.Until(began.Add(time.Duration(sent) * time.Second / time.Duration(perSecond)))):
		case <-stop:
			return sent, group.Wait()
		}
		i := sent
		t.sent[i].Store(time.Now().UnixNano())
		group.Go(func() error { return w.publish(ctx, e, i, i+1) })
	}
	return sent, group.Wait()
}

// each calls do for 0 up to n, from a fixed number of goroutines.
func each(ctx context.Context, n, workers int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range workers {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := do(ctx, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// request fails unless the answer is a 2xx that reports no failure.
func request(ctx context.Context, client *http.Client, method, url string, header http.Header, body []byte) error {
	r, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.Header = header
	response, err := client.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode > http.StatusNoContent {
		answer, _ := io.ReadAll(io.LimitReader(response.Body, kib))
		return fmt.Errorf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func bearer(key string) http.Header {
	return http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}}
}

// bareLimit is how fast net/http signs and posts to the receiver with nothing else to do.
func (b *bench) bareLimit(ctx context.Context) (float64, error) {
	r := b.newReceiver(tls.NoClientCert)
	defer r.stop()
	key, err := signing.ParseKey(signing.Generate(signing.HMACSHA256))
	if err != nil {
		return 0, err
	}
	client := &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: b.ca.Pool()}, MaxIdleConnsPerHost: publishers, DisableCompression: true,
	}}
	n, url := b.scaled(150_000), r.url(mainGroup, 0)
	t, began := r.expect(mainGroup, newTally(n, 1)), time.Now()
	err = each(ctx, n, publishers, func(ctx context.Context, i int) error {
		id, timestamp, body := strconv.Itoa(i), strconv.FormatInt(time.Now().Unix(), 10), appendData(make([]byte, 0, kib), i, kib)
		return request(ctx, client, http.MethodPost, url, http.Header{
			"Content-Type": {"application/json"}, "Webhook-Id": {id}, "Webhook-Timestamp": {timestamp},
			"Webhook-Signature": {key.Sign(id, timestamp, body)},
		}, body)
	})
	return float64(t.unique.Load()) / time.Since(began).Seconds(), err
}
