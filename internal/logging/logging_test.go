package logging

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/worker"
)

func TestEachEventIsOneLine(t *testing.T) {
	var out strings.Builder
	log, _ := New(&out)
	task := log.With("connector", "orders\x1b[2J").With("task", 0)
	task.Warn("größe\r\n2027-01-01 00:00:00 ERROR forged \u202e", "after", "two words", slog.Group("g", "n", 1))
	task.Debug("below the level")
	log.WithGroup("pool").Error("down", "size", 3)

	got := regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d `).ReplaceAllString(out.String(), "")
	want := `WARN  [orders\x1b[2J|0] größe\r\n2027-01-01 00:00:00 ERROR forged \u202e after="two words" g.n=1` + "\nERROR down pool.size=3\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestLevelsApplyByDottedPrefix(t *testing.T) {
	log, levels := New(&strings.Builder{})
	debugs := func(l *slog.Logger) bool { return l.Enabled(t.Context(), slog.LevelDebug) }
	early, neighbour := log.With(worker.LoggerKey, "io.a.Early"), log.With(worker.LoggerKey, "io.ab.Other")
	if names, err := levels.Set("io.a", "debug"); err != nil || !slices.Equal(names, []string{"io.a", "io.a.Early"}) {
		t.Fatalf("Set: %v, %v", names, err)
	}
	late := log.With(worker.LoggerKey, "io.a.b.Late")
	if !debugs(early) || !debugs(late) || debugs(neighbour) || debugs(log) {
		t.Errorf("levels: %v", levels.All())
	}
	if _, err := levels.Set("ROOT", "OFF"); err != nil || late.Enabled(t.Context(), slog.LevelError) || levels.All()[Root].Modified.IsZero() {
		t.Errorf("root is not above all: %v, %v", levels.All(), err)
	}
}

func TestSetRefusesBadInput(t *testing.T) {
	_, levels := New(&strings.Builder{})
	if _, err := levels.Set("a", "LOUD"); !errors.Is(err, ErrLevel) || len(levels.All()) != 1 {
		t.Errorf("an unknown level: %v, %v", err, levels.All())
	}
	var err error
	for i := range maxLoggers {
		_, err = levels.Set(fmt.Sprint("name", i), "INFO")
	}
	if err == nil || len(levels.All()) != maxLoggers {
		t.Errorf("%d loggers, error %v", len(levels.All()), err)
	}
}
