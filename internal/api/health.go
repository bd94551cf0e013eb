package api

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"
)

const (
	// connectVersion is the release whose API this is. Clients compare it before they use newer endpoints.
	connectVersion = "4.4.0"
	// clusterPatience is short, since scripts and probes use GET / to see whether the worker is up.
	clusterPatience = 500 * time.Millisecond
	lookupTimeout   = 10 * time.Second
	maxUnwellNamed  = 20

	readyMessage = "Worker has completed startup and is ready to handle requests."
)

func (s *service) root(*http.Request) (reply, error) {
	if s.clusterID.Load() == nil {
		select {
		case <-s.clusterLookup.DoChan("", s.lookUpCluster):
		case <-time.After(clusterPatience):
		}
	}
	return ok(struct {
		Version   string  `json:"version"`
		Commit    string  `json:"commit"`
		ClusterID *string `json:"kafka_cluster_id"`
	}{connectVersion + "-millrace-" + s.version, commit(), s.clusterID.Load()})
}

// lookUpCluster outlasts the request that began it, so that a later one gets the id of a slow cluster.
func (s *service) lookUpCluster() (any, error) {
	ctx, cancel := context.WithTimeout(s.lifetime, lookupTimeout)
	defer cancel()
	id, err := s.worker.ClusterID(ctx)
	if err == nil {
		s.clusterID.Store(&id)
	}
	return nil, err
}

func commit() string {
	if build, known := debug.ReadBuildInfo(); known {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return "unknown"
}

type workerHealth struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

// health has the worker's own status, since restarting a worker mends no database. Its message names what is unwell.
func (s *service) health(r *http.Request) (reply, error) {
	var unwell []string
	for info := range s.worker.All {
		if why := info.Status.Explain(); why != "" {
			unwell = append(unwell, fmt.Sprintf("connector %s: %s", info.Name, why))
		}
		for i, task := range info.Tasks {
			if why := task.Status.Explain(); why != "" {
				unwell = append(unwell, fmt.Sprintf("task %s-%d: %s", info.Name, i, why))
			}
		}
	}
	if len(unwell) == 0 || s.lifetime.Err() != nil || s.worker.Trouble() != nil {
		return s.ready(r)
	}
	if more := len(unwell) - maxUnwellNamed; more > 0 {
		unwell = append(unwell[:maxUnwellNamed], fmt.Sprintf("and %d more: see /connectors?expand=status", more))
	}
	return ok(workerHealth{"healthy", "Worker is ready to handle requests, but these are not moving data:\n" + strings.Join(unwell, "\n")})
}

func (s *service) live(*http.Request) (reply, error) {
	s.worker.Names() // a worker that is deadlocked does not answer
	return ok(workerHealth{"healthy", "Worker is running."})
}

func (s *service) ready(*http.Request) (reply, error) {
	if s.lifetime.Err() != nil {
		return reply{code: http.StatusServiceUnavailable, body: workerHealth{"unhealthy", "Worker is shutting down."}}, nil
	}
	if err := s.worker.Trouble(); err != nil {
		return reply{code: http.StatusServiceUnavailable, body: workerHealth{"starting", "Worker runs no tasks: " + err.Error()}}, nil
	}
	return ok(workerHealth{"healthy", readyMessage})
}
