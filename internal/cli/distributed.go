package cli

import (
	"errors"
	"maps"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

func distributedCommand(catalog spec.Catalog) *cobra.Command {
	var fromEnvironment bool
	cmd := &cobra.Command{
		Use:   "distributed WORKER",
		Short: "Run a worker of a cluster on your Kafka, as connect-distributed does",
		Long: "Run a worker of a cluster on your Kafka, as connect-distributed does.\n\n" +
			"WORKER is a Kafka Connect worker's .properties file. Workers with the same group.id and topics share the connectors, which are made over REST.",
		Example: "  millrace distributed connect-distributed.properties\n  CONNECT_REST_PORT=8084 millrace distributed --env connect-distributed.properties",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 1 || len(args) == 0 && !fromEnvironment {
				return errors.New("name the worker's .properties file and nothing else: a cluster's connectors are made over REST")
			}
			workerConfig := map[string]string{}
			if len(args) == 1 {
				if workerConfig, err = config.ReadProperties(args[0]); err != nil {
					return err
				}
			}
			if fromEnvironment {
				maps.Copy(workerConfig, config.FromEnvironment(os.Environ()))
				args = append(args, "CONNECT_* variables")
			}
			s, err := load(spec.ReadDistributedWorker, catalog, strings.Join(args, " and "), workerConfig, files{})
			if err != nil {
				return err
			}
			log, levels := newLog(cmd)
			return s.run(cmd.Context(), log, levels, func(addresses) {})
		},
	}
	cmd.Flags().BoolVar(&fromEnvironment, "env", false, "take options from CONNECT_* variables, as Connect's images do; they win over WORKER, which may be left out")
	return cmd
}
