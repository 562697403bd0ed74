package webhooks_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/bus/bustest"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/catalogue"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
	"github.com/hookline-dev/hookline/services/registry/internal/tenants"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

var admin = access.Caller{Role: api.RoleAdmin, Tenant: "acme"}

// oneWebhook returns a service with a webhook, and a way to see that as dispatchers do.
func oneWebhook(t *testing.T) (*webhooks.Service, uuid.UUID, func() *wire.Webhook) {
	t.Helper()
	pool, b := databasetest.Pool(t), bustest.Connect(t, bustest.NewBroker(t).Config())
	f, stop, err := feed.Start(t.Context(), pool, b, health.NewMonitor(bustest.Logger(t)))
	require.NoError(t, err)
	t.Cleanup(stop)
	keyring, err := seal.Parse(seal.GenerateKey())
	require.NoError(t, err)
	s := &webhooks.Service{
		Pool: pool, Feed: f, Keyring: keyring, Tenants: tenants.New(pool, f, true), Catalogue: catalogue.New(pool, f, false),
		Policy: webhooks.Policy{Profiles: []string{"standard"}, AuthTypes: []string{"standardWebhooks"}, MaxWebhooks: 1},
	}
	w, err := s.Create(t.Context(), admin, api.NewWebhook{URL: new("https://receiver.test"), EventTypes: &[]string{"*"}})
	require.NoError(t, err)
	return s, uuid.MustParse(w.ID), func() *wire.Webhook {
		msg, err := b.Last(t.Context(), bus.Webhooks, bus.WebhooksPrefix+w.ID)
		require.NoError(t, err)
		published := &wire.Webhook{}
		require.NoError(t, msg.Decode(published))
		return published
	}
}

func TestCancellationsAreBoundedAndAWiderOneReplacesThem(t *testing.T) {
	t.Parallel()
	s, id, published := oneWebhook(t)
	var version int64
	cancel := func(c *wire.Cancellation, outcome error) error {
		return s.Cancel(t.Context(), admin, id, c, c, func(_ pgx.Tx, v int64) error {
			version = v
			return outcome
		})
	}
	failure := errors.New("history failed")
	require.ErrorIs(t, cancel(&wire.Cancellation{}, failure), failure)
	assert.Empty(t, published().GetCancellations())

	for i := range int64(256) {
		require.NoError(t, cancel(&wire.Cancellation{FirstStamp: i, LastStamp: i, EventId: strconv.FormatInt(i, 10)}, nil))
	}
	refusal := problem.From(cancel(&wire.Cancellation{LastStamp: 253, EventType: "a"}, nil))
	require.NotNil(t, refusal)
	assert.Equal(t, "limit_exceeded", refusal.Code)

	require.NoError(t, cancel(&wire.Cancellation{FirstStamp: 1, LastStamp: 254}, nil))
	_, err := s.Update(t.Context(), admin, id.String(), webhooks.Patch{})
	require.NoError(t, err)
	left := published().GetCancellations()
	require.Len(t, left, 3)
	assert.Equal(t, []any{"0", "255", version}, []any{left[0].GetEventId(), left[1].GetEventId(), left[2].GetVersion()})

	require.NoError(t, s.ForgetCancellations(t.Context(), id, left[1].GetVersion()))
	assert.Len(t, published().GetCancellations(), 1)
}

func TestDisablingHappensOnceAndIsAudited(t *testing.T) {
	t.Parallel()
	s, id, _ := oneWebhook(t)
	changes := 0
	count := func(pgx.Tx) error {
		changes++
		return nil
	}
	for range 2 {
		require.NoError(t, s.Disable(t.Context(), id, "it answered 410", count))
		assert.Equal(t, 1, changes)
	}
	log, err := audit.List(t.Context(), s.Pool, admin, api.ListAuditLogParams{})
	require.NoError(t, err)
	assert.Equal(t, []string{"webhook.disabled", "system", "it answered 410", "webhook.created"},
		[]string{log.Data[0].Action, log.Data[0].Role, *log.Data[0].Detail, log.Data[1].Action})

	require.NoError(t, s.Delete(t.Context(), admin, id.String()))
	require.NoError(t, s.Disable(t.Context(), id, "it answered 410", count))
	assert.Equal(t, 1, changes)
}
