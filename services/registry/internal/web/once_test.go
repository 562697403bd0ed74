package web_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/services/registry/internal/database/databasetest"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

func TestAChangeThatTheBrowserAbandonsIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	keyring, err := seal.Parse(seal.GenerateKey())
	require.NoError(t, err)
	store, changes := idempotency.New(databasetest.Pool(t), keyring), 0
	for range 2 {
		ctx, abandon := context.WithCancel(t.Context())
		r := &web.Request{
			Request: httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil),
			Frame:   &view.Frame{}, Form: view.Form{Values: url.Values{view.NonceField: {"the same"}}},
		}
		result, err := web.Once(r, store, func(ctx context.Context) (int, error) {
			changes++
			abandon()
			return changes, ctx.Err()
		})
		abandon()
		require.NoError(t, err)
		assert.Equal(t, 1, result)
	}
}
