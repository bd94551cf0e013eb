package suite

import (
	"fmt"
	"testing"

	"github.com/millrace-cdc/millrace/data"
)

func model(f Fixture) {
	read := func() State {
		state := State{}
		for _, topic := range []string{"left", "right"} {
			rows, err := f.SQL.Query("SELECT " + f.text("id") + ", coalesce(a, -1), coalesce(b, -1) FROM m_" + topic)
			must(f, err)
			for rows.Next() {
				var id string
				var row [2]int64
				must(f, rows.Scan(&id, &row[0], &row[1]))
				state[topic+"/"+id] = row
			}
			must(f, rows.Err())
		}
		return state
	}
	// Each pair of tables takes another way through the batch.
	const columns = " PRIMARY KEY, a bigint, b bigint"
	unique := " UNIQUE"
	if f.OneNull {
		unique = ", UNIQUE (b, id)"
	}
	for variant, tables := range [][2]string{
		{"id bigint" + columns, "id numeric(9)" + columns},
		{"id bigint" + columns, "id bigint" + columns + ", parent bigint, FOREIGN KEY (parent) REFERENCES m_right (id)"},
		{"id " + f.IgnoresCase + columns, "id varchar(9)" + columns + unique},
	} {
		for seed := range uint64(6) {
			f.Exec("CREATE TABLE m_left ("+tables[0]+")", "CREATE TABLE m_right ("+tables[1]+")")
			sink := f.Sink(Replica(), Props{"table.name.format": "m_${topic}", "batch.size": []string{"3000", "7"}[seed%2]})
			f.Run(fmt.Sprint(variant, "/", seed), func(t *testing.T) { Model(t, 6*uint64(variant)+seed, sink, read) })
			f.Exec("DROP TABLE m_left", "DROP TABLE m_right")
		}
	}
}

func modes(f Fixture) {
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, a varchar(9), b varchar(9) DEFAULT 'unset')")
	both, onlyA := Struct("a", data.TypeString, "b", data.TypeString), Struct("a", data.TypeString)
	row := func(id int, schema *data.Schema, values ...any) data.Record {
		return Keyed(id, Record("t", schema, values...))
	}

	f.Write(f.Task(Replica(), Props{"insert.mode": "insert"}), row(1, both, "x", "x"), row(2, both, "a", "b"), Tombstone("t", 1), row(1, both, "a", "b"))
	f.Expect("SELECT * FROM t ORDER BY id", "1,a,b 2,a,b")

	f.Write(f.Task(Replica()), row(1, onlyA, "A"), row(2, both, "x", "x"), Tombstone("t", 2), row(2, onlyA, "A"), row(3, Struct()))
	f.Expect("SELECT * FROM t ORDER BY id", "1,A,b 2,A,unset 3,NULL,unset")

	f.Write(f.Task(Replica(), Props{"insert.mode": "update"}),
		row(1, onlyA, "x"), row(9, onlyA, "x"), row(1, onlyA, "last"), row(2, both, nil, "B"), Tombstone("t", 3), row(3, onlyA, "x"))
	f.Expect("SELECT * FROM t ORDER BY id", "1,last,b 2,NULL,B")

	f.Write(f.Task(Replica(), Props{"fields.whitelist": "b"}), row(1, both, "x", "only"))
	f.Expect("SELECT * FROM t WHERE id = 1", "1,last,only")
}

