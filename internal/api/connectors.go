package api

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
)

const planPatience = 3 * time.Second

type connectorInfo struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	Tasks  []taskID          `json:"tasks"`
	Type   string            `json:"type"`
}

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

func describe(info worker.Info) connectorInfo {
	tasks := make([]taskID, len(info.Tasks))
	for i := range tasks {
		tasks[i] = taskID{info.Name, i}
	}
	return connectorInfo{info.Name, info.Config, tasks, info.Type}
}

func connectorPath(name string) string { return "/connectors/" + url.PathEscape(name) }

func (s *service) listConnectors(r *http.Request) (reply, error) {
	expand, asked := r.URL.Query()["expand"]
	if !asked {
		return ok(append([]string{}, s.worker.Names()...))
	}
	all := map[string]map[string]any{}
	for info := range s.worker.All {
		parts := map[string]any{}
		if slices.Contains(expand, "status") {
			parts["status"] = s.statusOf(info)
		}
		if slices.Contains(expand, "info") {
			parts["info"] = describe(info)
		}
		all[info.Name] = parts
	}
	return ok(all)
}

func (s *service) createConnector(r *http.Request) (reply, error) {
	body, err := readObject(r)
	if err != nil {
		return reply{}, err
	}
	for member := range slices.Chunk(body.Items(), 2) {
		// A misspelt initial_state would start a connector that was meant to wait.
		if key := member[0].Text(); !slices.Contains([]string{"name", "config", "initial_state"}, key) {
			return reply{}, errorf(http.StatusBadRequest, `the body has the member %q: send only "name", "config" with the options inside it, and perhaps "initial_state"`, key)
		}
	}
	request, err := config.FromCreateRequest(body)
	if err != nil {
		return reply{}, badRequest(err)
	}
	target, err := worker.ParseTarget(request.InitialState)
	if err != nil {
		return reply{}, badRequest(err)
	}
	name := strings.TrimSpace(request.Config["name"])
	if err := s.worker.Create(r.Context(), request.Config, target); errors.Is(err, worker.ErrExists) {
		return reply{}, errorf(http.StatusConflict, "Connector %s already exists", name)
	} else if err != nil {
		return reply{}, err
	}
	return s.created(r, name)
}

func (s *service) created(r *http.Request, name string) (reply, error) {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	result, err := s.configured(name)
	return reply{http.StatusCreated, result.body, scheme + r.Host + connectorPath(name)}, err
}

// configured describes a connector that has a new config. Connect's reply lists the tasks, so it waits a little for the plan.
func (s *service) configured(name string) (reply, error) {
	for deadline := time.Now().Add(planPatience); ; time.Sleep(5 * time.Millisecond) {
		info, err := s.worker.Info(name)
		planning := err == nil && len(info.Tasks) == 0 && info.Status.State != worker.Stopped && info.Status.Condition == health.Well
		if !planning || time.Now().After(deadline) {
			return reply{code: http.StatusOK, body: describe(info)}, err
		}
	}
}

func (s *service) getConnector(r *http.Request) (reply, error) {
	info, err := s.worker.Info(r.PathValue("name"))
	return reply{code: http.StatusOK, body: describe(info)}, err
}

func (s *service) getConfig(r *http.Request) (reply, error) {
	info, err := s.worker.Info(r.PathValue("name"))
	return reply{code: http.StatusOK, body: info.Config}, err
}

func (s *service) putConfig(r *http.Request) (reply, error) {
	options, _, err := readConfig(r)
	if err != nil {
		return reply{}, err
	}
	name := strings.TrimSpace(r.PathValue("name"))
	if inner, given := options["name"]; given && strings.TrimSpace(inner) != name {
		return reply{}, errorf(http.StatusBadRequest, "the name in the config (%s) is not the one in the URL (%s): make them equal, or leave it out of the config", inner, name)
	}
	options["name"] = name
	isNew, err := s.worker.Put(r.Context(), options)
	switch {
	case err != nil:
		return reply{}, err
	case isNew:
		return s.created(r, name)
	}
	return s.configured(name)
}

func (s *service) patchConfig(r *http.Request) (reply, error) {
	set, remove, err := readConfig(r)
	if err != nil {
		return reply{}, err
	}
	if err := s.worker.Patch(r.Context(), r.PathValue("name"), set, remove); err != nil {
		return reply{}, err
	}
	return s.configured(r.PathValue("name"))
}

func (s *service) deleteConnector(r *http.Request) (reply, error) {
	return reply{code: http.StatusNoContent}, s.worker.Delete(r.Context(), r.PathValue("name"))
}

func (s *service) setTarget(target worker.State, code int) endpoint {
	return func(r *http.Request) (reply, error) {
		return reply{code: code}, s.worker.SetTarget(r.Context(), r.PathValue("name"), target)
	}
}

func (s *service) getTopics(r *http.Request) (reply, error) {
	if !s.worker.Spec.TrackTopics {
		return reply{}, switchedOff("Topic tracking", "topic.tracking.enable")
	}
	name := r.PathValue("name")
	topics, _ := s.worker.Topics(name) // as in Connect, an unknown connector has used none
	return ok(map[string]map[string][]string{name: {"topics": append([]string{}, topics...)}})
}

func (s *service) resetTopics(r *http.Request) (reply, error) {
	switch {
	case !s.worker.Spec.TrackTopics:
		return reply{}, switchedOff("Topic tracking", "topic.tracking.enable")
	case !s.worker.Spec.AllowTopicsReset:
		return reply{}, switchedOff("Topic tracking reset", "topic.tracking.allow.reset")
	}
	// As in Connect, an unknown connector has none to forget.
	if err := s.worker.ResetTopics(r.Context(), r.PathValue("name")); err != nil && !errors.Is(err, worker.ErrNoConnector) {
		return reply{}, err
	}
	return reply{code: http.StatusAccepted}, nil
}

func switchedOff(what, key string) error {
	return errorf(http.StatusForbidden, "%s is disabled: set %s=true in the worker's config", what, key)
}
