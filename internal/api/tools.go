package api

import (
	"errors"
	"net/http"
	"time"

	"github.com/millrace-cdc/millrace/internal/worker"
)

// The endpoints here are not Connect's. They serve millrace connectors.

func (s *service) applyConfig(r *http.Request) (reply, error) {
	options, _, err := readConfig(r)
	if err != nil {
		return reply{}, err
	}
	options["name"] = r.PathValue("name")
	changed, err := s.worker.Apply(r.Context(), options)
	return reply{code: http.StatusOK, body: map[string]bool{"changed": changed}}, err
}

// serveReplay has no time limit, since a replay reads the sink's topics to their end.
func (s *service) serveReplay(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // at worst a late reply is lost
	s.dispatch(w, r, methods{"POST": s.replay})
}

func (s *service) replay(r *http.Request) (reply, error) {
	// A misspelt dry_run would write.
	for key, values := range r.URL.Query() {
		if key != "dry_run" && key != "superseded" && key != "unverified" || values[0] != "true" && values[0] != "false" {
			return reply{}, errorf(http.StatusBadRequest, "the parameter %.50q is not one of dry_run, superseded and unverified, with true or false", key)
		}
	}
	replayed, err := s.worker.Replay(s.lifetime, r.PathValue("name"), worker.ReplayOptions{
		DryRun: flag(r, "dry_run", false), Superseded: flag(r, "superseded", false), Unverified: flag(r, "unverified", false),
	})
	if errors.Is(err, worker.ErrNoReplay) {
		err = badRequest(err)
	}
	return reply{code: http.StatusOK, body: replayed}, err
}
