package api

import (
	"errors"
	"net/http"
	"strings"

	"github.com/millrace-cdc/millrace/internal/logging"
)

type loggerLevel struct {
	Level        string `json:"level"`
	LastModified *int64 `json:"last_modified"`
}

func (s *service) loggers() map[string]loggerLevel {
	loggers := map[string]loggerLevel{}
	for name, level := range s.levels.All() {
		shown := loggerLevel{Level: level.Name}
		if !level.Modified.IsZero() {
			shown.LastModified = new(level.Modified.UnixMilli())
		}
		loggers[name] = shown
	}
	return loggers
}

func (s *service) listLoggers(*http.Request) (reply, error) { return ok(s.loggers()) }

func (s *service) getLogger(r *http.Request) (reply, error) {
	name := r.PathValue("logger")
	if strings.EqualFold(name, logging.Root) {
		name = logging.Root
	}
	level, known := s.loggers()[name]
	if !known {
		return reply{}, errorf(http.StatusNotFound, "Logger %s not found.", name)
	}
	return ok(level)
}

func (s *service) setLogger(r *http.Request) (reply, error) {
	body, err := readObject(r)
	if err != nil {
		return reply{}, err
	}
	level, _ := body.Get("level")
	if level.IsNull() {
		return reply{}, errorf(http.StatusBadRequest, `the body has no level: send {"level":"DEBUG"}`)
	}
	names, err := s.levels.Set(r.PathValue("logger"), level.Text())
	switch {
	case errors.Is(err, logging.ErrLevel):
		return reply{}, statusError{http.StatusNotFound, err}
	case err != nil:
		return reply{}, badRequest(err)
	case strings.EqualFold(r.URL.Query().Get("scope"), "cluster"):
		return reply{code: http.StatusNoContent}, s.worker.SetClusterLevel(r.Context(), r.PathValue("logger"), level.Text())
	default:
		return ok(names)
	}
}
