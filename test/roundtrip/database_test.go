//go:build integration

package roundtrip

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

// databases lists what takes part. Each returns nil if it cannot run here.
func databases() []func(*testing.T) *database {
	return []func(*testing.T) *database{
		postgres,
		mysql,
		sqlite,
		sqlserver,
		oracle,
	}
}

// database is an empty database or schema, with what the suite must know of its kind.
type database struct {
	// name is a word in lower case.
	name string
	// props connect a source or a sink to it.
	props rig.Props
	// sql is a connection that owes nothing to the connectors. It reads standard SQL's quotes.
	sql *sql.DB
	// idType is an integer type that can be an incrementing column.
	idType  string
	columns []column
	// lacks is what the columns that the sink creates there cannot hold.
	lacks trait
	// unchecked is what they hold in some types only, or as NULL.
	unchecked trait
}

// column is a type and its extremes.
type column struct {
	typeName string
	// exact turns the column, which stands in it as %s, into text that tells all its values apart.
	// If it is empty, the column is selected as it is.
	exact  string
	values []value
	// direct keeps the column to the trip that goes straight home: its field's very type says how to read it.
	direct bool
}

// value is a SQL expression, with what a column must be able to do to hold it.
type value struct {
	sql   string
	needs trait
}

type trait uint

const (
	notANumber trait = 1 << iota
	infinity
	// tinyFloat is a float below the smallest normal one.
	tinyFloat
	// These are decimals that no 64-bit float or integer is, and those with more than 38 or 65 digits in their type.
	inexactAsFloat
	over38Digits
	over65Digits
	// anyScale is a number of a type that declares no scale.
	anyScale
	// farYear is a year outside 1 to 9999.
	farYear
	// nulInText is U+0000.
	nulInText
	// emptyString is text or bytes of length 0, which are not NULL.
	emptyString
	// longString is text or bytes of more than 4000 bytes.
	longString
)

// of makes a column of values that every database holds.
func of(typeName string, values ...string) column {
	return column{typeName: typeName}.and(0, values...)
}

// and adds values that only some databases hold.
func (c column) and(needs trait, values ...string) column {
	for _, v := range values {
		c.values = append(c.values, value{v, needs})
	}
	return c
}

func (c column) directOnly() column {
	c.direct = true
	return c
}

func (c column) comparedAs(exact string) column {
	c.exact = exact
	return c
}

// The tables of a database have a row for each value, in which the other columns are NULL, and then a row of NULL alone.

type cell struct {
	column int
	value
}

// cells returns the value of each row but the last. A row's id is its index.
func (d *database) cells() (cells []cell) {
	for i, c := range d.columns {
		for _, v := range c.values {
			cells = append(cells, cell{i, v})
		}
	}
	return cells
}

func (d *database) exec(t *testing.T, format string, args ...any) {
	t.Helper()
	statement := fmt.Sprintf(format, args...)
	if _, err := d.sql.Exec(statement); err != nil {
		t.Fatalf("%s: %.300s: %v", d.name, statement, err)
	}
}

func (d *database) createTable(t *testing.T, table string) {
	definitions := []string{`"id" ` + d.idType + " NOT NULL PRIMARY KEY"}
	for i, c := range d.columns {
		definitions = append(definitions, fmt.Sprintf(`"c%d" %s NULL`, i, c.typeName))
	}
	d.exec(t, `CREATE TABLE "%s" (%s)`, table, strings.Join(definitions, ", "))
}

func (d *database) fill(t *testing.T, table string) {
	cells := d.cells()
	for id, c := range cells {
		d.exec(t, `INSERT INTO "%s" ("id", "c%d") VALUES (%d, %s)`, table, c.column, id, c.sql)
	}
	d.exec(t, `INSERT INTO "%s" ("id") VALUES (%d)`, table, len(cells))
}

// read returns a table's rows by their ids.
func (d *database) read(t *testing.T, table string) map[int][]sql.NullString {
	selected := []string{`"id"`}
	for i, c := range d.columns {
		name := fmt.Sprintf(`"c%d"`, i)
		if c.exact != "" {
			name = strings.ReplaceAll(c.exact, "%s", name)
		}
		selected = append(selected, name)
	}
	result, err := d.sql.Query(fmt.Sprintf(`SELECT %s FROM "%s"`, strings.Join(selected, ", "), table))
	rig.Must(t, err)
	defer result.Close()
	rows := map[int][]sql.NullString{}
	for result.Next() {
		var id int
		row, targets := make([]sql.NullString, len(d.columns)), []any{&id}
		for i := range row {
			targets = append(targets, &row[i])
		}
		rig.Must(t, result.Scan(targets...))
		rows[id] = row
	}
	rig.Must(t, result.Err())
	return rows
}
