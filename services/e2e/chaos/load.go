package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/services/e2e/harness"
)

const (
	// tenants is enough to have some in every partition.
	tenants = 16
	// Each ordering key has one producer, which waits for each acknowledgement, so that its order is known.
	keysPerTenant = 8
	fillerTenant  = "filler"
	retryWait     = 2 * time.Second
)

// load is the producers, the customers who change their webhooks, and the receiver.
type load struct {
	system   *harness.System
	record   *record
	js       jetstream.JetStream
	receiver *httptest.Server
	stopLoad func() error
}

func tenantName(tenant int) string { return "tenant" + strconv.Itoa(tenant) }

func startLoad(ctx context.Context, s *harness.System, o options) (*load, error) {
	nc, err := s.ConnectNATS()
	if err != nil {
		return nil, err
	}
	l := &load{system: s, record: &record{}}
	l.receiver = s.ServeTLS(http.HandlerFunc(l.receive))
	if l.js, err = jetstream.New(nc); err != nil {
		return nil, err
	}
	err = s.Admin(0).PutTenant(ctx, fillerTenant)
	for tenant := range tenants {
		err = errors.Join(err, s.Admin(0).PutTenant(ctx, tenantName(tenant)))
		for _, ordered := range []bool{false, true} {
			_, createErr := l.create(ctx, tenant, ordered)
			err = errors.Join(err, createErr)
		}
	}
	if err != nil {
		return nil, err
	}

	// What has been begun is finished, so that nothing is left in doubt.
	group, ctx := errgroup.WithContext(ctx)
	running, stop := context.WithCancel(ctx)
	l.stopLoad = func() error {
		stop()
		return group.Wait()
	}
	for tenant := range tenants {
		random := rand.New(rand.NewPCG(o.seed, uint64(tenant)))
		group.Go(func() error { return l.churn(ctx, running, tenant, random) })
		for key := range keysPerTenant {
			group.Go(func() error {
				return l.produce(ctx, running, tenant, key, tenants*keysPerTenant*time.Second/time.Duration(o.perSecond))
			})
		}
	}
	return l, nil
}

func (l *load) produce(ctx, running context.Context, tenant, key int, every time.Duration) error {
	if err := health.Sleep(ctx, rand.N(every)); err != nil {
		return err
	}
	for tick := time.Tick(every); running.Err() == nil; <-tick {
		number := l.record.begin(tenant, key)
		// Each try goes another way, with the same key.
		for try := number; l.publish(ctx, tenant, key, number, try%3) != nil; try++ {
			if err := health.Sleep(ctx, 100*time.Millisecond); err != nil {
				return err
			}
		}
		l.record.acknowledge(number)
	}
	return nil
}

func (l *load) publish(ctx context.Context, tenant, key, number, way int) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	name := tenantName(tenant)
	body := fmt.Sprintf(`{"type":"chaos","testMode":false,"orderingKey":"%d","data":{"number":%d}}`, key, number)
	if way == len(l.system.Registries) {
		_, err := l.js.Publish(ctx, "hookline.events."+name+".live.chaos", []byte(body), jetstream.WithMsgID(fmt.Sprint(name, ".live.", number)))
		return err
	}
	client := l.system.Admin(way).WithHeader("Idempotency-Key", strconv.Itoa(number))
	_, err := harness.Call[any](ctx, client, http.MethodPost, "/v1/tenants/"+name+"/events", body)
	return err
}

// churn creates a webhook, changes it a few times and deletes it, again and again.
func (l *load) churn(ctx, running context.Context, tenant int, random *rand.Rand) error {
	for running.Err() == nil {
		w, err := l.create(ctx, tenant, false)
		for enabled := true; err == nil && health.Sleep(running, time.Duration(random.Int64N(int64(4*time.Second)))) == nil; {
			path := "/v1/webhooks/" + w.id
			var during span
			if random.IntN(6) == 0 {
				during, err = l.insist(ctx, tenant, http.MethodDelete, path, nil, http.StatusNotFound)
				l.record.noteDeletion(w, during)
				break
			}
			enabled = !enabled
			during, err = l.insist(ctx, tenant, http.MethodPatch, path, harness.JSON{"enabled": enabled}, 0)
			l.record.noteSwitch(w, during)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *load) create(ctx context.Context, tenant int, ordered bool) (*webhook, error) {
	w := &webhook{id: uuid.NewString(), tenant: tenant, ordered: ordered}
	number := l.record.add(w)
	// Giving the id makes it safe to ask again.
	during, err := l.insist(ctx, tenant, http.MethodPost, "/v1/webhooks", harness.JSON{
		"id": w.id, "url": l.receiver.URL + "/" + strconv.Itoa(number), "eventTypes": []string{"chaos"}, "ordered": ordered,
		"retry": harness.JSON{"waits": slices.Repeat([]string{retryWait.String()}, 20)},
	}, http.StatusConflict)
	l.record.noteSwitch(w, during)
	return w, err
}

// insist repeats a change until it is answered, and returns when it may have taken effect. It waits for
// a paused registry, whose late change would else undo the next. done is the status if an earlier try did it.
func (l *load) insist(ctx context.Context, tenant int, method, path string, body any, done int) (span, error) {
	for try, began := tenant, time.Now(); ; try++ {
		response, err := l.system.Admin(try%2).As(tenantName(tenant), false).Do(ctx, method, path, body)
		switch {
		case err != nil || response.Status == http.StatusServiceUnavailable:
		case response.Status == done:
			// That try may have been cut short before its change reached the broker. Any later change flushes it.
			_, err := l.insist(
				ctx,
				tenant,
				http.MethodPatch,
				"/v1/webhooks/"+l.record.firstWebhook(tenant),
				harness.JSON{"name": uuid.NewString()},
				0,
			)
			return span{began, time.Now()}, err
		default:
			return span{began, time.Now()}, response.Err()
		}
		if err := health.Sleep(ctx, 200*time.Millisecond); err != nil {
			return span{}, err
		}
	}
}

// receive fails the first try of one delivery in a hundred.
func (l *load) receive(w http.ResponseWriter, r *http.Request) {
	var body struct{ Data struct{ Number int } }
	webhook, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
	if err != nil || json.NewDecoder(r.Body).Decode(&body) != nil {
		panic(http.ErrAbortHandler)
	}
	if !l.record.arrive(delivery{body.Data.Number, webhook}, time.Now()) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// awaitFlow returns how long it takes until every tenant has had an event that was published from now on.
func (l *load) awaitFlow(ctx context.Context) (time.Duration, error) {
	began, first := time.Now(), l.record.published()
	for !l.record.allHaveHad(first) {
		if time.Since(began) > 2*time.Minute {
			return 0, errors.New("deliveries have stopped")
		}
		if err := health.Sleep(ctx, 50*time.Millisecond); err != nil {
			return 0, err
		}
	}
	return time.Since(began), nil
}
