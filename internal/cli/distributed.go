package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/logging"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

func distributedCommand(catalog spec.Catalog) *cobra.Command {
	return &cobra.Command{
		Use:   "distributed WORKER",
		Short: "Run a worker of a cluster on your Kafka, as connect-distributed does",
		Long: "Run a worker of a cluster on your Kafka, as connect-distributed does.\n\n" +
			"WORKER is a Kafka Connect worker's .properties file. Workers with the same group.id and topics share the connectors, which are made over REST.",
		Example: "  millrace distributed connect-distributed.properties",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name the worker's .properties file and nothing else: a cluster's connectors are made over REST")
			}
			workerConfig, err := config.ReadProperties(args[0])
			if err != nil {
				return err
			}
			s, err := load(spec.ReadDistributedWorker, catalog, args[0], workerConfig, files{})
			if err != nil {
				return err
			}
			log, levels := logging.New(cmd.ErrOrStderr())
			return s.run(cmd.Context(), log, levels, func(addresses) {})
		},
	}
}
