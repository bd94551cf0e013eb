package pipeline

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/worker/health"
)

type slowSink time.Duration

func (slowSink) Close() error { return nil }
func (s slowSink) Write(context.Context, []data.Record) error {
	time.Sleep(time.Duration(s))
	return nil
}

func TestWriteThatHangsShowsInTheStatus(t *testing.T) {
	for takes, want := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		synctest.Test(t, func(t *testing.T) {
			monitor := health.NewMonitor(slog.New(slog.DiscardHandler))
			w := &writer{task: &Task{Monitor: monitor}, sink: slowSink(takes), batch: chunk{records: make([]data.Record, 1)}}
			if err := w.write(t.Context(), 1); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Hour)
			if status := monitor.Report().Explain(); strings.Contains(status, "a write has not ended") != want {
				t.Errorf("after a write of %s the status is %q", takes, status)
			}
		})
	}
}
