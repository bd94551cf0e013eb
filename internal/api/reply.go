package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/plugin"
)

// maxMessageLength keeps an error short that quotes a huge request, or lists thousands of faults.
const maxMessageLength = 16_000

// reply is a response with a JSON body, or with none if body is nil.
type reply struct {
	code     int
	body     any
	location string
}

func ok(body any) (reply, error) { return reply{code: http.StatusOK, body: body}, nil }

func (r reply) write(w http.ResponseWriter) {
	if r.location != "" {
		w.Header().Set("Location", r.location)
	}
	if r.body == nil {
		w.WriteHeader(r.code)
		return
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r.body); err != nil {
		writeError(w, statusError{http.StatusInternalServerError, err})
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.code)
	fmt.Fprint(w, strings.TrimSuffix(text.String(), "\n"))
}

// statusError is an error with the HTTP status that it earns.
type statusError struct {
	code int
	error
}

func errorf(code int, format string, args ...any) statusError {
	return statusError{code, fmt.Errorf(format, args...)}
}

func badRequest(err error) statusError { return statusError{http.StatusBadRequest, err} }

// httpError is an error that its status says all about, as Connect words it.
func httpError(code int) statusError { return errorf(code, "HTTP %d %s", code, http.StatusText(code)) }

func writeError(w http.ResponseWriter, e statusError) {
	reply{code: e.code, body: struct {
		Code    int    `json:"error_code"`
		Message string `json:"message"`
	}{e.code, fmt.Sprintf("%.*s", maxMessageLength, e.Error())}}.write(w)
}

func isHangUp(err error) bool { return errors.Is(err, context.Canceled) }

// explain gives an endpoint's error its status. Messages that scripts look for are worded as in Connect.
func explain(r *http.Request, err error) statusError {
	if e, is := errors.AsType[statusError](err); is {
		return e
	}
	if faults, is := errors.AsType[plugin.Faults](err); is {
		return errorf(http.StatusBadRequest, "Connector configuration is invalid and contains the following %d error(s):\n%w", len(faults), faults)
	}
	name := r.PathValue("name")
	switch {
	case errors.Is(err, worker.ErrNoConnector):
		return errorf(http.StatusNotFound, "Connector %s not found", name)
	case errors.Is(err, worker.ErrNoTask):
		return errorf(http.StatusNotFound, "Task %s-%s not found", name, r.PathValue("task"))
	case errors.Is(err, worker.ErrNotStopped):
		return errorf(http.StatusBadRequest, "Connector %s must be in the STOPPED state before its offsets change: stop it with PUT %s/stop", name, connectorPath(name))
	case errors.Is(err, worker.ErrBadOffsets):
		return badRequest(err)
	case errors.Is(err, worker.ErrBusy):
		return statusError{http.StatusConflict, err}
	case errors.Is(err, worker.ErrClosed):
		return statusError{http.StatusServiceUnavailable, err}
	case errors.Is(err, context.DeadlineExceeded):
		return errorf(http.StatusInternalServerError, "Request timed out: %w", err)
	default:
		return statusError{http.StatusInternalServerError, err}
	}
}
