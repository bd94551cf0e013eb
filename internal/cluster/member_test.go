package cluster

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/kafka/broker"
)

type fixedWork []Unit

func (w fixedWork) Units() ([]Unit, int64)           { return slices.Clone(w), 1 }
func (fixedWork) Reach(context.Context, int64) error { return nil }
func (fixedWork) Regranted(string)                   {}

// newGroup returns a function that adds a member to a group of its own.
func newGroup(t *testing.T) func(Work) *Member {
	b, err := broker.Start(broker.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	settings, _, _ := kafka.Parse(kafka.Admin, kafka.Layer{Props: map[string]string{"bootstrap.servers": b.Addr()}})
	return func(work Work) *Member {
		log := slog.New(slog.DiscardHandler)
		client, err := settings.NewClient(log)
		if err != nil {
			t.Fatal(err)
		}
		m := NewMember(Config{client, "g", time.Minute, 10 * time.Millisecond, time.Minute, work, log})
		var running sync.WaitGroup
		running.Go(func() {
			defer client.Close()
			if err := m.Run(t.Context()); err != nil {
				t.Error(err)
			}
		})
		t.Cleanup(running.Wait)
		eventually(t, "the member to join", func() bool { return m.View().Trouble == nil })
		return m
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func TestASlowDrainStillMovesItsUnit(t *testing.T) {
	t.Parallel()
	join, units := newGroup(t), fixedWork{{"a", 0, ""}, {"a", 1, ""}, {"a", 2, ""}, {"a", 3, ""}}
	first := join(units)
	var lease *Lease
	for _, u := range units {
		lease = first.Acquire(u)
	}
	second := join(units)
	eventually(t, "the first member to lose its grants", func() bool { return first.Acquire(units[3]) == nil })
	for _, u := range units[2:] {
		if second.Acquire(u) != nil {
			t.Fatalf("%v runs twice", u)
		}
		first.Release(u, lease)
		eventually(t, "a stopped unit to move", func() bool { return second.Acquire(u) != nil })
	}
}

func TestMembersThatDisagreeDoNotRebalanceForEver(t *testing.T) {
	t.Parallel()
	join := newGroup(t)
	first, second := join(fixedWork{{"a", 0, "1"}}), join(fixedWork{{"a", 0, "1"}, {"b", 0, "1"}})
	eventually(t, "the group to rest", func() bool {
		before := second.View().Generation
		time.Sleep(300 * time.Millisecond)
		return first.View().Generation == before && !first.outdated() && !second.outdated()
	})
}
