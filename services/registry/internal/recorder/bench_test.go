package recorder_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
	"github.com/hookline-dev/hookline/services/registry/internal/recorder"
)

// load is the traffic of one transaction, from 100 tenants.
type load struct {
	events, webhooks, bytes int
	// backlog is how many transactions later an event's outcomes come. Then they are spread over two.
	backlog int
	state   wire.State
}

// BenchmarkRecord reports the CPU that this process and its PostgreSQL session spend on a delivery. It needs Linux.
func BenchmarkRecord(b *testing.B) {
	for name, l := range map[string]load{
		"10 webhooks":          {300, 10, 1 << 10, 0, ht.Succeeded},
		"10 webhooks, backlog": {300, 10, 1 << 10, 10, ht.Succeeded},
		"1 webhook":            {2000, 1, 1 << 10, 0, ht.Succeeded},
		"1 webhook, backlog":   {2000, 1, 1 << 10, 10, ht.Succeeded},
		"64 KiB":               {64, 1, 64 << 10, 0, ht.Succeeded},
		"failures":             {300, 10, 1 << 10, 0, ht.Pending},
	} {
		b.Run(name, l.run)
	}
}

func (l load) run(b *testing.B) {
	cfg := databasetest.Pool(b).Config()
	cfg.MaxConns = 1
	pool, err := pgxpool.NewWithConfig(b.Context(), cfg)
	require.NoError(b, err)
	b.Cleanup(pool.Close)
	var session int
	require.NoError(b, pool.QueryRow(b.Context(), `SELECT pg_backend_pid()`).Scan(&session))
	r := ht.New(b, pool)
	record, err := recorder.Open(b.Context(), r.RecorderConfig())
	require.NoError(b, err)

	next := l.traffic(r)
	for range l.backlog + 2 {
		require.NoError(b, record(next()...))
	}
	var own time.Duration
	before := sessionCPU(b, session)
	for b.Loop() {
		b.StopTimer()
		msgs := next()
		b.StartTimer()
		own -= ownCPU(b)
		require.NoError(b, record(msgs...))
		own += ownCPU(b)
	}
	deliveries := float64(b.N * l.events * l.webhooks)
	b.ReportMetric(float64(own.Microseconds())/deliveries, "go-µs/delivery")
	b.ReportMetric(float64((sessionCPU(b, session)-before).Microseconds())/deliveries, "pg-µs/delivery")
}

func (l load) traffic(r *ht.Rig) (next func() []bus.Message) {
	webhooks := make([][]string, 100)
	for i := range len(webhooks) * l.webhooks {
		webhooks[i%len(webhooks)] = append(webhooks[i%len(webhooks)], uuid.NewString())
	}
	var data []byte
	for len(data) < l.bytes {
		data = fmt.Appendf(data, `{"id":%q,"status":"active","quantity":%d},`, rand.Text(), len(data))
	}
	due, round := map[int][]*wire.Outcome{}, 0
	return func() []bus.Message {
		round++
		var matched wire.Batch
		for i := range l.events {
			tenant := i % len(webhooks)
			p := r.Event(access.Caller{Tenant: fmt.Sprint("tenant-", tenant)}, "membership.created", webhooks[tenant]...)
			p.Event.Data, matched.Parcels = data, append(matched.Parcels, p)
			for j, d := range p.GetDeliveries() {
				o := ht.Outcome(&wire.Parcel{Event: p.GetEvent(), Deliveries: []*wire.Delivery{d}}, 1, l.state)
				o.Attempt.SecretHeaders = []string{"webhook-signature"}
				at := round + l.backlog + min(l.backlog, j%2)
				due[at] = append(due[at], o)
			}
		}
		defer delete(due, round)
		return []bus.Message{
			{Sequence: uint64(2*round - 1), Data: bus.NewMessage("", &matched).Data},
			{Sequence: uint64(2 * round), Subject: bus.OutcomesSubject, Data: bus.NewMessage("", &wire.Outcomes{Outcomes: due[round]}).Data},
		}
	}
}

func ownCPU(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func sessionCPU(b *testing.B, pid int) time.Duration {
	b.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/schedstat", pid))
	require.NoError(b, err)
	nanos, err := strconv.ParseInt(strings.Fields(string(stat))[0], 10, 64)
	require.NoError(b, err)
	return time.Duration(nanos)
}
