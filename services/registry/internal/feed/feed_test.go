package feed_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
)

func start(t *testing.T, eventsMaxBytes int64) (*bus.Bus, *health.Monitor, func(...query.Webhook) error) {
	t.Helper()
	cfg := bustest.NewBroker(t).Config()
	cfg.EventsMaxBytes = eventsMaxBytes
	b, monitor := bustest.Connect(t, cfg), health.NewMonitor(bustest.Logger(t))
	f, stop, err := feed.Start(t.Context(), databasetest.Pool(t), b, monitor)
	require.NoError(t, err)
	t.Cleanup(stop)
	monitor.Started()
	return b, monitor, func(webhooks ...query.Webhook) error {
		return f.Commit(t.Context(), func(ctx context.Context, tx pgx.Tx) error { return feed.AddWebhooks(ctx, tx, webhooks...) })
	}
}

func published(t *testing.T, b *bus.Bus, id uuid.UUID) *wire.Webhook {
	t.Helper()
	msg, err := b.Last(t.Context(), bus.Webhooks, bus.WebhooksPrefix+id.String())
	require.NoError(t, err)
	w := &wire.Webhook{}
	require.NoError(t, msg.Decode(w))
	return w
}

func TestALongOutboxArrivesInOrderAndInBoundedMessages(t *testing.T) {
	t.Parallel()
	b, _, commit := start(t, 64<<20)
	id, scopes := uuid.New(), slices.Repeat([]string{strings.Repeat("s", 255)}, 8)
	var (
		webhooks  []query.Webhook
		want, got []int64
	)
	for version := int64(1); version <= 1200; version++ {
		webhooks, want = append(webhooks, query.Webhook{ID: id, Tenant: "acme", Version: version, Scopes: scopes}), append(want, version)
	}
	slices.Reverse(webhooks)
	require.NoError(t, commit(webhooks...))

	for after := uint64(0); ; {
		msg, err := b.Next(t.Context(), bus.Events, bus.IntakeSubject(b.Partition("acme")), after)
		if errors.Is(err, bus.ErrNotFound) {
			break
		}
		require.NoError(t, err)
		assert.LessOrEqual(t, len(msg.Data), wire.BatchBytes)
		var intake wire.Intake
		require.NoError(t, msg.Decode(&intake))
		for _, change := range intake.GetChanges() {
			got = append(got, change.GetVersion())
		}
		after = msg.Sequence
	}
	assert.Equal(t, want, got)
	assert.EqualValues(t, 1200, published(t, b, id).GetVersion())
}

func TestALateRelayDoesNotBringAWebhookBack(t *testing.T) {
	t.Parallel()
	b, _, commit := start(t, 1<<20)
	id := uuid.New()
	require.NoError(t, commit(query.Webhook{ID: id, Tenant: "acme", Version: 2, Deleted: true}))
	require.NoError(t, commit(query.Webhook{ID: id, Tenant: "acme", Version: 1}))
	assert.True(t, published(t, b, id).GetDeleted())
}

func TestAPauseReachesDispatchersWhileStorageIsFull(t *testing.T) {
	t.Parallel()
	b, monitor, commit := start(t, 1024)
	var err error
	for err == nil {
		_, err = b.Publish(t.Context(), &nats.Msg{Subject: bus.IntakeSubject(0)})
	}
	require.ErrorIs(t, err, bus.ErrFull)

	id := uuid.New()
	for version := range int64(2) {
		refusal := problem.From(commit(query.Webhook{ID: id, Tenant: "acme", Version: version + 1, Paused: true}))
		require.NotNil(t, refusal)
		assert.Equal(t, "storage_full", refusal.Code)
	}
	assert.True(t, published(t, b, id).GetPaused())

	var many []query.Webhook
	for version := int64(3); version < 1200; version++ {
		many = append(many, query.Webhook{ID: id, Tenant: "acme", Version: version, Paused: true})
	}
	require.ErrorIs(t, commit(append(many, query.Webhook{ID: id, Tenant: "acme", Version: 1200})...), feed.ErrRulesWait)
	assert.False(t, published(t, b, id).GetPaused())
	assert.Empty(t, monitor.Problems())
}
