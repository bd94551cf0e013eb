package relational

import (
	"encoding/hex"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/plugin"
)

// Version is the release of Debezium whose records these connectors write.
const Version = "3.7.1.Final"

// Connector is what the shared parts need to know of a connector.
type Connector struct {
	// Name is the one in source blocks and headers, such as postgresql.
	Name string
	// Namespace is what holds its tables, and names their filter: schema or database.
	Namespace string
	// NamingStrategy and SourceMaker are the classes that name topics and shape source blocks by default.
	NamingStrategy, SourceMaker string
	// SourceName is the name of the source block's schema, and SourceFields follow the common ones in it.
	SourceName   string
	SourceFields []data.Field
	// TimeMode is the default of time.precision.mode.
	TimeMode TimeMode
	// Builtin reports whether a table is one of the database's own.
	Builtin func(TableID) bool
	// OffsetKeys are the members of an offset that the connector writes or drops. Unknown ones are kept.
	OffsetKeys []string
	// JavaReplays says that Java, handed an offset from within a transaction, emits that one again from its start. Its counts are then kept from Java.
	JavaReplays bool
	// OwnConverters says that the connector declares the option converters itself.
	OwnConverters bool
	// SnapshotModes are more values of snapshot.mode, each with the common one that copies the same data.
	SnapshotModes map[string]string
}

// Settings are the options that every connector for a SQL database has.
type Settings struct {
	*debezium.Settings
	Modes
	// Source is the schema of the source block.
	Source *data.Schema
	// Comments is include.schema.comments. Without it, [Settings.Compile] drops a column's comment.
	Comments bool
	// Placeholder stands for a value that the log does not hold.
	Placeholder []byte

	connector     Connector
	selection     selection
	ignoreBuiltin bool
	columns       columnRules
	fieldNames    debezium.Adjustment
	skipUnchanged bool
	// nullFaults writes null for a value that cannot be converted.
	nullFaults bool
	copying    copyOptions
	signals    signalOptions
}

// Declare reads the shared options.
func Declare(o *plugin.Options, c Connector) *Settings {
	s := &Settings{connector: c, Settings: debezium.Declare(o, debezium.Connector{
		Name: c.Name, Version: Version, FormerPrefixKey: "database.server.name", NamingStrategy: c.NamingStrategy,
		SnapshotModes: c.SnapshotModes, OwnConverters: c.OwnConverters,
	})}
	s.Source = s.SourceSchema(c.SourceName, c.SourceFields...)
	debezium.Only(o, "sourceinfo.struct.maker", c.SourceMaker, "The class that shapes the source block. Only the built-in one is available.")

	filters := o.Group("Filters")
	s.selection = selection{
		Namespaces: debezium.DeclareFilter(filters, c.Namespace, "names of the "+c.Namespace+"s", false),
		Tables:     debezium.DeclareFilter(filters, "table", c.Namespace+".table names of the tables", false),
	}
	s.ignoreBuiltin = filters.Bool("table.ignore.builtin", true, "Whether to leave out the database's own tables.")
	s.columns = declareColumnRules(o.Group("Columns"), c.Namespace)
	s.Modes = declareModes(o.Group("Types"), c.TimeMode)
	s.declareRecords(o.Group("Records"))
	s.copying = declareCopy(o.Group("Snapshot"))
	s.signals = declareSignals(o.Group("Signals"), s.Prefix)

	o.Ignore("it tunes a part of the Java connector", "poll.dispatch.interval.ms", "internal.offset.activity.monitor.interval.ms", "internal.snapshot.scan.all.columns.force", "memory.management.",
		"signal.processor.semaphore.wait.ms", "signal.synchronous.batch.size")
	return s
}

func (s *Settings) declareRecords(o *plugin.Options) {
	s.fieldNames = debezium.DeclareAdjustment(o, "field")
	s.Comments = o.Bool("include.schema.comments", false, "Whether a column's comment becomes its field's documentation.")
	s.skipUnchanged = o.Bool("skip.messages.without.change", false, "Whether to leave out an update that changes no captured column. It needs whole rows in before.")
	s.nullFaults = o.Choice("event.converting.failure.handling.mode", "fail", []string{"fail", "warn", "skip"},
		"What becomes of a value that its field cannot hold. With fail the record is a bad one, under errors.tolerance; warn and skip log it and write null.") != "fail"

	const placeholderKey = "unavailable.value.placeholder"
	text := o.String(placeholderKey, "__debezium_unavailable_value", "What stands for a value that the log does not hold. After hex: come its bytes.", plugin.Formerly("toasted.value.placeholder"))
	s.Placeholder = []byte(text)
	if digits, isHex := strings.CutPrefix(text, "hex:"); isHex {
		var err error
		if s.Placeholder, err = hex.DecodeString(digits); err != nil {
			o.Fault(placeholderKey, "has no pairs of hexadecimal digits after hex:")
		}
	}
}

// selection is the filters that choose tables.
type selection struct{ Namespaces, Tables debezium.Filter }

func (s selection) allows(id TableID) (bool, error) {
	if allowed, err := s.Namespaces.Allows(id.Namespace); !allowed || err != nil {
		return false, err
	}
	return s.Tables.Allows(id.String())
}

// Captures reports whether a table's changes are wanted. The signal table's always are.
func (s *Settings) Captures(id TableID) (bool, error) {
	switch {
	case s.IsSignalTable(id):
		return true, nil
	case s.ignoreBuiltin && s.connector.Builtin(id):
		return false, nil
	default:
		return s.selection.allows(id)
	}
}

// NamespaceFilter returns the filter of schemas or databases.
func (s *Settings) NamespaceFilter() debezium.Filter { return s.selection.Namespaces }

// TableFilter returns the filter of tables.
func (s *Settings) TableFilter() debezium.Filter { return s.selection.Tables }
