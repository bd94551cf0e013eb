package suite

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

func badValues(f Fixture) {
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, n bigint, x double precision, s varchar(20) UNIQUE, must bigint DEFAULT 0 NOT NULL, CONSTRAINT short CHECK (length(s) < 9))",
		"CREATE TABLE other (id bigint PRIMARY KEY)", "INSERT INTO t (id, s) VALUES (-1, '"+Secret+"')")
	bad := func(column string, t data.Type, value any) data.Record {
		return Record("t", Struct("id", data.TypeInt64, column, t), 5000, value)
	}
	good := []data.Record{Record("other", Struct("id", data.TypeInt64), 1)}
	for id := range 200 {
		good = append(good, Record("t", Struct("id", data.TypeInt64, "s", data.TypeString), id, fmt.Sprint(id)))
	}
	for _, task := range []plugin.SinkTask{f.Task(), f.Task(Upserts())} {
		for _, c := range []struct {
			words  string
			record data.Record
		}{
			{`"n"`, bad("n", data.TypeString, Secret)},
			{"rounded", bad("n", data.TypeFloat64, data.Float64(1.5))},
			{"range", bad("n", data.TypeFloat64, data.Float64(1e19))},
			{"range", bad("n", data.TypeFloat64, data.Float64(math.NaN()))},
			{"rounded", bad("x", data.TypeInt64, 1<<53+1)},
			{"bytes", bad("s", data.TypeBytes, data.Bytes([]byte(Secret)))},
			{"short", bad("s", data.TypeString, Secret+Secret)},
			{"table ", bad("s", data.TypeString, Secret)},
			{"must", bad("must", data.TypeInt64, nil)},
		} {
			f.Refuses(150, c.words, task, slices.Insert(slices.Clone(good), 150, c.record)...)
			f.Expect("SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM other)", "1,0")
		}
		f.Write(task, good...)
		f.Expect("SELECT count(*) FROM t", "201")
		f.Exec("DELETE FROM t WHERE id >= 0", "DELETE FROM other")
	}
}

func wrongShapes(f Fixture) {
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, v varchar(9))")
	row := Struct("id", data.TypeInt64, "v", data.TypeString)
	good := Keyed(1, Record("t", row, 1, "a"))
	changed := func(change func(r *data.Record)) data.Record {
		r := good
		change(&r)
		return r
	}
	byKey := Props{"pk.mode": "record_key", "pk.fields": "id"}
	for _, c := range []struct {
		fix    string
		config Props
		record data.Record
	}{
		{"delete.enabled=true", nil, Tombstone("t", 1)},
		{"without a schema", nil, changed(func(r *data.Record) { r.ValueSchema = nil })},
		{"HoistField", nil, JSON("t", `[1]`)},
		{"4096 members", nil, JSON("t", "{"+strings.Repeat(`"v":1,`, 5000)+`"id":2}`)},
		{"ValueToKey", byKey, changed(func(r *data.Record) { r.Key = data.Value{} })},
		{"HoistField", nil, changed(func(r *data.Record) { r.ValueSchema, r.Value = r.KeySchema, r.Key })},
		{"flatten", Upserts(), Record("t", Struct("id", row), good.Value)},
		{"auto.evolve=true", nil, Record("t", Struct("extra", data.TypeString), Secret)},
		{"pk.fields", Upserts(), Record("t", Struct("v", data.TypeString), Secret)},
		{"pk.fields", Upserts(), Record("t", row, nil, Secret)},
		{"its schema", nil, Record("t", row, 1)},
	} {
		f.Refuses(1, c.fix, f.Task(c.config), good, c.record)
	}
	f.Refuses(0, "pk.fields", f.Task(Props{"pk.mode": "record_key"}), good)
	f.Expect("SELECT count(*) FROM t", "0")

	// No record is to blame for these.
	f.Fails(plugin.ClassFatal, "auto.create=true", f.Task(), Record("absent", row, 1, "a"))
	f.Fails(plugin.ClassFatal, "unique index", f.Task(Upserts(), Props{"pk.fields": "v"}), good)
	f.Fails(plugin.ClassFatal, "pk.fields", f.Task(Automatic(), Replica(), Props{"pk.fields": "absent"}), good)
}

func outage(f Fixture) {
	row := Struct("id", data.TypeInt64)
	task, newcomer := f.Task(Automatic()), f.Task(Automatic())
	f.Write(task, Record("t", row, 1))
	resume := f.Interrupt()
	f.Fails(plugin.ClassOutage, "", task, Record("t", row, 2), Record("t", row, 3))
	f.Fails(plugin.ClassOutage, "", newcomer, Record("new", row, 2))
	resume()
	f.Write(f.Task(), Record("t", row, 2), Record("t", row, 3))
	f.Expect("SELECT * FROM t ORDER BY id", "1 2 3")
}

func check(f Fixture) {
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, v bigint)", "CREATE VIEW seen AS SELECT * FROM t")
	f.Faults("", Props{"topics": "t"}, Replica())
	f.Faults(`table.name.format: table "absent" does not exist`, Props{"topics": "t,absent"})
	f.Faults(`"absent" does not exist`, Props{"table.name.format": "absent"})
	f.Faults("", Props{"topics": "absent"}, Automatic())
	f.Faults("pk.fields: table", Props{"topics": "t"}, Replica(), Props{"pk.fields": "absent"})
	f.Faults("unique index", Props{"topics": "t"}, Replica(), Props{"pk.fields": "v"})
	f.Faults("table.types", Props{"topics": "seen"})
	f.Faults("", Props{"topics": "seen", "table.types": "VIEW"})
	f.Faults("", Props{"topics": "renamed", "transforms": "route"})
}
