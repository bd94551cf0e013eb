package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/plugin"
)

type connectorStatus struct {
	Name      string       `json:"name"`
	Connector state        `json:"connector"`
	Tasks     []taskStatus `json:"tasks"`
	Type      string       `json:"type"`
}

type state struct {
	State    worker.State `json:"state"`
	WorkerID string       `json:"worker_id"`
	Trace    string       `json:"trace,omitempty"`
	Version  string       `json:"version"`
	// Snapshot is not Connect's, and is there only while a source takes one.
	Snapshot plugin.Copy `json:"snapshot,omitzero"`
}

type taskStatus struct {
	ID int `json:"id"`
	state
}

func (s *service) stateOf(status worker.Status) state {
	return state{status.State, cmp.Or(status.Worker, s.workerID), status.Explain(), s.version, status.Copy}
}

func (s *service) statusOf(info worker.Info) connectorStatus {
	tasks := make([]taskStatus, len(info.Tasks))
	for i, task := range info.Tasks {
		tasks[i] = taskStatus{i, s.stateOf(task.Status)}
	}
	return connectorStatus{info.Name, s.stateOf(info.Status), tasks, info.Type}
}

func (s *service) getStatus(r *http.Request) (reply, error) {
	info, err := s.worker.Info(r.PathValue("name"))
	if err != nil {
		return reply{}, errorf(http.StatusNotFound, "No status found for connector %s", r.PathValue("name"))
	}
	return ok(s.statusOf(info))
}

func (s *service) getTasks(r *http.Request) (reply, error) {
	type taskInfo struct {
		ID     taskID            `json:"id"`
		Config map[string]string `json:"config"`
	}
	configs, err := s.worker.TaskConfigs(r.PathValue("name"))
	tasks := make([]taskInfo, len(configs))
	for i, config := range configs {
		tasks[i] = taskInfo{taskID{r.PathValue("name"), i}, config}
	}
	return reply{code: http.StatusOK, body: tasks}, err
}

func taskNumber(r *http.Request) (int, error) {
	number, err := strconv.ParseInt(r.PathValue("task"), 10, 32)
	if err != nil {
		return 0, httpError(http.StatusNotFound)
	}
	return int(number), nil
}

func (s *service) getTaskStatus(r *http.Request) (reply, error) {
	number, err := taskNumber(r)
	if err != nil {
		return reply{}, err
	}
	info, _ := s.worker.Info(r.PathValue("name")) // an unknown connector has no tasks
	if number < 0 || number >= len(info.Tasks) {
		return reply{}, errorf(http.StatusNotFound, "No status found for task %s-%d", r.PathValue("name"), number)
	}
	return ok(taskStatus{number, s.stateOf(info.Tasks[number].Status)})
}

func (s *service) restartTask(r *http.Request) (reply, error) {
	number, err := taskNumber(r)
	if err != nil {
		return reply{}, err
	}
	return reply{code: http.StatusNoContent}, s.worker.RestartTask(r.Context(), r.PathValue("name"), number)
}

func (s *service) restartConnector(r *http.Request) (reply, error) {
	includeTasks, onlyFailed := flag(r, "includeTasks", false), flag(r, "onlyFailed", false)
	before, err := s.worker.Info(r.PathValue("name"))
	if err != nil {
		return reply{}, err
	}
	if err := s.worker.Restart(r.Context(), before.Name, includeTasks, onlyFailed); err != nil || !includeTasks && !onlyFailed {
		return reply{code: http.StatusNoContent}, err
	}

	// The reply shows what the request picked.
	mark := func(st *state) {
		if !onlyFailed || st.State == worker.Failed {
			st.State = "RESTARTING"
		}
	}
	status := s.statusOf(before)
	mark(&status.Connector)
	for i := range status.Tasks {
		if includeTasks {
			mark(&status.Tasks[i].state)
		}
	}
	return reply{code: http.StatusAccepted, body: status}, nil
}
