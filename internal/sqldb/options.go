package sqldb

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // db.timezone must work on a machine without zone files

	"github.com/millrace-cdc/millrace/plugin"
)

// URLKey is the option that names the database.
const URLKey = "connection.url"

const (
	propertyPrefix  = "connection."
	providerKey     = "jdbc.credentials.provider.class"
	defaultProvider = "io.confluent.connect.jdbc.util.DefaultJdbcCredentialsProvider"
)

// Declare declares the options that source and sink share, and returns the database that they name.
func Declare(o *plugin.Options, dialects []Dialect) *DB {
	o = o.Group("Database")
	db := DeclareWith(o, dialects, "connection.user", declareSettings(o))
	declareProvider(o)
	return db
}

// DeclareWith is Declare for a connector that has its own names for the user and the settings.
func DeclareWith(o *plugin.Options, dialects []Dialect, userKey string, settings Settings) *DB {
	var javaNames []string
	for _, d := range dialects {
		javaNames = append(javaNames, d.JavaName)
	}
	url := o.String(URLKey, "", "The database's JDBC URL, such as jdbc:postgresql://localhost:5432/shop or jdbc:sqlite:shop.db.",
		plugin.Required, plugin.Destination)
	target := &Target{options: o}
	target.User = o.String(userKey, "", "The user to log in as.", plugin.Important, plugin.NoDefault)
	target.Password = o.Secret("connection.password", "The user's password.", plugin.Important)
	o.Ignore("a database that cannot be reached is retried until it is back", "connection.attempts", "connection.backoff.ms")
	properties := o.Prefixed(propertyPrefix, "A driver property, as in the URL, such as connection.sslmode. The URL wins if both give it.",
		plugin.Destination)
	javaName := o.Choice("dialect.name", "", javaNames, "The kind of database. The URL tells it, and this must agree if it is given.")
	target.Settings = settings

	db := &DB{Settings: target.Settings}
	dialect, err := target.cutDialect(url, dialects)
	if err != nil {
		o.Fault(URLKey, "%v", err)
		return db
	}
	if javaName != "" && javaName != dialect.JavaName {
		o.Fault("dialect.name", "does not fit the URL, which names a %s database: remove it", dialect.Name)
	}
	target.setAll(propertyPrefix, properties)
	db.Dialect, db.Connect = dialect, dialect.Configure(target)
	target.ReportUnknown(dialect.Name)
	return db
}

// DeclareZone declares the option that names the database's time zone.
func DeclareZone(o *plugin.Options, key string, traits ...plugin.Trait) *time.Location {
	name := o.String(key, "UTC", "The time zone of time and timestamp columns that have none of their own, such as Europe/Paris or +02:00.", traits...)
	zone, err := loadZone(name)
	if err != nil {
		o.Fault(key, "%q is not a time zone: use a name such as America/New_York, or an offset such as +02:00", name)
		return time.UTC
	}
	return zone
}

func declareSettings(o *plugin.Options) Settings {
	settings := Settings{Zone: DeclareZone(o, "db.timezone")}
	quote := o.Choice("quote.sql.identifiers", "ALWAYS", []string{"ALWAYS", "NEVER"},
		"With NEVER, table and column names are folded to the database's letter case, as names without quotes are.")
	aivenQuote := o.Bool("sql.quote.identifiers", true, "Aiven's name for quote.sql.identifiers: false means NEVER.")
	if quote == "NEVER" || !aivenQuote {
		settings.Quoting = QuoteNever
	}
	return settings
}

func declareProvider(o *plugin.Options) {
	const instead = "give connection.user and connection.password, from a config provider if they are to stay out of the config"
	class := o.String(providerKey, defaultProvider, "Only the default, which uses connection.user and connection.password.", plugin.ShownAs(plugin.TypeClass))
	if class != "" && class != defaultProvider {
		o.Fault(providerKey, "names a Java class, which cannot be loaded: %s", instead)
	}
	o.Refuse(instead, "jdbc.credentials.provider.")
}

var zoneOffset = regexp.MustCompile(`^(?:UTC|GMT|UT)?([+-])(1[0-8]|0?\d)(?::?([0-5]\d))?$`)

// loadZone reads the names and offsets of java.time.ZoneId.
func loadZone(name string) (*time.Location, error) {
	switch name {
	case "Z":
		return time.UTC, nil
	case "Local":
		return nil, errors.New("the worker's zone is not a property of the database")
	}
	parts := zoneOffset.FindStringSubmatch(name)
	if parts == nil {
		return time.LoadLocation(name)
	}
	hours, _ := strconv.Atoi(parts[1] + parts[2])
	minutes, _ := strconv.Atoi(parts[1] + "0" + parts[3])
	return time.FixedZone(name, hours*3600+minutes*60), nil
}

var urlShape = regexp.MustCompile(`(?s)^(?i:jdbc):([A-Za-z][A-Za-z0-9_-]{0,29}):(.*)$`)

// cutDialect never puts more of the URL in an error than its subprotocol, since the rest may hold a password.
func (t *Target) cutDialect(url string, dialects []Dialect) (d Dialect, err error) {
	var starts []string
	for _, d := range dialects {
		starts = append(starts, "jdbc:"+d.Subprotocol+":")
	}
	fix := "use one that starts with " + strings.Join(starts, " or ")
	parts := urlShape.FindStringSubmatch(url)
	if parts == nil {
		return d, errors.New("is not a JDBC URL: " + fix)
	}
	t.Subprotocol, t.URL = strings.ToLower(parts[1]), parts[2]
	i := slices.IndexFunc(dialects, func(d Dialect) bool {
		return d.Subprotocol == t.Subprotocol || slices.Contains(d.OtherSubprotocols, t.Subprotocol)
	})
	if i < 0 {
		return d, errors.New("jdbc:" + parts[1] + ": databases are not supported: " + fix)
	}
	return dialects[i], nil
}
