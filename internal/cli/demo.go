package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/demo"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

func demoCommand(catalog spec.Catalog) *cobra.Command {
	e := &embedded{catalog: catalog}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a sample shop's changes flow through Kafka into a second database",
		Long: "Watch a sample SQLite shop's changes flow through an embedded Kafka into a second SQLite file.\n" +
			"It needs nothing else, and after a restart goes on where it stopped.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd, e) },
	}
	e.addFlags(cmd, "millrace-demo")
	return cmd
}

func runDemo(cmd *cobra.Command, e *embedded) error {
	shop, err := demo.Open(cmd.Context(), e.data)
	if err != nil {
		return err
	}
	defer shop.Close()
	given := files{scripts: []scriptFile{{path: "the demo", text: demo.Script}}}
	for _, connector := range shop.Connectors() {
		given.connectors = append(given.connectors, connectorFile{path: "the demo", Connector: config.Connector{Config: connector}})
	}

	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	cmd.SetContext(ctx)
	var trading sync.WaitGroup
	var tradeErr error
	err = e.run(cmd, given, func(at addresses) {
		introduce(cmd.OutOrStdout(), shop, at)
		trading.Go(func() {
			defer stop()
			tradeErr = shop.Trade(ctx, at.kafka, cmd.OutOrStdout())
		})
	})
	stop()
	trading.Wait()
	return errors.Join(err, tradeErr)
}

func introduce(out io.Writer, shop *demo.Shop, at addresses) {
	fmt.Fprintf(out, `
A sample shop takes orders, and Millrace copies them through Kafka into a warehouse:

  %[1]s  →  topics %[3]s, %[4]s  →  %[2]s

A SQL query picks the large orders out of %[3]s, into topic %[8]s.

Watch it in a browser:

  %[10]s

Or look in another terminal (from a clone, "millrace" is "go run ./cmd/millrace"):

  millrace topics consume --bootstrap-server %[5]s --topic %[3]s --from-beginning
  millrace sql %[9]s -e 'SELECT * FROM large_orders EMIT CHANGES;'
  sqlite3 '%[7]s' 'SELECT * FROM orders ORDER BY id DESC LIMIT 5'
  curl '%[6]s/connectors?expand=status&expand=info'

Ctrl-C stops it. Run it again, and it goes on where it stopped.

`, shop.Path, shop.WarehousePath, demo.OrdersTopic, demo.ProductsTopic, at.kafka, at.rest, strings.ReplaceAll(shop.WarehousePath, `'`, `'\''`),
		demo.LargeOrdersTopic, at.sql, at.console)
}
