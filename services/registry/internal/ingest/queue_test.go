package ingest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookline-dev/hookline/pkg/wire"
)

func TestAQuietTenantIsNotQueuedBehindABurst(t *testing.T) {
	t.Parallel()
	q := &queue{writing: true}
	quiet := &submission{event: &wire.Event{Tenant: "quiet"}}
	q.push(t.Context(), slices.Repeat([]*submission{{event: &wire.Event{Tenant: "loud"}}}, 10*maxGroup))
	q.push(t.Context(), []*submission{quiet})

	group := q.take()
	assert.Len(t, group, maxGroup)
	assert.Same(t, quiet, group[1])
}
