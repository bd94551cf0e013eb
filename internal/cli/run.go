package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/console"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	sqlserver "github.com/millrace-cdc/millrace/internal/ksql/server"
	"github.com/millrace-cdc/millrace/internal/logging"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

// run runs the worker and its REST API until ctx ends, and then drains. It calls started with the URLs of its APIs.
func (s *setup) run(ctx context.Context, log *slog.Logger, levels *logging.Levels, started func(addresses)) error {
	for _, notice := range s.notices {
		log.Warn(notice.Key + " " + notice.Message)
	}
	server, err := s.api.Listen(log)
	if err != nil {
		return err
	}
	defer server.Close()
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failure := make(chan error, 1)
	fail := func(err error) {
		select {
		case failure <- err:
		default:
		}
		stop()
	}

	var w *worker.Worker
	if cfg := (worker.Config{Spec: s.worker, Log: log}); s.worker.Cluster != nil {
		cfg.ID = host + ":" + server.WorkerID()
		w = worker.Join(cfg, worker.Joining{Name: server.WorkerID(), Failed: fail, SetLevel: func(logger, level string) {
			_, _ = levels.Set(logger, level) // the worker that was asked has checked both
		}})
	} else {
		var files io.Closer
		if w, files, err = s.startStandalone(cfg, host); err != nil {
			return err
		}
		defer files.Close()
	}
	log.Info("Millrace "+version+" started", "rest", server.URL(), "connectors", len(w.Names()))
	shown := console.Config{Worker: w, WorkerID: server.WorkerID(), Version: version}
	stopSQL := s.startSQL(ctx, fail, w, server, &shown)
	server.SetConsole(console.New(shown))
	// Tasks, clusters and the SQL server report their own outages. This tells a worker without any that its Kafka is out of reach.
	greeting := health.Supervise(log, spec.DefaultRetryDelay, func(ctx context.Context, _ *health.Monitor) error {
		if len(w.Names()) > 0 || s.sql != nil || s.worker.Cluster != nil {
			return nil
		}
		_, err := w.ClusterID(ctx)
		return err
	})
	defer drawSnapshots(ctx, w)()
	started(addresses{rest: server.URL(), sql: server.SQLURL(), console: server.ConsoleURL()})

	err = server.Serve(ctx, w, levels, version)
	log.Info("stopping: delivering what was read")
	health.Stop(ctx, greeting)
	var stopping sync.WaitGroup
	stopping.Go(w.Close)
	stopSQL()
	stopping.Wait()
	log.Info("stopped")
	select {
	case cause := <-failure:
		return errors.Join(err, cause)
	default:
		return err
	}
}

// startSQL starts the SQL server, if there is to be one. It calls fail if a script fails.
func (s *setup) startSQL(ctx context.Context, fail func(error), w *worker.Worker, server *api.Server, shown *console.Config) (stop func()) {
	if s.sql == nil {
		return func() {}
	}
	sql := engine.Start(engine.Config{Settings: s.sql, Worker: w, Version: version, URL: server.SQLURL(), Scripts: s.scripts, ScriptFailed: fail})
	served := sqlserver.New(ctx, sql, w.Log, version)
	server.SetSQL(served)
	if shown.Engine = sql; server.SQLURL() != "" { // without a listener, nobody is to send it statements
		shown.SQL = served.Handler
	}
	w.Log.Info("SQL server started", "url", server.SQLURL(), "service", sql.ServiceID())
	return sql.Close
}
