package paging_test

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
)

func FuzzACursorIsRefusedOrFitForAQuery(f *testing.F) {
	for _, seed := range []string{
		`{"t":"1","id":"a"}`, `{"t":"1","id":"a\u0000"}`, "{\"t\":\"1\",\"id\":\"\xff\"}", `{"t":"-9223372036854775808","id":""}`, `null`, `7`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		page, err := paging.Parse(nil, new(base64.RawURLEncoding.EncodeToString(text)), paging.Newest[string]())
		if err != nil {
			require.Equal(t, "cursor", problem.From(err).Field)
			return
		}
		require.True(t, database.IsText(page.From.ID))
		require.Positive(t, page.From.Time().UTC().Year())
		require.False(t, page.From.Time().After(paging.EndOfTime))
	})
}
