package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	sqlserver "github.com/millrace-cdc/millrace/internal/ksql/server"
	"github.com/millrace-cdc/millrace/internal/logging"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

const fileHelp = `Each FILE is a connector in .properties or .json (flat, or {"name", "config"}), a .sql script, or a folder of them.`

func standaloneCommand(catalog spec.Catalog) *cobra.Command {
	return &cobra.Command{
		Use:     "standalone WORKER [FILE...]",
		Short:   "Run a worker on your Kafka, as connect-standalone does",
		Long:    "Run a worker on your Kafka, as connect-standalone does.\n\nWORKER is a Kafka Connect worker's .properties file.\n" + fileHelp,
		Example: "  millrace standalone worker.properties orders-source.properties orders-sink.json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the worker's .properties file; to try Millrace without Kafka, run millrace demo or millrace dev")
			}
			workerConfig, err := config.ReadProperties(args[0])
			if err != nil {
				return err
			}
			if _, isConnector := workerConfig["connector.class"]; isConnector || filepath.Ext(args[0]) == ".json" {
				return fmt.Errorf("%s is a connector: name the worker's .properties file first, or run millrace dev, which needs none", args[0])
			}
			files, err := readFiles(args[1:])
			if err != nil {
				return err
			}
			s, err := load(catalog, args[0], workerConfig, files)
			if err != nil {
				return err
			}
			log, levels := logging.New(cmd.ErrOrStderr())
			return s.run(cmd.Context(), log, levels, func(addresses) {})
		},
	}
}

// run runs the worker and its REST API until ctx ends, and then drains. It calls started with the URLs of its APIs.
func (s *setup) run(ctx context.Context, log *slog.Logger, levels *logging.Levels, started func(addresses)) error {
	for _, notice := range s.notices {
		log.Warn(notice.Key + " " + notice.Message)
	}
	offsetPath, err := filepath.Abs(s.worker.OffsetFile)
	if err != nil {
		return err
	}
	offsets, err := store.OpenOffsetFile(offsetPath)
	if err != nil {
		return err
	}
	defer offsets.Close()
	connectors, err := store.OpenConnectorFile(offsetPath + ".connectors.json")
	if err != nil {
		return err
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

	w, err := worker.Start(worker.Config{Spec: s.worker, ID: host + ":" + offsetPath, Offsets: offsets, Connectors: connectors, Log: log}, s.connectors)
	if err != nil {
		return err
	}
	log.Info("Millrace "+version+" started", "rest", server.URL(), "connectors", len(w.Names()))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stopSQL := s.startSQL(ctx, stop, w, server)
	// Tasks and the SQL server report their own outages. This tells a worker without any that its Kafka is out of reach.
	greeting := health.Supervise(log, spec.DefaultRetryDelay, func(ctx context.Context, _ *health.Monitor) error {
		if len(w.Names()) > 0 || s.sql != nil {
			return nil
		}
		_, err := w.ClusterID(ctx)
		return err
	})
	started(addresses{rest: server.URL(), sql: server.SQLURL()})

	err = server.Serve(ctx, w, levels, version)
	log.Info("stopping: delivering what was read")
	health.Stop(ctx, greeting)
	var stopping sync.WaitGroup
	stopping.Go(w.Close)
	err = errors.Join(err, stopSQL())
	stopping.Wait()
	log.Info("stopped")
	return err
}

// startSQL starts the SQL server, if there is to be one. It calls stopWorker if a script fails, and the returned function then says why.
func (s *setup) startSQL(ctx context.Context, stopWorker func(), w *worker.Worker, server *api.Server) (stop func() error) {
	if s.sql == nil {
		return func() error { return nil }
	}
	failure := make(chan error, 1)
	sql := engine.Start(engine.Config{
		Settings: s.sql, Worker: w, Version: version, URL: server.SQLURL(), Scripts: s.scripts,
		ScriptFailed: func(err error) {
			failure <- err
			stopWorker()
		},
	})
	server.SetSQL(sqlserver.New(ctx, sql, w.Log, version))
	w.Log.Info("SQL server started", "url", server.SQLURL(), "service", sql.ServiceID())
	return func() error {
		sql.Close()
		select {
		case err := <-failure:
			return err
		default:
			return nil
		}
	}
}
