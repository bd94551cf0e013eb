package health

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

func TestLongOutageAlarmsLogsLittleAndEndsByItself(t *testing.T) {
	for name, flapping := range map[string]bool{"steady": false, "with a little progress on each try": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log strings.Builder
				var up atomic.Bool
				var tries atomic.Int32
				loop := Supervise(slog.New(slog.NewTextHandler(&log, nil)), 10*time.Second, func(ctx context.Context, m *Monitor) error {
					if tries.Add(1); flapping || up.Load() {
						m.Progress(time.Time{})
					}
					if up.Load() {
						<-ctx.Done()
					}
					return plugin.Outage(errors.New("down"))
				})
				after := func(d time.Duration) Report {
					time.Sleep(d)
					synctest.Wait()
					return loop.Report()
				}
				if r := after(AlertAfter - time.Second); r.Alarming() || r.Explain() != "retrying since 2000-01-01T00:00:00Z: down" {
					t.Errorf("early in the outage: %s", r.Explain())
				}
				if r := after(2 * time.Second); !r.Alarming() {
					t.Errorf("no alarm: %s", r.Explain())
				}
				if n, lines := tries.Load(), strings.Count(log.String(), "retrying"); n < 30 || n > 70 || lines > 6 {
					t.Errorf("%d tries and %d lines in five minutes", n, lines)
				}
				up.Store(true)
				if r := after(10 * time.Second); r.Condition != Well {
					t.Errorf("after the outage: %s", r.Explain())
				}
				Stop(t.Context(), loop)
			})
		})
	}
}

func TestFatalErrorIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop := Supervise(slog.New(slog.DiscardHandler), time.Second, func(context.Context, *Monitor) error { return errors.New("a gap") })
		time.Sleep(time.Hour)
		if r := loop.Report(); !r.Alarming() || r.Errors != 1 || r.Reason != "a gap" {
			t.Fatalf("%+v", r)
		}
	})
}
