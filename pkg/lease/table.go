package lease

import (
	"maps"
	"slices"

	"github.com/hookline-dev/hookline/pkg/wire"
)

// evict takes a replica out of the table and frees its partitions.
func evict(table *wire.LeaseTable, replica string) {
	delete(table.GetBeats(), replica)
	markLeaving(table, replica, false)
	for p, owner := range table.GetOwners() {
		if owner == replica {
			table.Owners[p] = ""
		}
	}
}

func markLeaving(table *wire.LeaseTable, replica string, leaving bool) {
	if table.Leaving = slices.DeleteFunc(table.GetLeaving(), func(r string) bool { return r == replica }); leaving {
		table.Leaving = append(table.Leaving, replica)
	}
}

// share returns how many partitions a replica should own, so that all are owned and no two shares differ by more than one.
func share(table *wire.LeaseTable, replica string) int {
	owned := map[string]int{}
	for _, owner := range table.GetOwners() {
		owned[owner]++
	}
	// The larger shares go to those that own the most, so that nothing moves without need.
	replicas := slices.Sorted(maps.Keys(table.GetBeats()))
	replicas = slices.DeleteFunc(replicas, func(r string) bool { return slices.Contains(table.GetLeaving(), r) })
	slices.SortStableFunc(replicas, func(a, b string) int { return owned[b] - owned[a] })
	rank := slices.Index(replicas, replica)
	if rank < 0 {
		return 0
	}
	n := len(table.GetOwners()) / len(replicas)
	if rank < len(table.GetOwners())%len(replicas) {
		n++
	}
	return n
}

// balance claims free partitions up to the replica's share, and returns those that it owns beyond that.
func balance(table *wire.LeaseTable, replica string) (surplus []int) {
	room := share(table, replica)
	for p, owner := range table.GetOwners() {
		if owner == replica {
			if room--; room < 0 {
				surplus = append(surplus, p)
			}
		}
	}
	for p, owner := range table.GetOwners() {
		if owner == "" && room > 0 {
			table.Owners[p] = replica
			room--
		}
	}
	return surplus
}
