package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/kafka"
)

type fixedLease struct{ ended error }

func (fixedLease) Context() context.Context { return context.Background() }
func (l fixedLease) Check() error           { return l.ended }

func TestATaskWithoutItsLeaseLeavesItsSuccessorInTheGroup(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	var left atomic.Bool
	cluster.ControlKey(kmsg.LeaveGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		left.Store(true)
		return nil, nil, false
	})
	settings, _, _ := kafka.Parse(kafka.Admin, kafka.Layer{Props: map[string]string{"bootstrap.servers": cluster.ListenAddrs()[0]}})
	for _, ended := range []error{errors.New("ended"), nil} {
		client, err := Connect(t.Context(), settings, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		m := &member{task: &Task{Lease: fixedLease{ended}}, client: client, group: "g", instance: "i", stopCommitting: func() {}}
		if err := m.leave(t.Context()); left.Load() != (ended == nil) {
			t.Errorf("with a lease whose end is %v: left is %t, after %v", ended, left.Load(), err)
		}
	}
}
