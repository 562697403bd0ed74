package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"

	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// outpost drives a running Hookdeck Outpost.
type outpost struct {
	url    string
	header http.Header
	client *http.Client
	// prefix keeps a workload's tenants apart from those of earlier ones.
	prefix string
}

func (b *bench) newOutpost() *outpost {
	return &outpost{url: b.outpostURL + "/api/v1", header: bearer(b.outpostKey), client: newPublisherClient(), prefix: rand.Text()[:8]}
}

func checkLoopback(text string) error {
	u, err := url.Parse(text)
	if err != nil {
		return err
	}
	if addr, err := netip.ParseAddr(u.Hostname()); err != nil || !addr.IsLoopback() {
		return fmt.Errorf("%s is not a loopback address, and load goes to no other", u.Host)
	}
	return nil
}

func (o *outpost) addTenant(ctx context.Context, tenant string) error {
	return request(ctx, o.client, http.MethodPut, o.url+"/tenants/"+o.prefix+tenant, o.header, []byte("{}"))
}

func (o *outpost) addWebhook(ctx context.Context, tenant, url, eventType string, _ harness.JSON) error {
	body, err := json.Marshal(harness.JSON{"type": "webhook", "topics": []string{eventType}, "config": harness.JSON{"url": url}})
	if err != nil {
		return err
	}
	return request(ctx, o.client, http.MethodPost, o.url+"/tenants/"+o.prefix+tenant+"/destinations", o.header, body)
}

func (o *outpost) single() way {
	return way{batch: 1, workers: publishers, publish: func(ctx context.Context, e events, i, _ int) error {
		body := append(make([]byte, 0, e.bytes+200), `{"tenant_id":"`+o.prefix+e.tenant(i)+`","topic":"`+e.eventType+`",`...)
		if e.keyed {
			body = append(body, `"id":"`+o.prefix+strconv.Itoa(i)+`",`...)
		}
		return request(
			ctx,
			o.client,
			http.MethodPost,
			o.url+"/publish",
			o.header,
			append(appendData(append(body, `"data":`...), i, e.bytes), '}'),
		)
	}}
}
