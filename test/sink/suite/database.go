package suite

import (
	"database/sql"
	"maps"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sink/jdbc"
	source "github.com/millrace-cdc/millrace/internal/source/jdbc"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
)

// Secret stands for a row's contents, which no error may show.
const Secret = "s3cr3t"

// Database is an empty database, as a dialect lends it to one test.
type Database struct {
	// Props connects a sink to it.
	Props Props
	// SQL is a connection that owes nothing to the sink.
	SQL *sql.DB
	// Millis returns an expression for the milliseconds since the epoch in a date, time or timestamp column.
	Millis func(column string) string
	// IgnoresCase is a type of text in which "a" and "A" are equal.
	IgnoresCase string
	// DecimalDigits is how many digits a created decimal column keeps.
	DecimalDigits int
	// Interrupt keeps the sinks that are connected from writing, until resume is called.
	Interrupt func() (resume func())

	// The rest is for databases that differ from PostgreSQL.

	// Text returns an expression for a column as text. By default it is a cast to varchar.
	Text func(column string) string
	// NoInfinity says that floats are finite, NoBooleans that a created boolean is read as INT8,
	// NoAstralNames that names stay within U+FFFF, and CaseSensitiveTables that a table's name is never folded.
	NoInfinity, NoBooleans, NoAstralNames, CaseSensitiveTables bool
	// NoEndOfDay says that a created column has no time 24:00, and ShortStrings that one holds 1 to 4000 bytes.
	NoEndOfDay, ShortStrings bool
	// OneNull says that a unique column holds NULL only once.
	OneNull bool
}

// Fixture is a test's view of a database.
type Fixture struct {
	*testing.T
	Database
}

func (f Fixture) text(column string) string {
	if f.Text != nil {
		return f.Text(column)
	}
	return "CAST(" + column + " AS varchar(99))"
}

// Sink configures the JDBC sink.
func (f Fixture) Sink(configs ...Props) plugin.Sink {
	f.Helper()
	return Configure(f, jdbc.Type(), append([]Props{f.Props}, configs...)...)
}

// Task opens a task of the JDBC sink.
func (f Fixture) Task(configs ...Props) plugin.SinkTask {
	f.Helper()
	return Open(f, f.Sink(configs...))
}

// Upserts is the config that upserts by the value's field id.
func Upserts() Props {
	return Props{"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id"}
}

// Replica is the config that upserts and deletes by a plain key, in the column id.
func Replica() Props {
	return Props{"insert.mode": "upsert", "pk.mode": "record_key", "pk.fields": "id", "delete.enabled": "true"}
}

// Automatic is the config that creates and extends tables.
func Automatic() Props { return Props{"auto.create": "true", "auto.evolve": "true"} }

// Exec runs statements.
func (f Fixture) Exec(statements ...string) {
	f.Helper()
	for _, statement := range statements {
		_, err := f.SQL.Exec(statement)
		must(f, err)
	}
}

// Write writes one batch, which must succeed.
func (f Fixture) Write(task plugin.SinkTask, records ...data.Record) {
	f.Helper()
	must(f, task.Write(f.Context(), records))
}

// Read returns the first records that the JDBC source makes of a table.
func (f Fixture) Read(table string, n int, config Props) []data.Record {
	f.Helper()
	props := Props{"mode": "bulk", "table.whitelist": table, "poll.interval.ms": "3600000"}
	maps.Copy(props, f.Props)
	maps.Copy(props, config)
	return plugintest.Start(f, plugintest.NewSource(f, source.Type(), props), 1, &plugintest.Host{}).AwaitRecords(n)[:n]
}

// Fails writes one batch, which must fail with an error of that class, with those words and without the [Secret].
func (f Fixture) Fails(class plugin.Class, words string, task plugin.SinkTask, records ...data.Record) {
	f.Helper()
	f.expectError(task.Write(f.Context(), records), class, words)
}

func (f Fixture) expectError(err error, class plugin.Class, words string) {
	f.Helper()
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	// A database may fold the names among the words to upper case.
	if err == nil || plugin.ClassOf(err, ^class) != class || !says(words) && !says(strings.ToUpper(words)) || strings.Contains(err.Error(), Secret) {
		f.Fatalf("got an error of class %d: %v\nwant one of class %d that has %q and no contents", plugin.ClassOf(err, ^class), err, class, words)
	}
}

