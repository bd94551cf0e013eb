package server

import (
	"net/http"

	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
)

type object = map[string]any

func (s *server) info(w http.ResponseWriter, r *http.Request) error {
	var info entity.ServerInfo
	h := s.engine.Health(r.Context())
	info.Server.Version, info.Server.KafkaClusterID, info.Server.ServiceID = s.version, h.ClusterID, s.engine.ServiceID()
	if info.Server.Status = "RUNNING"; !h.Catalog {
		info.Server.Status = "DEGRADED"
	}
	return ok(w, info)
}

// healthcheck has the status 200 even when something is wrong, as in ksqlDB.
func (s *server) healthcheck(w http.ResponseWriter, r *http.Request) error {
	h := s.engine.Health(r.Context())
	return ok(w, object{
		"isHealthy": h.Kafka && h.Catalog,
		"details": object{
			"kafka":         object{"isHealthy": h.Kafka},
			"metastore":     object{"isHealthy": h.Catalog},
			"commandRunner": object{"isHealthy": h.Catalog},
		},
		"serverState": "READY",
	})
}

func (s *server) scope(r *http.Request) object {
	clusters := object{"kafka-cluster": s.engine.Health(r.Context()).ClusterID, "ksql-cluster": s.engine.ServiceID()}
	return object{"id": "", "scope": object{"path": []string{}, "clusters": clusters}}
}

func (s *server) metadata(w http.ResponseWriter, r *http.Request) error {
	return ok(w, object{"version": s.version, "clusterId": s.scope(r)})
}

func (s *server) clusterID(w http.ResponseWriter, r *http.Request) error { return ok(w, s.scope(r)) }

func (s *server) statuses(w http.ResponseWriter, _ *http.Request) error {
	statuses := map[string]string{}
	for id, status := range s.engine.Commands() {
		statuses[id] = status.Status
	}
	return ok(w, object{"commandStatuses": statuses})
}

func (s *server) status(w http.ResponseWriter, r *http.Request) error {
	status, known := s.engine.Commands()[r.PathValue("command")]
	if !known {
		return entity.Errorf(entity.NotFound, "there is no such command: /status lists them")
	}
	return ok(w, status)
}

func (s *server) isValidProperty(w http.ResponseWriter, r *http.Request) error {
	if err := engine.CheckProperty(r.PathValue("property")); err != nil {
		return entity.Errorf(entity.BadRequest, "%v", err)
	}
	return ok(w, true)
}
