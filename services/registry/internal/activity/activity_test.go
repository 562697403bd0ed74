package activity_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/activity"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	ht "github.com/hookline-dev/hookline/services/registry/internal/history/historytest"
)

var noon = time.Date(2026, 11, 3, 12, 0, 30, 0, time.UTC)

func attempt(at time.Time, took time.Duration, errorKind string) *wire.Attempt {
	return &wire.Attempt{Number: 1, StartedMicros: at.UnixMicro(), DurationMicros: took.Microseconds(), ErrorKind: errorKind}
}

func seriesOf(t *testing.T, r *ht.Rig, webhook string, span activity.Range, now time.Time) activity.Series {
	t.Helper()
	series, err := activity.NewReader(r.Pool).Webhooks(t.Context(), span, now, api.Webhook{ID: webhook})
	require.NoError(t, err)
	return series[webhook]
}

func TestAttemptsAddUpInTheirSteps(t *testing.T) {
	t.Parallel()
	r := ht.New(t, databasetest.Pool(t))
	acme := r.Tenant("acme")
	webhook, other := r.Webhook(acme), r.Webhook(acme)
	for range 2 {
		id := uuid.MustParse(webhook)
		r.Meter.Attempt(id, attempt(noon, 10*time.Millisecond, ""))
		r.Meter.Attempt(id, attempt(noon, 30*time.Millisecond, "status"))
		r.Meter.Attempt(id, attempt(noon.Add(-59*time.Minute), time.Second, "timeout"))
		r.Meter.Attempt(id, attempt(noon.Add(-60*time.Minute), time.Second, ""))
		r.Meter.Attempt(id, nil)
		r.Meter.Attempt(uuid.MustParse(other), attempt(noon.Add(time.Hour), time.Second, ""))
		require.NoError(t, r.Meter.Flush(t.Context(), r.Pool))
	}
	hour := seriesOf(t, r, webhook, activity.Hour, noon)
	assert.Equal(t, activity.Sums{Succeeded: 2, Failed: 2, TotalMicros: 80_000, SlowestMicros: 30_000}, hour.Steps[59])
	assert.Equal(t, 20*time.Millisecond, hour.Steps[59].Mean())
	assert.EqualValues(t, 2, hour.Steps[0].Failed)
	assert.EqualValues(t, 6, hour.Total().Attempts())
	for _, span := range activity.Ranges()[1:] {
		series := seriesOf(t, r, webhook, span, noon)
		assert.EqualValues(t, 8, series.Total().Attempts(), span.Name)
		assert.EqualValues(t, 4, series.Steps[len(series.Steps)-1].Attempts(), span.Name)
	}
	assert.EqualValues(t, 2, seriesOf(t, r, other, activity.Hour, noon).Steps[59].Succeeded, "from a clock that runs ahead")
}

func TestWhatHistoryRecordsIsCounted(t *testing.T) {
	t.Parallel()
	r := ht.New(t, databasetest.Pool(t))
	stop := r.Record()
	acme := r.Tenant("acme")
	webhook := r.Webhook(acme)
	events := r.Events(3, acme, webhook)
	r.Match(append(events, r.Event(acme, "a.unwanted"), r.Event(acme, "hookline.notice"))...)
	r.Report(ht.Outcome(events[0], 1, ht.Succeeded), ht.Outcome(events[1], 1, ht.Pending), ht.Outcome(events[2], 0, wire.State_STATE_CANCELLED))
	r.Sync()
	stop()
	require.NoError(t, r.Meter.Flush(t.Context(), r.Pool))

	reader := activity.NewReader(r.Pool)
	series, err := reader.Total(t.Context(), ht.Admin, activity.Hour, time.Now())
	require.NoError(t, err)
	total := series.Total()
	assert.Equal(t, []int64{5, 1, 1}, []int64{total.Events, total.Succeeded, total.Failed})
	_, err = reader.Total(t.Context(), acme, activity.Hour, time.Now())
	ht.Refused(t, err, "not_found")
}

