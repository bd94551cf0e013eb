// Package logging writes the worker's log, one line for each event, and holds
// the levels that the REST API can change while it runs.
package logging

import (
	"context"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/internal/worker"
)

// New returns a logger that writes to w at level INFO, and its levels. A line looks like
//
//	2027-01-31 15:04:05 WARN  [orders|0] retrying: connection refused key=value
func New(w io.Writer) (*slog.Logger, *Levels) {
	levels := newLevels()
	return slog.New(handler{out: &output{w: w}, levels: levels, threshold: levels.register(Root)}), levels
}

type output struct {
	mu sync.Mutex
	w  io.Writer
}

type handler struct {
	out       *output
	levels    *Levels
	threshold slog.Leveler

	connector, task string
	group           string // the prefix of keys
	attrs           string // as they are written
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.threshold.Level()
}

func (h handler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		h.add(h.group, a)
	}
	return h
}

func (h *handler) add(group string, a slog.Attr) {
	value := a.Value.Resolve()
	switch key := group + a.Key; {
	case value.Kind() == slog.KindGroup:
		if a.Key != "" {
			group = key + "."
		}
		for _, member := range value.Group() {
			h.add(group, member)
		}
	case a.Key == "":
	case key == "connector":
		h.connector = value.String()
	case key == "task":
		h.task = "|" + value.String()
	case key == worker.LoggerKey:
		h.threshold = h.levels.register(value.String())
	default:
		text := value.String()
		if text == "" || strings.ContainsAny(text, ` ="`) {
			text = strconv.Quote(text)
		}
		h.attrs += " " + key + "=" + text
	}
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	record.Attrs(func(a slog.Attr) bool {
		h.add(h.group, a)
		return true
	})
	const widestLevel = len("ERROR")
	level := nameOf(record.Level)
	line := record.Time.AppendFormat(nil, time.DateTime)
	line = append(line, " "+level+strings.Repeat(" ", widestLevel-len(level)+1)...)
	if h.connector != "" {
		line = appendEscaped(line, "["+h.connector+h.task+"] ")
	}
	line = append(appendEscaped(line, record.Message+h.attrs), '\n')

	h.out.mu.Lock()
	defer h.out.mu.Unlock()
	_, err := h.out.w.Write(line)
	return err
}

// appendEscaped keeps users' text from forging a line or steering a terminal.
func appendEscaped(line []byte, text string) []byte {
	for _, r := range text {
		if strconv.IsGraphic(r) {
			line = append(line, string(r)...)
		} else {
			line = append(line, strings.Trim(strconv.QuoteRune(r), "'")...)
		}
	}
	return line
}
