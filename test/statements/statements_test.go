//go:build integration

package statements

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/sqlserver"
	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sink/suite"
)

func TestStatements(t *testing.T) {
	engine := startH2(t)
	for _, c := range []struct {
		name, mode, sqlglot string
		dialect
	}{
		{"SQL Server from arguments", "MSSQLServer", "tsql", tsql{}},
		{"SQL Server from staging", "MSSQLServer", "tsql", tsql{staged: true}},
		{"Oracle", "Oracle", "oracle", plsql{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var generated []string
			for name, test := range map[string]func(*session){"writes": writes, "moves": moves, "types": types, "names": names, "ranges": ranges} {
				t.Run(name, func(t *testing.T) {
					engine.call(t, "open", "jdbc:h2:mem:;MODE="+c.mode)
					test(&session{t, c.dialect, engine, &generated})
				})
			}
			slices.Sort(generated)
			parseWithSQLGlot(t, c.sqlglot, slices.Compact(generated))
		})
	}
}

// table is one that the dialect has made.
type table struct {
	*session
	sqldb.Table
	fields []sqldb.Input
}

func field(name string, t data.Type) sqldb.Input {
	return sqldb.Input{Name: name, Schema: suite.Optional(data.Spec{Type: t})}
}

func (s *session) create(name string, keys int, fields ...sqldb.Input) *table {
	t := &table{session: s, Table: sqldb.Table{ID: sqldb.TableID{Schema: "PUBLIC", Name: name}}, fields: fields}
	for i, f := range fields {
		if t.Columns = append(t.Columns, s.column(f)); i < keys {
			t.PrimaryKey = append(t.PrimaryKey, f.Name)
		}
	}
	statement, err := s.createTable(t.ID, fields, t.PrimaryKey)
	rig.Must(s, err)
	s.run(statement)
	return t
}

func (t *table) add(f sqldb.Input) {
	statement, err := t.addColumn(t.ID, f)
	rig.Must(t, err)
	t.run(statement)
	t.fields, t.Columns = append(t.fields, f), append(t.Columns, t.column(f))
}

func row(values ...any) []data.Value {
	return suite.Record("", suite.Struct(), values...).Value.Items()
}

func (t *table) apply(op sqldb.Op, columns []int, rows ...[]data.Value) int {
	t.Helper()
	shape := sqldb.Shape{Op: op, Columns: columns, Keys: min(len(t.PrimaryKey), len(columns))}
	for _, column := range columns {
		shape.Fields = append(shape.Fields, t.fields[column])
	}
	return t.write(t.session, &t.Table, shape, rows)
}

func (t *table) expect(want string) {
	t.Helper()
	if got := t.query("SELECT * FROM " + t.ID.Quoted() + " ORDER BY 1, 2"); got != want {
		t.Fatalf(" got %s\nwant %s", got, want)
	}
}

func writes(s *session) {
	t := s.create("t", 2, field("id", data.TypeInt64), field("region", data.TypeString), field("a", data.TypeString), field("b", data.TypeInt64))
	all, key := []int{0, 1, 2, 3}, []int{0, 1}
	t.apply(sqldb.OpInsert, all, row(1, "eu", "x", 10), row(1, "us", nil, 20), row(2, "eu", "z", nil))
	t.expect("1,eu,x,10 1,us,NULL,20 2,eu,z,NULL")
	t.apply(sqldb.OpUpsert, []int{0, 1, 3}, row(1, "eu", 11), row(2, "us", 40), row(1, "us", nil))
	t.expect("1,eu,x,11 1,us,NULL,NULL 2,eu,z,NULL 2,us,NULL,40")
	t.apply(sqldb.OpUpsert, key, row(1, "eu"), row(3, "eu"))
	t.expect("1,eu,x,11 1,us,NULL,NULL 2,eu,z,NULL 2,us,NULL,40 3,eu,NULL,NULL")
	if matched := t.apply(sqldb.OpUpdate, []int{0, 1, 2}, row(1, "eu", "x"), row(9, "eu", "lost"), row(2, "us", "y")); matched != 2 {
		s.Errorf("the update found %d rows, want 2", matched)
	}
	t.apply(sqldb.OpDelete, key, row(1, "us"), row(2, "eu"), row(3, "us"))
	t.expect("1,eu,x,11 2,us,y,40 3,eu,NULL,NULL")

	t.add(sqldb.Input{Name: "c", Schema: suite.Optional(data.Spec{Type: data.TypeInt64, Default: data.Int64(-700)})})
	t.apply(sqldb.OpUpsert, []int{0, 1, 4}, row(3, "eu", 0))
	t.expect("1,eu,x,11,-700 2,us,y,40,-700 3,eu,NULL,NULL,0")
	t.apply(sqldb.OpClear, nil, row())
	t.expect("")
}