func TestATenantLearnsOnlyItsOwnTypes(t *testing.T) {
	t.Parallel()
	r := ht.Start(t)
	before, acme, after := r.Tenant("acm"), r.Tenant("acme"), r.Tenant("acme2")
	testMode := acme
	testMode.TestMode = true
	webhook := r.Webhook(acme, `{"eventTypes":["listed","matched","wild.*"]}`)
	r.Match(r.Event(acme, "matched", webhook), r.Event(acme, "wild.one", webhook), r.Event(acme, "unmatched"), r.Event(acme, "hookline.a"),
		r.Event(testMode, "tested"), r.Event(testMode, "unmatched"), r.Event(before, "before"), r.Event(after, "after", r.Webhook(after)))
	r.Sync()
	typesOf := func(caller access.Caller) []string {
		types, err := activity.NewReader(r.Pool).EventTypes(t.Context(), caller)
		require.NoError(t, err)
		return types
	}
	assert.Equal(t, []string{"listed", "matched", "unmatched", "wild.one"}, typesOf(acme))
	assert.Equal(t, []string{"tested", "unmatched"}, typesOf(testMode))
	assert.Equal(t, []string{"after", "before", "matched", "tested", "unmatched", "wild.one"}, typesOf(ht.Admin))

	require.NoError(t, r.Tenants.Delete(t.Context(), ht.Admin, "acme"))
	assert.Empty(t, typesOf(r.Tenant("acme")), "a namesake starts empty")
}

func TestSumsGoWithRetentionAndWithTheirTenant(t *testing.T) {
	t.Parallel()
	r := ht.New(t, databasetest.Pool(t))
	webhook := r.Webhook(r.Tenant("acme"))
	count := func(age time.Duration) {
		r.Meter.Attempt(uuid.MustParse(webhook), attempt(noon.Add(-age), time.Second, ""))
	}
	for _, age := range []time.Duration{0, 59 * time.Minute, 5 * time.Hour, 6 * time.Hour} {
		count(age)
	}
	require.NoError(t, r.Meter.Flush(t.Context(), r.Pool))
	require.NoError(t, activity.Expire(t.Context(), r.Pool, noon, 5*time.Hour))
	assert.EqualValues(t, 2, seriesOf(t, r, webhook, activity.Hour, noon).Total().Attempts())
	assert.EqualValues(t, 3, seriesOf(t, r, webhook, activity.Day, noon).Total().Attempts())
	assert.Equal(t, []int{5, 5}, []int{r.Count("webhook_activity"), r.Count("total_activity")})

	count(0)
	require.NoError(t, r.Tenants.Delete(t.Context(), ht.Admin, "acme"))
	require.NoError(t, r.Meter.Flush(t.Context(), r.Pool))
	assert.Zero(t, r.Count("webhook_activity"))
}

func TestAFlushThatMeetsALockKeepsItsSums(t *testing.T) {
	t.Parallel()
	r := ht.New(t, databasetest.Pool(t))
	webhook := r.Webhook(r.Tenant("acme"))
	tx, err := r.Pool.Begin(t.Context())
	require.NoError(t, err)
	defer tx.Rollback(t.Context())
	_, err = tx.Exec(t.Context(), `SELECT FROM webhooks FOR UPDATE`)
	require.NoError(t, err)

	r.Meter.Attempt(uuid.MustParse(webhook), attempt(noon, time.Second, ""))
	require.NoError(t, r.Meter.Flush(t.Context(), r.Pool))
	require.Zero(t, r.Count("total_activity"))
	require.NoError(t, tx.Commit(t.Context()))
	require.NoError(t, r.Meter.Flush(t.Context(), r.Pool))
	assert.EqualValues(t, 1, seriesOf(t, r, webhook, activity.Hour, noon).Total().Attempts())
}

// BenchmarkMeter times what an attempt costs history's writer, and a flush of a thousand busy webhooks.
func BenchmarkMeter(b *testing.B) {
	r := ht.New(b, databasetest.Pool(b))
	acme, ids := r.Tenant("acme"), make([]uuid.UUID, 1000)
	for i := range ids {
		ids[i] = uuid.MustParse(r.Webhook(acme))
	}
	a := attempt(noon, time.Millisecond, "")
	b.Run("attempt", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			r.Meter.Attempt(ids[i%len(ids)], a)
		}
	})
	b.Run("flush", func(b *testing.B) {
		for b.Loop() {
			for _, id := range ids {
				r.Meter.Attempt(id, a)
			}
			require.NoError(b, r.Meter.Flush(b.Context(), r.Pool))
		}
	})
}
