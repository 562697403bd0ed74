package dispatcher

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/wire"
)

func TestOneTenantCannotTakeAllProbes(t *testing.T) {
	t.Parallel()
	p := &prober{byTenant: map[string]int{}}
	for range maxTenantProbes {
		require.Nil(t, p.enter("greedy"))
	}
	assert.Equal(t, wire.ProbeOverLimit, p.enter("greedy").GetErrorKind())
	for i := range maxProbes - maxTenantProbes {
		require.Nil(t, p.enter(strconv.Itoa(i)))
	}
	assert.Equal(t, wire.ProbeUnavailable, p.enter("late").GetErrorKind())
	p.leave("greedy")
	assert.Nil(t, p.enter("greedy"))
}
