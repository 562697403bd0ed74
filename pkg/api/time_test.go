package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
)

func TestDurationsAreReadInDaysTooAndWrittenInOneUnit(t *testing.T) {
	t.Parallel()
	var d api.Duration
	for given, want := range map[string]string{"90s": "90s", "1h30m": "90m", "1500ms": "1.5s", "3d": "72h"} {
		require.NoError(t, d.UnmarshalText([]byte(given)))
		assert.Equal(t, want, d.String())
	}
	for _, given := range []string{"", "10", "d", "1.5d", "-1d", "200000d"} {
		assert.ErrorContains(t, d.UnmarshalText([]byte(given)), "is not a duration", given)
	}
}