// Refuses is Fails for the bad record at an index.
func (f Fixture) Refuses(index int, words string, task plugin.SinkTask, records ...data.Record) {
	f.Helper()
	if _, early := plugin.Patience(f.refusal(index, words, task, records)); early {
		f.Fatalf("record %d is waited for", index)
	}
}

func (f Fixture) refusal(index int, words string, task plugin.SinkTask, records []data.Record) error {
	f.Helper()
	err := task.Write(f.Context(), records)
	f.expectError(err, plugin.ClassBadRecord, words)
	if got, known := plugin.BadIndex(err); !known || got != index {
		f.Fatalf("%v\nblames record %d (known: %v), want %d", err, got, known, index)
	}
	return err
}

// Waits is Refuses for a record that is only early.
func (f Fixture) Waits(index int, words string, task plugin.SinkTask, records ...data.Record) {
	f.Helper()
	if patience, early := plugin.Patience(f.refusal(index, words, task, records)); !early || patience != plugin.ForEver {
		f.Fatalf("record %d is not waited for", index)
	}
}

// Query returns a result as text, with a comma between columns and a space between rows.
func (f Fixture) Query(query string) string {
	f.Helper()
	rows, err := f.SQL.Query(query)
	must(f, err)
	defer rows.Close()
	names, err := rows.Columns()
	must(f, err)
	var lines []string
	for rows.Next() {
		cells, texts := make([]any, len(names)), make([]string, len(names))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		must(f, rows.Scan(cells...))
		for i, cell := range cells {
			if texts[i] = "NULL"; cell.(*sql.NullString).Valid {
				texts[i] = cell.(*sql.NullString).String
			}
		}
		lines = append(lines, strings.Join(texts, ","))
	}
	must(f, rows.Err())
	return strings.Join(lines, " ")
}

// Expect compares the result of a query.
func (f Fixture) Expect(query, want string) {
	f.Helper()
	if got := f.Query(query); got != want {
		f.Fatalf("%s\n got %s\nwant %s", query, got, want)
	}
}

// Faults runs Check, which must find a fault with those words, or none if there are no words.
func (f Fixture) Faults(words string, configs ...Props) {
	f.Helper()
	faults, err := f.Sink(configs...).Check(f.Context())
	must(f, err)
	if (len(faults) > 0) != (words != "") || !strings.Contains(faults.Error(), words) {
		f.Fatalf("got the faults %q, want %q", faults.Error(), words)
	}
}

// JDBC runs the tests that every dialect must pass, each on a new database.
func JDBC(t *testing.T, create func(t *testing.T) Database) {
	for name, test := range map[string]func(Fixture){
		"every type":           everyType,
		"round trip":           roundTrip,
		"time zones":           timeZones,
		"epoch counts":         epochCounts,
		"nulls and defaults":   nullsAndDefaults,
		"model":                model,
		"modes":                modes,
		"keys":                 keys,
		"foreign keys":         foreignKeys,
		"keys that are equal":  equalKeys,
		"unique values":        uniqueValues,
		"bad values":           badValues,
		"wrong shapes":         wrongShapes,
		"outage":               outage,
		"hostile names":        hostileNames,
		"table names":          tableNames,
		"evolution":            evolution,
		"racing tasks":         racingTasks,
		"changed tables":       changedTables,
		"check":                check,
		"partial rows":         partialRows,
		"placeholders":         placeholders,
		"key changes":          keyChanges,
		"replication model":    replicationModel,
		"schemaless":           schemaless,
		"inferred columns":     inferredColumns,
		"nested values":        nestedValues,
		"Debezium's types":     debeziumTypes,
		"envelopes":            envelopes,
		"envelope options":     envelopeOptions,
		"kept offsets":         keptOffsets,
		"offsets where needed": offsetsWhereNeeded,
	} {
		t.Run(name, func(t *testing.T) { test(Fixture{t, create(t)}) })
	}
}
