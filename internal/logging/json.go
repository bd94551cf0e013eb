package logging

import (
	"context"
	"io"
	"log/slog"

	"github.com/millrace-cdc/millrace/internal/worker"
)

// NewJSON is [New] with a JSON object on each line: time, level, msg, and members such as connector and task.
func NewJSON(w io.Writer) (*slog.Logger, *Levels) {
	levels := newLevels()
	log4jLevels := func(groups []string, a slog.Attr) slog.Attr {
		if level, is := a.Value.Any().(slog.Level); is && len(groups) == 0 {
			return slog.String(a.Key, nameOf(level))
		}
		return a
	}
	return slog.New(jsonHandler{slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: log4jLevels}), levels, levels.register(Root)}), levels
}

// jsonHandler gives the standard handler a threshold for each logger.
type jsonHandler struct {
	slog.Handler
	levels    *Levels
	threshold slog.Leveler
}

func (h jsonHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.threshold.Level()
}

func (h jsonHandler) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}

func (h jsonHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		if a.Key == worker.LoggerKey {
			h.threshold = h.levels.register(a.Value.String())
		}
	}
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}
