package cluster

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// settle rebalances until every member holds just what it is granted, and checks that no unit is ever given to two.
func settle(t *rapid.T, wanted []Unit, holds map[string][]Unit, newcomer string) (moved int) {
	for round := 0; ; round++ {
		var claims []claim
		holder := map[Unit]string{}
		for member, units := range holds {
			c := claim{member: member, Holds: units}
			if member == newcomer && round == 0 {
				c.Generation = -1
			}
			claims = append(claims, c)
			for _, u := range units {
				holder[u] = member
			}
		}
		withheld := false
		for member, granted := range assign(wanted, claims).grants {
			for _, u := range granted {
				if other, held := holder[u]; held && other != member {
					t.Fatalf("%v goes to %s while %s holds it", u, member, other)
				}
				for old := range holder {
					if _, held := holder[u]; !held && u.Task >= 0 && old.Task >= 0 && old.Connector == u.Connector && !slices.Contains(wanted, old) {
						t.Fatalf("%v starts while %v runs", u, old)
					}
				}
			}
			for _, u := range holds[member] {
				if !slices.Contains(granted, u) {
					if withheld = true; slices.Contains(wanted, u) {
						moved++
					}
				}
			}
			holds[member] = granted
		}
		if !withheld {
			return moved
		}
		if round > 1 {
			t.Fatal("it does not settle in two rounds")
		}
	}
}

func TestAssignment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		holds, connectors := map[string][]Unit{"first": nil}, map[string][]Unit{}
		for step := range rapid.IntRange(1, 30).Draw(t, "steps") {
			name, newcomer := fmt.Sprint(rapid.IntRange(0, 5).Draw(t, "name")), ""
			switch _, isMember := holds[name]; rapid.IntRange(0, 3).Draw(t, "change") {
			case 0:
				if delete(holds, name); !isMember {
					holds[name], newcomer = nil, name
				}
			case 1:
				delete(connectors, name)
			default:
				connectors[name] = []Unit{{name, -1, ""}}
				for task := range rapid.IntRange(0, 6).Draw(t, "tasks") {
					connectors[name] = append(connectors[name], Unit{name, task, fmt.Sprint(step)})
				}
			}
			var wanted, running []Unit
			for _, units := range connectors {
				wanted = append(wanted, units...)
			}
			slices.SortFunc(wanted, compareUnits)
			if moved := settle(t, wanted, holds, newcomer); moved > 0 && newcomer == "" {
				t.Fatalf("%d units moved, and no worker came", moved)
			}
			var loads []int
			for _, units := range holds {
				running = append(running, units...)
				loads = append(loads, len(slices.DeleteFunc(slices.Clone(units), func(u Unit) bool { return u.Task < 0 })))
			}
			if slices.SortFunc(running, compareUnits); !slices.Equal(running, wanted) {
				t.Fatalf("running %v, want %v", running, wanted)
			}
			if newcomer != "" && slices.Max(loads)-slices.Min(loads) > 1 {
				t.Fatalf("the loads are %v after a worker came", loads)
			}
		}
	})
}

func TestTheLaterGrantWins(t *testing.T) {
	u := Unit{"a", 0, "1"}
	grants := assign([]Unit{u}, []claim{{member: "old", Holds: []Unit{u}, Generation: 3}, {member: "new", Holds: []Unit{u}, Generation: 5}}).grants
	if len(grants["old"]) != 0 || len(grants["new"]) != 1 {
		t.Errorf("the grants are %v", grants)
	}
}

func TestAMemberThatMissedTheLevellingIsAskedAgain(t *testing.T) {
	units := []Unit{{"a", 0, ""}, {"a", 1, ""}}
	for levelled, keeps := range map[bool]int{true: 1, false: 2} {
		grants := assign(units, []claim{{member: "old", Holds: units, Generation: 3}, {member: "new", Generation: 4, Levelled: levelled}}).grants
		if len(grants["old"]) != keeps {
			t.Errorf("after levelling=%t the grants are %v", levelled, grants)
		}
	}
}
