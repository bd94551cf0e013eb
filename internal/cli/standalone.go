package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker"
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
			s, err := load(spec.ReadWorker, catalog, args[0], workerConfig, files)
			if err != nil {
				return err
			}
			log, levels := newLog(cmd)
			return s.run(cmd.Context(), log, levels, func(addresses) {})
		},
	}
}

// startStandalone starts a worker on its files, which stay locked until they are closed.
func (s *setup) startStandalone(cfg worker.Config, host string) (w *worker.Worker, files io.Closer, err error) {
	offsetPath, err := filepath.Abs(s.worker.OffsetFile)
	if err != nil {
		return nil, nil, err
	}
	offsets, err := store.OpenOffsetFile(offsetPath)
	if err != nil {
		return nil, nil, err
	}
	cfg.ID, cfg.Offsets = host+":"+offsetPath, offsets
	if cfg.Connectors, err = store.OpenConnectorFile(offsetPath + ".connectors.json"); err == nil {
		w, err = worker.Start(cfg, s.connectors)
	}
	if err != nil {
		return nil, nil, errors.Join(err, offsets.Close())
	}
	return w, offsets, nil
}