func moves(s *session) {
	t := s.create("t", 1, field("id", data.TypeInt64), field("v", data.TypeString))
	t.apply(sqldb.OpInsert, []int{0, 1}, row(1, "a"), row(2, "b"), row(3, "c"))
	t.apply(sqldb.OpMove, []int{0, 0}, row(1, 4), row(4, 5), row(9, 8), row(2, 2))
	t.expect("2,b 3,c 5,a")
	t.apply(sqldb.OpMove, []int{0, 0}, row(2, 3)) // delivered again: the new row is there
	t.expect("3,c 5,a")
}

func types(s *session) {
	widest := strings.Repeat("9", 34) + ".9999"
	for i, c := range []struct {
		spec  data.Spec
		value data.Value
		want  string
	}{
		{data.Spec{Type: data.TypeInt64}, data.Int64(-1 << 63), "-9223372036854775808"},
		{data.Spec{Type: data.TypeFloat64}, data.Float64(-1.7976931348623157e308), "-1.7976931348623157E308"},
		{data.Spec{Type: data.TypeString}, data.String("it's ü😀 \\"), "it's ü😀 \\"},
		{data.Spec{Type: data.TypeBytes}, data.Bytes([]byte{0, 0xff, '\''}), "00ff27"},
		{data.DecimalSpec(4), suite.Decimal("-" + widest), "-" + widest},
		{data.DecimalSpec(4), suite.Decimal("0.0101"), "0.0101"},
		{data.TimestampSpec(), suite.At("9999-12-31T23:59:59.999Z"), "9999-12-31 23:59:59.999"},
		{data.TimestampSpec(), suite.At("1969-12-31T23:59:59.001Z"), "1969-12-31 23:59:59.001"},
	} {
		c.spec.Default = c.value
		t := s.create(fmt.Sprint("t", i), 1, field("id", data.TypeInt64), sqldb.Input{Name: "v", Schema: suite.Optional(c.spec)})
		t.apply(sqldb.OpInsert, []int{0, 1}, row(1, c.value), row(2, nil))
		t.apply(sqldb.OpUpsert, []int{0, 1}, row(3, c.value), row(4, nil))
		t.apply(sqldb.OpInsert, []int{0}, row(5))
		t.expect(fmt.Sprintf("1,%[1]s 2,NULL 3,%[1]s 4,NULL 5,%[1]s", c.want))
	}
}

func names(s *session) {
	bystander := s.create("bystander", 1, field("id", data.TypeInt64), field("v", data.TypeInt64))
	hostile := []string{`a'; DROP TABLE bystander; --`, `sqlserver-.Employee`, `a]b[c`, `select`, `%s %d`, `ü 😀`, `incoming`, `kept`, `c0`}
	if _, quotable := s.dialect.(tsql); quotable {
		hostile = append(hostile, `a"; DROP TABLE "bystander"; --`)
	}
	for _, name := range hostile {
		t := s.create(name, 1, field("k"+name, data.TypeInt64), field(name, data.TypeString))
		t.add(sqldb.Input{Name: name + "2", Schema: suite.Optional(data.Spec{Type: data.TypeString, Default: data.String(name)})})
		t.apply(sqldb.OpUpsert, []int{0, 1}, row(1, "old"), row(2, "gone"))
		t.apply(sqldb.OpUpdate, []int{0, 1}, row(1, name))
		t.apply(sqldb.OpDelete, []int{0}, row(2))
		t.apply(sqldb.OpMove, []int{0, 0}, row(1, 3))
		r := &sqldb.Range{Relation: sqldb.Relation{Table: t.ID}, Keys: sqldb.Keys{ID: &t.Columns[0]}}
		if got, want := s.run(s.scan(r, t.Columns)), "3,"+name+","+name+",3"; got != want {
			s.Errorf("got %s, want %s", got, want)
		}
	}
	bystander.expect("")
}