func keys(f Fixture) {
	value := Struct("v", data.TypeString, "region", data.TypeString)
	at := func(offset int64, text string) data.Record {
		r := Record("kafka", value, text, "eu")
		r.Origin = &data.Origin{Topic: "read", Partition: 3, Offset: offset}
		return r
	}
	f.Write(f.Task(Automatic(), Props{"insert.mode": "upsert", "pk.mode": "kafka"}), at(1, "a"), at(2, "b"), at(1, "a"))
	f.Expect("SELECT * FROM kafka ORDER BY __connect_offset", "read,3,1,a,eu read,3,2,b,eu")

	keyed := func(region string, id int, r data.Record) data.Record {
		key := Record("", Struct("region", data.TypeString, "id", data.TypeInt64), region, id)
		r.KeySchema, r.Key = key.ValueSchema, key.Value
		return r
	}
	f.Write(f.Task(Automatic(), Replica(), Props{"pk.fields": ""}),
		keyed("us", 1, data.Record{Topic: "pair"}), // there is no table yet
		keyed("us", 1, Record("pair", value, "a", "hidden")), keyed("eu", 1, Record("pair", value, "b", "hidden")),
		keyed("eu", 2, Record("pair", value, "c", "hidden")), keyed("us", 1, data.Record{Topic: "pair"}))
	f.Expect("SELECT * FROM pair ORDER BY id", "b,eu,1 c,eu,2")

	text := data.Record{Topic: "texts", ValueSchema: data.SchemaOf(data.TypeString), Value: data.String("hello")}
	f.Write(f.Task(Automatic(), Replica()), Keyed(1, text))
	f.Expect("SELECT id, record_value FROM texts", "1,hello")
}

func foreignKeys(f Fixture) {
	f.Exec("CREATE TABLE parent (id bigint PRIMARY KEY)",
		"CREATE TABLE child (id bigint PRIMARY KEY, parent bigint NOT NULL, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE)")
	parent := func(id int) data.Record { return Keyed(id, Record("parent", Struct())) }
	child := func(id, of int) data.Record { return Keyed(id, Record("child", Struct("parent", data.TypeInt64), of)) }
	task := f.Task(Replica())
	f.Write(task, parent(1), child(10, 1), parent(2), child(20, 2), child(11, 1))
	// Moving 10 ahead of the delete saves it from the cascade, and 11 is not saved by its parent's return.
	f.Write(task, Tombstone("parent", 9), child(10, 2), Tombstone("parent", 1), parent(1), child(12, 1))
	f.Expect("SELECT * FROM child ORDER BY id", "10,2 12,1 20,2")
	f.Write(task, child(30, 1), Tombstone("parent", 2), parent(2), child(21, 2))
	f.Expect("SELECT * FROM child ORDER BY id", "12,1 21,2 30,1")
	f.Waits(1, "foreign key", task, parent(3), child(40, 4), parent(4))
	f.Expect("SELECT * FROM parent ORDER BY id", "1 2")

	f.Exec("CREATE TABLE kept (id bigint PRIMARY KEY, parent bigint, FOREIGN KEY (parent) REFERENCES parent (id))", "INSERT INTO kept VALUES (1, 2)")
	f.Waits(0, "foreign key", task, Tombstone("parent", 2))
}

func equalKeys(f Fixture) {
	f.Exec("CREATE TABLE t (id " + f.IgnoresCase + " PRIMARY KEY, n bigint)")
	write := func(id string, n int) data.Record {
		r := Record("t", Struct("n", data.TypeInt64), n)
		if r.KeySchema, r.Key = data.SchemaOf(data.TypeString), data.String(id); n == 0 {
			r.Value = data.Value{}
		}
		return r
	}
	task := f.Task(Replica())
	f.Write(task, write("a", 1), write("A", 2), write("a", 3), write("b", 1), write("B", 4))
	f.Write(task, write("c", 1), write("x", 0), write("D", 0), write("d", 5), write("C", 0))
	f.Expect("SELECT lower(id), n FROM t ORDER BY n", "a,3 b,4 d,5")
	f.Write(f.Task(Replica(), Props{"insert.mode": "update"}), write("a", 6), write("A", 7), write("B", 6), write("b", 8))
	f.Expect("SELECT lower(id), n FROM t ORDER BY n", "d,5 a,7 b,8")
}

func uniqueValues(f Fixture) {
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, seat varchar(9) UNIQUE)", "INSERT INTO t VALUES (1, 'x'), (2, 'y')")
	row := Struct("id", data.TypeInt64, "seat", data.TypeString)
	f.Write(f.Task(Upserts()), Record("t", row, 1, "spare"), Record("t", row, 2, "x"), Record("t", row, 1, "y"))
	f.Expect("SELECT * FROM t ORDER BY id", "1,y 2,x")
}
