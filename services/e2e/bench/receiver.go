package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/keypair/catest"
)

// stallAfter is how long a tally may stand still before the rest counts as missing.
const stallAfter = 90 * time.Second

// receiver serves every webhook of a workload on one host. A path is /<group>/<endpoint>.
type receiver struct {
	*httptest.Server
	groups sync.Map // of *tally
}

func (b *bench) newReceiver(clientAuth tls.ClientAuthType) *receiver {
	r := &receiver{}
	r.Server = httptest.NewUnstartedServer(r)
	r.TLS = &tls.Config{Certificates: []tls.Certificate{b.ca.Issue(catest.Options{}).TLS}, ClientAuth: clientAuth, ClientCAs: b.ca.Pool()}
	r.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	r.StartTLS()
	return r
}

func (r *receiver) stop() {
	r.CloseClientConnections()
	r.Close()
}

func (r *receiver) url(group string, endpoint int) string {
	return r.URL + "/" + group + "/" + strconv.Itoa(endpoint)
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	group, endpoint, _ := strings.Cut(request.URL.Path[1:], "/")
	if group == "token" {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"an-access-token","token_type":"Bearer","expires_in":3600}`)
		return
	}
	found, _ := r.groups.Load(group)
	t, known := found.(*tally)
	body, _ := buffers.Get().(*bytes.Buffer)
	body.Reset()
	_, readErr := body.ReadFrom(request.Body)
	event, eventErr := eventNumber(body.Bytes())
	buffers.Put(body)
	number, err := strconv.Atoi(endpoint)
	if !known || readErr != nil || eventErr != nil || err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if t.behave == nil || t.behave(w, request, event, number) {
		t.count(event, number)
	}
}

// tally counts the deliveries of numbered events, each to the same number of endpoints.
type tally struct {
	fanout int
	// behave answers a request, and reports whether it counts as delivered. Nil answers 200 at once.
	behave func(w http.ResponseWriter, r *http.Request, event, endpoint int) bool

	// sent and arrived are Unix nanoseconds, by event and by delivery.
	sent, arrived    []atomic.Int64
	unique, repeated atomic.Int64
}

// expect starts to count a group's deliveries anew.
func (r *receiver) expect(group string, t *tally) *tally {
	r.groups.Store(group, t)
	return t
}

func newTally(events, fanout int) *tally {
	return &tally{fanout: fanout, sent: make([]atomic.Int64, events), arrived: make([]atomic.Int64, events*fanout)}
}

func (t *tally) count(event, endpoint int) {
	if t.arrived[event*t.fanout+endpoint%t.fanout].CompareAndSwap(0, time.Now().UnixNano()) {
		t.unique.Add(1)
	} else {
		t.repeated.Add(1)
	}
}

// await waits for n deliveries, and fails if they stop coming.
func (t *tally) await(ctx context.Context, n int) error {
	for got, moved := int64(0), time.Now(); got < int64(n); {
		if err := health.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
		if now := t.unique.Load(); now > got {
			got, moved = now, time.Now()
		} else if time.Since(moved) > stallAfter {
			return fmt.Errorf("%d of %d deliveries are missing", int64(n)-got, n)
		}
	}
	return nil
}

func (t *tally) awaitAll(ctx context.Context) error { return t.await(ctx, len(t.arrived)) }

func (t *tally) lastArrival() time.Time {
	var last int64
	for i := range t.arrived {
		last = max(last, t.arrived[i].Load())
	}
	return time.Unix(0, last)
}

// latency returns a quantile of the time from publishing to receipt.
func (t *tally) latency(quantile float64) time.Duration {
	var all []time.Duration
	for i := range t.arrived {
		if at := t.arrived[i].Load(); at != 0 {
			all = append(all, time.Duration(at-t.sent[i/t.fanout].Load()))
		}
	}
	slices.Sort(all)
	return all[int(quantile*float64(len(all)-1))].Round(10 * time.Microsecond)
}

const numberField = `"benchNumber":`

// records is JSON in the shape of an application's data, with values that do not repeat.
var records = sync.OnceValue(func() (all [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 4096 {
		all = append(all, fmt.Appendf(nil, `{"id":"%016x%016x","name":"Item %08d","price":%d.%02d,"active":true,"tags":["%04x","%04x"]},`,
			random.Uint64(), random.Uint64(), random.IntN(1e8), 100+random.IntN(900), random.IntN(100), random.IntN(1<<16), random.IntN(1<<16)))
	}
	return all
})

// appendData appends an event's data, of exactly size bytes.
func appendData(dst []byte, event, size int) []byte {
	const tail = `"]}`
	end, all := len(dst)+size-len(tail), records()
	dst = append(strconv.AppendInt(append(dst, "{"+numberField...), int64(event), 10), `,"items":[`...)
	for i := event * 7; len(dst)+len(all[i%len(all)]) < end; i++ {
		dst = append(dst, all[i%len(all)]...)
	}
	for dst = append(dst, '"'); len(dst) < end; {
		dst = append(dst, 'x')
	}
	return append(dst, tail...)
}

func eventNumber(body []byte) (int, error) {
	_, rest, _ := bytes.Cut(body, []byte(numberField))
	return strconv.Atoi(string(rest[:max(0, bytes.IndexAny(rest, ",}"))]))
}
