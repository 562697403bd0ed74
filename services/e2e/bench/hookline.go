package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/sdk"
	"github.com/hookline-dev/hookline/pkg/sdk/producer"
	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// hookline is a new installation with default settings, and its clients.
type hookline struct {
	*harness.System
	client      *http.Client
	producerKey string
	js          jetstream.JetStream
	database    *pgx.Conn
}

// withHookline runs one workload on an installation of its own.
func (b *bench) withHookline(ctx context.Context, cfg harness.Config, use func(*hookline) error) (err error) {
	cfg.Durable = true
	if b.profiles != "" {
		cfg.Env = append(cfg.Env, "HOOKLINE_PPROF=true")
	}
	system, err := harness.New(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, system.Close()) }()
	if err := errors.Join(os.WriteFile(system.CAFile(), []byte(b.ca.PEM), 0o600), system.StartAll(ctx)); err != nil {
		return err
	}

	h := &hookline{System: system, client: newPublisherClient()}
	defer h.client.CloseIdleConnections()
	key, err := harness.Call[api.Key](ctx, system.Admin(0), http.MethodPost, "/v1/keys", harness.JSON{"role": "producer"})
	if err != nil {
		return err
	}
	h.producerKey = *key.Key
	nc, err := system.ConnectNATS()
	if err != nil {
		return err
	}
	defer nc.Close()
	if h.js, err = jetstream.New(nc); err != nil {
		return err
	}
	if h.database, err = pgx.Connect(ctx, system.Postgres.URL); err != nil {
		return err
	}
	defer h.database.Close(ctx)
	return use(h)
}

func (h *hookline) addTenant(ctx context.Context, tenant string) error {
	return h.Admin(0).PutTenant(ctx, tenant)
}

func (h *hookline) addWebhook(ctx context.Context, tenant, url, eventType string, settings harness.JSON) error {
	_, err := h.Admin(0).As(tenant, false).CreateWebhook(ctx, url, harness.JSON{"eventTypes": []string{eventType}}, settings)
	return err
}

// appendFields appends the members that an event has in every form, and closes it.
func appendFields(dst []byte, e events, i int) []byte {
	if e.orderingKeys > 0 {
		dst = append(dst, `"orderingKey":"`+strconv.Itoa(i%e.orderingKeys)+`",`...)
	}
	dst = append(dst, `"type":"`+e.eventType+`","testMode":false,"data":`...)
	return append(appendData(dst, i, e.bytes), '}')
}

func (h *hookline) single() way {
	shared := bearer(h.producerKey)
	return way{batch: 1, workers: publishers, publish: func(ctx context.Context, e events, i, _ int) error {
		header := shared
		if e.keyed {
			header = bearer(h.producerKey)
			header.Set("Idempotency-Key", strconv.Itoa(i))
		}
		return request(ctx, h.client, http.MethodPost, h.Registries[0].URL+"/v1/tenants/"+e.tenant(i)+"/events", header,
			appendFields(append(make([]byte, 0, e.bytes+200), '{'), e, i))
	}}
}

func (h *hookline) batches() way {
	return way{batch: 500, workers: 4, publish: func(ctx context.Context, e events, first, end int) error {
		body := append(make([]byte, 0, (end-first)*(e.bytes+200)), `{"events":[`...)
		for i := first; i < end; i++ {
			body = append(appendFields(append(body, `{"tenant":"`+e.tenant(i)+`",`...), e, i), ',')
		}
		return request(ctx, h.client, http.MethodPost, h.Registries[0].URL+"/v1/event-batches", bearer(h.producerKey),
			append(body[:len(body)-1], "]}"...))
	}}
}

func (h *hookline) sdk() way {
	p := producer.New(h.js.Conn())
	return way{batch: 500, workers: 4, publish: func(ctx context.Context, e events, first, end int) error {
		all := make([]sdk.Event, 0, end-first)
		for i := first; i < end; i++ {
			all = append(
				all,
				sdk.Event{Tenant: e.tenant(i), Mode: sdk.Live, Type: e.eventType, Data: appendData(make([]byte, 0, e.bytes), i, e.bytes)},
			)
		}
		_, err := p.PublishAll(ctx, all)
		return err
	}}
}

func (h *hookline) singleNATS() way {
	return way{batch: 1, workers: publishers, publish: func(ctx context.Context, e events, i, _ int) error {
		_, err := h.js.Publish(ctx, "hookline.events."+e.tenant(i)+".live."+e.eventType, appendFields([]byte{'{'}, e, i))
		return err
	}}
}

// recorded returns how many attempts history holds.
func (h *hookline) recorded(ctx context.Context) (n int, err error) {
	err = h.database.QueryRow(ctx, "SELECT count(*) FROM outcomes").Scan(&n)
	return n, err
}

// awaitHistory waits until history holds that many attempts, and returns when the look that found them began.
func (h *hookline) awaitHistory(ctx context.Context, attempts int) (at time.Time, err error) {
	err = harness.Await(ctx, func() error {
		at = time.Now()
		n, err := h.recorded(ctx)
		if err == nil && n < attempts {
			time.Sleep(100 * time.Millisecond) // Counting takes CPU from what it waits for.
			return fmt.Errorf("history has %d of %d attempts", n, attempts)
		}
		return err
	})
	return at, err
}

// profile records the next few seconds of each service.
func (h *hookline) profile(ctx context.Context, dir string) error {
	services := h.Services()
	return each(ctx, len(services), len(services), func(ctx context.Context, i int) error {
		for _, kind := range [][2]string{{"cpu", "profile?seconds=4"}, {"heap", "heap"}} {
			profile, err := services[i].Ops(ctx, "/debug/pprof/"+kind[1])
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(dir, services[i].Name+"."+kind[0]+".prof"), []byte(profile), 0o600); err != nil {
				return err
			}
		}
		return nil
	})
}
