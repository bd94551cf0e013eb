// Package millrace is the millrace command as a library, so that a custom build
// can add plugins of its own:
//
//	func main() { millrace.Main(mytransform.Type()) }
package millrace

import (
	"os"
	"slices"

	"github.com/millrace-cdc/millrace/internal/cli"
	"github.com/millrace-cdc/millrace/internal/convert"
	"github.com/millrace-cdc/millrace/internal/convert/avro"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf"
	debeziumtransforms "github.com/millrace-cdc/millrace/internal/debezium/transforms"
	"github.com/millrace-cdc/millrace/internal/qlik"
	jdbcsink "github.com/millrace-cdc/millrace/internal/sink/jdbc"
	"github.com/millrace-cdc/millrace/internal/source/couchbase"
	jdbcsource "github.com/millrace-cdc/millrace/internal/source/jdbc"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/dbz"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/mongokafka"
	mongotransforms "github.com/millrace-cdc/millrace/internal/source/mongodb/transforms"
	"github.com/millrace-cdc/millrace/internal/source/mysql"
	"github.com/millrace-cdc/millrace/internal/source/postgres"
	"github.com/millrace-cdc/millrace/internal/transform"
	"github.com/millrace-cdc/millrace/plugin"
)

// Plugins returns the built-in plugins, followed by the extra ones.
func Plugins(extra ...plugin.Plugin) []plugin.Plugin {
	return slices.Concat(
		[]plugin.Plugin{
			jdbcsource.Type(),
			mongokafka.Type(),
			mysql.Type(),
			dbz.Type(),
			postgres.Type(),
			jdbcsink.Type(),
			jdbcsink.DebeziumType(),
			jsonconv.Type(),
			avro.Type(),
			protobuf.Type(),
			jsonschema.Type(),
		},
		convert.Types(),
		transform.Types(),
		couchbase.Types(extra...),
		extra,
		mongotransforms.Types(),
		debeziumtransforms.Types(),
		qlik.Types(),
	)
}

// Main runs the command line with the built-in plugins and the extra ones, and exits.
func Main(extra ...plugin.Plugin) {
	os.Exit(cli.Run(Plugins(extra...)))
}
