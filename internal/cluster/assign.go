// Package cluster shares work among workers, on Kafka's group coordinator.
//
// Each worker is a [Member] of one group. In a rebalance every member says which
// [Unit]s it holds, and the leader grants only those that nobody holds. A unit
// that must move is first withheld from its holder, who stops it and joins again,
// so no unit ever runs twice among members that are in the group. A member that
// is not sure to be in it loses its [Lease].
package cluster

import (
	"cmp"
	"maps"
	"slices"
)

// Unit is a piece of work.
type Unit struct {
	Connector string `json:"c"`
	// Task is negative for the connector's own work.
	Task int `json:"t"`
	// Version differs when the task has another config. A connector's new tasks
	// wait for its outdated ones to stop, since work may have moved between them.
	Version string `json:"v,omitzero"`
}

func compareUnits(a, b Unit) int {
	return cmp.Or(cmp.Compare(a.Connector, b.Connector), cmp.Compare(a.Task, b.Task), cmp.Compare(a.Version, b.Version))
}

// claim is what a member says when it joins.
type claim struct {
	// Version is the newest protocol that the member speaks.
	Version int `json:"version"`
	// Offset is how far it has read the config topic.
	Offset int64  `json:"offset"`
	Holds  []Unit `json:"holds"`
	// Stopping are those of Holds that it has lost the grant for.
	Stopping []Unit `json:"stopping,omitempty"`
	// Generation is that in which it was last granted units, or -1 if it has just come.
	Generation int32 `json:"generation"`
	// Levelled says that this generation evened the members' parts.
	Levelled bool `json:"levelled,omitzero"`
	// Attempt makes each claim differ from the last, so that the coordinator starts a rebalance.
	Attempt int `json:"attempt"`

	member string
}

// share is what each member of a generation may run, and the connectors whose outdated tasks still run.
type share struct {
	grants   map[string][]Unit
	draining []string
	levelled bool
}

// assign leaves each unit where it is, and gives the others to whoever has least. Only
// when a member has just come are units taken from those that have more than their part.
func assign(wanted []Unit, claims []claim) share {
	// If two claim a unit, the one that was granted it later is right.
	slices.SortFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(b.Generation, a.Generation), cmp.Compare(a.member, b.member))
	})
	holder, isWanted, stopping, draining := map[Unit]int{}, map[Unit]bool{}, map[Unit]bool{}, map[string]bool{}
	for _, u := range wanted {
		isWanted[u] = true
	}
	for i, c := range slices.Backward(claims) {
		for _, u := range c.Holds {
			if holder[u], stopping[u] = i, false; !isWanted[u] && u.Task >= 0 {
				draining[u.Connector] = true
			}
		}
		for _, u := range c.Stopping {
			stopping[u] = true
		}
	}
	// A member that the next rebalance kept from hearing of its part is asked again.
	newest, oldest := claims[0], claims[len(claims)-1]
	level := oldest.Generation < 0 || newest.Levelled && oldest.Generation < newest.Generation

	s := share{grants: map[string][]Unit{}, draining: slices.Sorted(maps.Keys(draining)), levelled: level}
	// Tasks do the work, so they are spread by themselves.
	for _, tasks := range []bool{true, false} {
		held := make([][]Unit, len(claims))
		var free []Unit
		total := 0
		for _, u := range wanted {
			switch i, isHeld := holder[u]; {
			case u.Task >= 0 != tasks:
				continue
			case stopping[u]: // nobody's until it has stopped, or a slow drain would end where it began
			case isHeld:
				held[i] = append(held[i], u)
			case !tasks || !draining[u.Connector]:
				free = append(free, u)
			}
			total++
		}
		if level {
			shed(held, total)
		}
		for _, u := range free {
			least := leastBusy(held, u.Connector)
			held[least] = append(held[least], u)
		}
		for i, c := range claims {
			s.grants[c.member] = append(s.grants[c.member], held[i]...)
		}
	}
	return s
}

// shed takes from each member what it has above an even part of total.
func shed(held [][]Unit, total int) {
	order := make([]int, len(held))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(held[b]) - len(held[a]) })
	for rank, i := range order {
		part := total / len(held)
		if rank < total%len(held) {
			part++
		}
		// The highest task numbers go first, which spreads each connector.
		slices.SortStableFunc(held[i], func(a, b Unit) int { return a.Task - b.Task })
		held[i] = held[i][:min(part, len(held[i]))]
	}
}

// leastBusy returns the member with the fewest units, and of those the one with the fewest of a connector.
func leastBusy(held [][]Unit, connector string) (least int) {
	siblings := func(units []Unit) (n int) {
		for _, u := range units {
			if u.Connector == connector {
				n++
			}
		}
		return n
	}
	for i, units := range held {
		if gap := len(units) - len(held[least]); gap < 0 || gap == 0 && siblings(units) < siblings(held[least]) {
			least = i
		}
	}
	return least
}
