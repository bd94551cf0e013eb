package jdbc

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/dialects"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	modeBulk         = "bulk"
	modeIncrementing = "incrementing"
	modeTimestamp    = "timestamp"
	modeBoth         = "timestamp+incrementing"

	maskedQueryKey = "query.masked"
	// startNow as timestamp.initial is the database's clock.
	startNow = -1
)

// source is a configured connector.
type source struct {
	db      *sqldb.DB
	tables  selection
	mapping sqldb.Mapping

	query, queryKey string
	// suffix and limit are the two parts of query.suffix.
	suffix, limit string

	stamped, numbered bool
	stamps, ids       columnChoice
	validateNonNull   bool
	initialStamp      data.Optional[int64]
	initialID         data.Optional[int64]
	delay             time.Duration

	topicPrefix                 string
	batchRows                   int
	pollInterval, tableInterval time.Duration
}

func declare(o *plugin.Options) *source {
	s := &source{db: sqldb.Declare(o, dialects.All())}
	s.declareMode(o.Group("Mode"))
	s.declareQuery(o.Group("Tables"))
	s.tables = declareSelection(o.Group("Tables"))
	if s.query != "" && s.tables.key != "" {
		o.Fault(s.queryKey, "cannot go with %s: remove one of them", s.tables.key)
	}
	s.declareRecords(o.Group("Records"))
	s.declarePolling(o.Group("Polling"))
	return s
}

func (s *source) declareMode(o *plugin.Options) {
	mode := o.Choice("mode", "", []string{modeBulk, modeIncrementing, modeTimestamp, modeBoth},
		"How rows are found: bulk reads all of them at each poll, incrementing finds new ones by an id, and timestamp and timestamp+incrementing find new and changed ones by a stamp.",
		plugin.Required)
	s.stamped, s.numbered = mode == modeTimestamp || mode == modeBoth, mode == modeIncrementing || mode == modeBoth
	s.ids, s.stamps = declareIDColumn(o), declareStampColumns(o)
	if s.stamped && len(s.stamps.names) == 0 && len(s.stamps.mappings) == 0 {
		o.Fault(stampNameKey, "is required in mode %s: name the column that every insert and update sets to the current time", mode)
	}
	s.validateNonNull = o.Bool("validate.non.null", true,
		"Whether to stop if the incrementing or timestamp column can be NULL. With false, rows that have NULL there are never read.")
	s.initialStamp = optionalLong(o, "timestamp.initial",
		"The stamp to start after when no offset is stored, in epoch milliseconds, or -1 for now. Without it, all rows are read.", "timestamp.initial.ms")
	s.initialID = optionalLong(o, "incrementing.initial", "The id to start after when no offset is stored. Without it, all rows are read.")
	s.delay = o.Millis("timestamp.delay.interval.ms", 0,
		"How old a stamp must be before its row is read. Only stamps that do not come from the database's clock need this.")
}

func optionalLong(o *plugin.Options, key, doc string, oldKeys ...string) data.Optional[int64] {
	const absent = sqldb.NoID
	if n := o.Long(key, absent, doc, plugin.NoDefault, plugin.Formerly(oldKeys...)); n != absent {
		return data.Some(n)
	}
	return data.Optional[int64]{}
}

var limitClause = regexp.MustCompile(`(?i)(^|\s)(LIMIT|FETCH|OFFSET)\s`)

func (s *source) declareQuery(o *plugin.Options) {
	plain := o.String("query", "", "A SELECT to read instead of tables. It may have its own WHERE and joins. Its topic is topic.prefix.")
	masked := o.Secret(maskedQueryKey, "As query, but hidden in replies and logs.").Reveal()
	s.queryKey = "query"
	if masked != "" {
		s.queryKey = maskedQueryKey
		if plain != "" {
			o.Fault(maskedQueryKey, "cannot go with query: remove one of them")
		}
	}
	const ending = "; \t\r\n"
	s.query = strings.TrimRight(cmp.Or(masked, plain), ending)
	s.suffix = strings.TrimRight(o.String("query.suffix", "",
		"SQL for the end of each statement. A LIMIT caps the rows of a poll, but never splits rows with equal stamps."), ending)
	// A scan that ended inside a run of equal stamps would lose the rest of the run, so the limit lowers the ceiling instead.
	if at := limitClause.FindStringIndex(s.suffix); at != nil && (s.stamped || s.numbered) {
		s.suffix, s.limit = s.suffix[:at[0]], s.suffix[at[0]:]
	}
}

var topicCharacters = regexp.MustCompile(`^[a-zA-Z0-9._-]{0,249}$`)

func (s *source) declareRecords(o *plugin.Options) {
	s.topicPrefix = o.String("topic.prefix", "", "What stands before a table's name in its topic, or the whole topic of a query.", plugin.Important)
	if !topicCharacters.MatchString(s.topicPrefix) {
		o.Fault("topic.prefix", "is no topic name: use up to 249 letters, digits, dots, underscores and hyphens")
	}
	if s.query != "" && s.topicPrefix == "" {
		o.Fault("topic.prefix", "is required with a query: set it to the topic's name")
	}
	numeric := sqldb.NumericNone
	if o.Bool("numeric.precision.mapping", false, "The older way to say numeric.mapping=precision_only.") {
		numeric = sqldb.NumericPrecisionOnly
	}
	s.mapping = sqldb.Mapping{
		Numeric: choice(o, "numeric.mapping",
			"What NUMERIC columns become: Decimal (none); an integer if their digits fit one (precision_only); also a double if they have a fraction and up to 18 digits (best_fit), or any number of digits (best_fit_eager_double).",
			numeric, sqldb.NumericNone, sqldb.NumericPrecisionOnly, sqldb.NumericBestFit, sqldb.NumericEagerDouble),
		Granularity: choice(o, "timestamp.granularity",
			"What timestamp columns become: Connect's Timestamp, which holds milliseconds, or microseconds or nanoseconds as a number, as its digits, or as ISO text in db.timezone.",
			sqldb.ConnectLogical, sqldb.ConnectLogical, sqldb.MicrosLong, sqldb.MicrosString, sqldb.MicrosISO, sqldb.NanosLong, sqldb.NanosString, sqldb.NanosISO),
		Calendar: sqldb.DeclareCalendar(o),
		Zone:     s.db.Zone,
	}
}

func choice[T ~string](o *plugin.Options, key, doc string, byDefault T, choices ...T) T {
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c)
	}
	return T(o.Choice(key, string(byDefault), names, doc))
}

func (s *source) declarePolling(o *plugin.Options) {
	s.pollInterval = o.Millis("poll.interval.ms", 5*time.Second, "How often each table is polled. A table with a backlog is read on without a pause.", plugin.Important)
	s.tableInterval = o.Millis("table.poll.interval.ms", time.Minute, "How often to look for tables that were added or dropped.", plugin.AtLeast(1))
	s.batchRows = o.Int("batch.max.rows", 1000, "The most rows in one batch.", plugin.AtLeast(1))
	o.Ignore("rows are streamed into the worker's queue, which is bounded in bytes", "max.buffer.size", "poll.linger.ms", "engine.shutdown.timeout")
	o.Ignore("a database that cannot be reached is retried until it is back", "query.retry.attempts", "table.monitoring.startup.polling.limit.ms")
	o.Ignore("each read is one statement, which sees one snapshot of committed rows", "transaction.isolation.mode")
}
