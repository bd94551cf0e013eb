package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
	"github.com/millrace-cdc/millrace/internal/kafka/broker"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/registry/server"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

// embedded is a worker with a broker and a registry of its own, as dev and demo run it.
type embedded struct {
	catalog                                spec.Catalog
	data, workerPath                       string
	kafkaPort, port, registryPort, sqlPort uint16
	// sqlPortChosen says that the user has named the SQL server's port, so no other will do.
	sqlPortChosen bool
}

// addresses say where an embedded worker listens.
type addresses struct{ kafka, rest, registry, sql, console string }

func (e *embedded) addFlags(cmd *cobra.Command, defaultData string) {
	flags := cmd.Flags()
	flags.StringVar(&e.data, "data", defaultData, "folder that keeps topics, positions and connectors")
	flags.Uint16Var(&e.kafkaPort, "kafka-port", 9092, "port of the embedded broker; 0 picks a free one")
	flags.Uint16Var(&e.port, "port", 8083, "port of the Connect REST API and /metrics")
	flags.Uint16Var(&e.registryPort, "registry-port", 8081, "port of the embedded Schema Registry")
	flags.Uint16Var(&e.sqlPort, "sql-port", 8088, "port of the SQL server, with ksqlDB's REST API")
}

func devCommand(catalog spec.Catalog) *cobra.Command {
	e := &embedded{catalog: catalog}
	cmd := &cobra.Command{
		Use:     "dev [FILE...]",
		Short:   "Run a worker with an embedded broker, Schema Registry and SQL server",
		Long:    "Run a worker with an embedded broker, Schema Registry and SQL server, all on loopback. It is for development.\n\n" + fileHelp,
		Example: "  millrace dev orders-source.properties large-orders.sql\n  millrace dev --data /tmp/shop --worker extra.properties connectors/",
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := readFiles(args)
			if err != nil {
				return err
			}
			return e.run(cmd, files, func(at addresses) {
				fmt.Fprintf(cmd.OutOrStdout(), "Console          %s\nKafka            %s\nConnect REST     %s\nSchema Registry  %s\nSQL              %s\nData             %s\n",
					cmp.Or(at.console, "off"), at.kafka, at.rest, at.registry, cmp.Or(at.sql, "no listener"), e.data)
			})
		},
	}
	e.addFlags(cmd, "millrace-data")
	cmd.Flags().StringVar(&e.workerPath, "worker", "", "a worker .properties `FILE` whose settings are added")
	return cmd
}

func (e *embedded) run(cmd *cobra.Command, given files, started func(addresses)) error {
	log, levels := newLog(cmd)
	workerConfig, err := e.workerConfig(cmd, log)
	if err != nil {
		return err
	}
	workerName := cmp.Or(e.workerPath, "worker")
	// The broker writes to the data folder, so the configs are checked before its address is known.
	if _, err := load(spec.ReadWorker, e.catalog, workerName, workerConfig, given); err != nil {
		return err
	}

	kafka, err := broker.Start(broker.Config{Dir: filepath.Join(e.data, "kafka"), Port: int(e.kafkaPort), Logger: log})
	if err != nil {
		return err
	}
	workerConfig["bootstrap.servers"] = kafka.Addr()
	err = e.withRegistry(cmd.Context(), kafka.Addr(), log, func(registryURL string) error {
		workerConfig[format.RegistryURLKey] = cmp.Or(workerConfig[format.RegistryURLKey], registryURL)
		s, err := load(spec.ReadWorker, e.catalog, workerName, workerConfig, given)
		if err != nil {
			return err
		}
		if !e.sqlPortChosen {
			s.api.LetSQLPortYield()
		}
		return s.run(cmd.Context(), log, levels, func(at addresses) {
			at.kafka, at.registry = kafka.Addr(), registryURL
			started(at)
		})
	})
	return errors.Join(err, kafka.Close())
}

// workerConfig has the converters of Kafka's sample worker, then the user's settings, then what the flags decide.
func (e *embedded) workerConfig(cmd *cobra.Command, log *slog.Logger) (map[string]string, error) {
	const json = "org.apache.kafka.connect.json.JsonConverter"
	listener := "http://" + loopback(e.port)
	props := map[string]string{"key.converter": json, "value.converter": json, "listeners": listener, engine.ServiceKey: "default_"}
	if e.workerPath != "" {
		added, err := config.ReadProperties(e.workerPath)
		if err != nil {
			return nil, err
		}
		maps.Copy(props, added)
	}
	if cmd.Flags().Changed("port") {
		props["listeners"] = listener
	}
	e.placeSQL(cmd, props)
	for key, value := range map[string]string{"bootstrap.servers": "127.0.0.1:9092", "offset.storage.file.filename": filepath.Join(e.data, "offsets")} {
		if props[key] != "" {
			log.Warn(key + " has no effect: dev uses its own broker and data folder; to use yours, run millrace standalone")
		}
		props[key] = value
	}
	return props, nil
}

// placeSQL picks the SQL server's listener. Whoever asks for any free --port runs beside others, and would not want 8088 taken either.
func (e *embedded) placeSQL(cmd *cobra.Command, props map[string]string) {
	_, inConfig := props[api.SQLListenersKey]
	byFlag := cmd.Flags().Changed("sql-port")
	if e.sqlPortChosen = byFlag || inConfig; !byFlag && e.port == 0 {
		e.sqlPort = 0
	}
	if byFlag || !inConfig {
		props[api.SQLListenersKey] = "http://" + loopback(e.sqlPort)
	}
}

func loopback(port uint16) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))) }

// withRegistry serves the registry while run runs.
func (e *embedded) withRegistry(ctx context.Context, kafka string, log *slog.Logger, run func(url string) error) error {
	listener, err := net.Listen("tcp", loopback(e.registryPort))
	if err != nil {
		return fmt.Errorf("the Schema Registry cannot listen: %w; choose another --registry-port", err)
	}
	defer listener.Close()
	registry, err := server.Open(ctx, []string{kafka}, log, protoschema.Format{}, document.Format{})
	if err != nil {
		return err
	}
	defer registry.Close()
	httpServer := &http.Server{Handler: api.GuardLoopback(registry), ReadHeaderTimeout: time.Minute}
	defer httpServer.Close()
	go func() {
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the Schema Registry has stopped", "error", err)
		}
	}()
	return run("http://" + listener.Addr().String())
}
