package lease

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookline-dev/hookline/pkg/wire"
)

func TestPartitionsThatHaveDrainedDoNotWaitForTheRest(t *testing.T) {
	t.Parallel()
	table := &wire.LeaseTable{Beats: map[string]uint64{"a": 1, "b": 1}, Owners: []string{"a", "", "b", "b"}}
	markLeaving(table, "a", true)
	require.Empty(t, balance(table, "b"))
	require.Equal(t, []string{"a", "b", "b", "b"}, table.GetOwners())
}

func TestAnyTableComesToAnEvenBalance(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		replicas := rapid.SliceOfNDistinct(rapid.StringMatching("[a-k]"), 1, 10, rapid.ID).Draw(t, "replicas")
		table := &wire.LeaseTable{
			Beats:  map[string]uint64{},
			Owners: rapid.SliceOfN(rapid.SampledFrom(append(replicas, "")), 1, 16).Draw(t, "owners"),
		}
		for _, replica := range replicas {
			table.Beats[replica] = 1
		}
		round := func() {
			for _, replica := range rapid.Permutation(replicas).Draw(t, "order") {
				for _, p := range balance(table, replica) {
					table.Owners[p] = ""
				}
			}
		}
		for range 3 {
			round()
		}

		require.NotContains(t, table.GetOwners(), "")
		owned := map[string]int{}
		for _, replica := range replicas {
			owned[replica] = 0
		}
		for _, owner := range table.GetOwners() {
			owned[owner]++
		}
		shares := slices.Collect(maps.Values(owned))
		require.LessOrEqual(t, slices.Max(shares)-slices.Min(shares), 1)

		settled := slices.Clone(table.GetOwners())
		round()
		require.Equal(t, settled, table.GetOwners(), "a balanced table must stay as it is")
	})
}