func ranges(s *session) {
	stamp := func(name string) sqldb.Input {
		return sqldb.Input{Name: name, Schema: suite.Optional(data.TimestampSpec())}
	}
	t := s.create("t", 1, field("id", data.TypeInt64), stamp("changed"), stamp("made"))
	at := func(millis int64) time.Time { return time.UnixMilli(millis).UTC() }
	t.apply(sqldb.OpInsert, []int{0, 1, 2}, row(1, data.Instant(3), data.Instant(0)), row(2, nil, data.Instant(1)), row(3, nil, data.Instant(1)), row(5, nil, data.Instant(2)))

	byID, byStamp := sqldb.Keys{ID: &t.Columns[0]}, sqldb.Keys{Stamps: t.Columns[1:]}
	byBoth := sqldb.Keys{Stamps: byStamp.Stamps, ID: byID.ID}
	if _, locks := s.dialect.(tsql); locks {
		r := &sqldb.Range{Relation: sqldb.Relation{Table: t.ID}, Keys: byID, After: &sqldb.Key{ID: 1}, Through: &sqldb.Key{ID: 3}}
		if touched := s.run(sqlserver.LockingProbe(r)); touched != "2" {
			s.Errorf("the barrier touches %s rows, want 2", touched)
		}
	}
	for _, relation := range []sqldb.Relation{{Table: t.ID}, {Query: `SELECT * FROM "t" WHERE "id" > 0 OR "id" < 0 -- all`}} {
		for _, c := range []struct {
			sqldb.Range
			ids, ceiling string
		}{
			{sqldb.Range{Keys: byID}, "1 2 3 5", "5"},
			{sqldb.Range{Keys: byID, After: &sqldb.Key{ID: 1}, Through: &sqldb.Key{ID: 4}}, "2 3", "3"},
			{sqldb.Range{Keys: byID, After: &sqldb.Key{ID: 5}}, "", "NULL"},
			{sqldb.Range{Keys: byID, Limit: "OFFSET 0 ROWS FETCH NEXT 2 ROWS ONLY"}, "1 2 3 5", "2"},
			{sqldb.Range{Keys: byStamp, After: &sqldb.Key{Stamp: at(1)}}, "5 1", "1970-01-01 00:00:00.003"},
			{sqldb.Range{Keys: byBoth, After: &sqldb.Key{Stamp: at(1), ID: 2}, Before: new(at(3))}, "3 5", "1970-01-01 00:00:00.002"},
			{sqldb.Range{Keys: byBoth, After: &sqldb.Key{Stamp: at(-1 << 50), ID: sqldb.NoID}, Through: &sqldb.Key{Stamp: at(1)}}, "2 3", "1970-01-01 00:00:00.001"},
		} {
			c.Relation = relation
			var ids []string
			for _, cell := range strings.Fields(strings.ReplaceAll(s.run(s.scan(&c.Range, t.Columns[:1])), "-01 ", "-01T")) {
				id, _, _ := strings.Cut(cell, ",")
				ids = append(ids, id)
			}
			if got, ceiling := strings.Join(ids, " "), s.run(s.probe(&c.Range, sqldb.ProbeCeiling)); got != c.ids || ceiling != c.ceiling {
				s.Errorf("%s\nfinds %q up to %s, want %q up to %s", s.scan(&c.Range, t.Columns[:1]), got, ceiling, c.ids, c.ceiling)
			}
		}
		gapless := s.run(s.probe(&sqldb.Range{Relation: relation, Keys: byID, After: &sqldb.Key{ID: 1}}, sqldb.ProbeGapless))
		null := s.run(s.probe(&sqldb.Range{Relation: relation, Keys: sqldb.Keys{Stamps: t.Columns[1:2]}}, sqldb.ProbeNull))
		none := s.run(s.probe(&sqldb.Range{Relation: relation, Keys: byBoth}, sqldb.ProbeNull))
		if gapless != "3" || null != "1" || none != "" {
			s.Errorf("the ids are gapless up to %s, and the probes for NULL find %q and %q", gapless, null, none)
		}
	}
}
