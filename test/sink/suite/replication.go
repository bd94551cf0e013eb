package suite

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/unavailable"
	"github.com/millrace-cdc/millrace/plugin"
)

// byValue is the config of a replica whose records have no keys.
func byValue() Props {
	return Props{"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id", "delete.enabled": "true"}
}

// replacing returns a schemaless record whose row, which may be null, replaces another.
func replacing(topic, before, after string) data.Record {
	r := JSON(topic, after)
	r.Before = parse(before)
	return r
}

func partialRows(f Fixture) {
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, must varchar(9) NOT NULL, n bigint)",
		"CREATE TABLE ranges (id bigint PRIMARY KEY, low bigint DEFAULT 0 NOT NULL, high bigint DEFAULT 0 NOT NULL, CHECK (low <= high))")
	whole, onlyN := Struct("id", data.TypeInt64, "must", data.TypeString, "n", data.TypeInt64), Struct("id", data.TypeInt64, "n", data.TypeInt64)
	task := f.Task(Upserts())
	f.Write(task, Record("t", whole, 1, "a", 1), Record("t", whole, 2, "b", 2), Record("t", onlyN, 2, 20))
	f.Write(task, Record("t", onlyN, 1, 10), Record("t", onlyN, 2, 20), Record("t", whole, 3, "c", 3))
	f.Refuses(0, "too few fields for a new one", task, Record("t", onlyN, 9, 90))
	f.Refuses(1, "no row", task, Record("t", onlyN, 1, 11), Record("t", onlyN, 9, 90), Record("t", onlyN, 2, 21))
	f.Write(task, Record("t", onlyN, 3, nil))
	f.Expect("SELECT * FROM t ORDER BY id", "1,a,10 2,b,20 3,c,NULL")

	// As a new row, the second would fail the check. The third is one.
	f.Write(task, JSON("ranges", `{"id":1,"low":1,"high":9}`))
	f.Write(task, JSON("ranges", `{"id":1,"low":5}`))
	f.Write(task, JSON("ranges", `{"id":2,"low":-5}`))
	f.Refuses(0, "table ", task, JSON("ranges", `{"id":1,"low":10}`))
	f.Expect("SELECT * FROM ranges ORDER BY id", "1,5,9 2,-5,0")
}

func placeholders(f Fixture) {
	text, bytes := data.String(unavailable.Default), data.Bytes([]byte(unavailable.Default))
	list := Optional(data.Spec{Type: data.TypeArray, Elem: data.SchemaOf(data.TypeString)})
	row := Struct("id", data.TypeInt64, "n", data.TypeInt64, "body", data.SchemaOf(data.TypeString), "raw_bytes", data.TypeBytes, "tags", list)
	whole := func(id int) data.Record {
		return Record("t", row, id, 0, "kept", data.Bytes([]byte("kept")), data.Array([]data.Value{data.String("kept")}))
	}
	unchanged := func(id, n int) data.Record {
		return Record("t", row, id, n, text, bytes, data.Array([]data.Value{text}))
	}
	task := f.Task(Automatic(), Upserts())
	f.Write(task, whole(1), whole(2), whole(3), unchanged(2, 2))
	f.Write(task, unchanged(1, 1), JSON("t", `{"id":3,"n":3,"body":"`+unavailable.Default+`","raw_bytes":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="}`))
	f.Write(task, Record("t", Struct("id", data.TypeInt64, "body", data.TypeString), 1, text)) // nothing is left to set
	f.Expect("SELECT id, n, body, raw_bytes FROM t WHERE "+f.text("tags")+" LIKE '%kept%' ORDER BY id", "1,1,kept,kept 2,2,kept,kept 3,3,kept,kept")

	f.Write(f.Task(Upserts(), Props{"millrace.unavailable.value.placeholder": "?"}), JSON("t", `{"id":1,"body":"?"}`), JSON("t", `{"id":2,"body":"`+unavailable.Default+`"}`))
	f.Expect("SELECT body FROM t WHERE id < 3 ORDER BY id", "kept "+unavailable.Default)
	f.Refuses(0, "placeholder", task, JSON("t", `{"id":"`+unavailable.Default+`","n":1}`))
}

func keyChanges(f Fixture) {
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, body varchar(9) NOT NULL, n bigint)", "INSERT INTO t VALUES (1, 'a', 1)", "INSERT INTO t VALUES (2, 'b', 2)",
		"CREATE TABLE names (id "+f.IgnoresCase+" PRIMARY KEY, body varchar(9))", "INSERT INTO names VALUES ('a', 'kept')",
		"CREATE TABLE pairs (x bigint, y bigint, body varchar(9), PRIMARY KEY (x, y))", "INSERT INTO pairs VALUES (1, 1, 'kept')")
	task := f.Task(byValue())
	for range 2 { // as after a crash
		f.Write(task, replacing("t", `{"ID":1}`, `{"ID":3,"N":30}`), replacing("t", `{"id":"2"}`, `{"id":2,"n":20}`), replacing("t", `{"id":null}`, `{"id":2,"n":21}`))
		f.Expect("SELECT * FROM t ORDER BY id", "2,b,21 3,a,30")
	}
	f.Write(task, JSON("t", `{"id":1,"body":"a"}`), replacing("t", `{"id":1}`, `{"id":3,"n":31}`), replacing("t", `{"id":2}`, `{"id":4,"body":"c","n":4}`))
	f.Expect("SELECT * FROM t ORDER BY id", "3,a,31 4,c,4")

	f.Write(f.Task(Replica()), Keyed(5, replacing("t", `{"id":3}`, `{"n":50}`)))
	f.Write(task, replacing("t", `{"id":4,"body":"c"}`, `null`))
	f.Expect("SELECT * FROM t", "5,a,50")
	f.Refuses(0, "record_key", task, JSON("t", `null`))

	f.Write(task, replacing("names", `{"id":"a"}`, `{"id":"A"}`))
	f.Expect("SELECT * FROM names", "A,kept")
	f.Write(f.Task(byValue(), Props{"pk.fields": "y,x"}), replacing("pairs", `{"y":1}`, `{"x":1,"y":2}`))
	f.Expect("SELECT * FROM pairs", "1,2,kept")
}

// replicationModel mixes inserts, partial updates, changes of key and deletes on few keys. Now and then
// a new task is sent again what the last had written, which only the kept offsets make harmless.
func replicationModel(f Fixture) {
	for seed, extra := range []string{"", ", parent bigint, FOREIGN KEY (parent) REFERENCES t1 (id)", ""} {
		table := fmt.Sprint("t", seed)
		f.Exec("CREATE TABLE " + table + " (id bigint PRIMARY KEY, a bigint NOT NULL, b bigint, c bigint" + extra + ")")
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		records, want := replicated(random, table, []int{6, 30, 200}[seed])
		var task plugin.SinkTask
		for next := 0; next < len(records); {
			if task == nil || random.IntN(5) == 0 {
				task, next = f.resumed(byValue(), start(table, "x", task == nil)), max(0, next-random.IntN(100))
			}
			end := min(next+1+random.IntN(1<<random.IntN(9)), len(records))
			f.Write(task, records[next:end]...)
			next = end
		}
		f.Expect("SELECT id, a, b, c FROM "+table+" ORDER BY id", want)
	}
}

func replicated(random *rand.Rand, topic string, keys int) (records []data.Record, want string) {
	rows := map[int][3]int{}
	for n := range 1200 {
		id, other := random.IntN(keys), random.IntN(keys)
		row, exists := rows[id]
		r := replacing(topic, fmt.Sprintf(`{"id":%d}`, id), "null")
		if delete(rows, id); !exists || random.IntN(5) > 0 {
			if _, taken := rows[other]; exists && !taken && random.IntN(3) == 0 {
				id = other
			}
			text := fmt.Sprintf(`{"id":%d`, id)
			for column := range row {
				if exists && random.IntN(2) == 0 {
					r.Partial = true
					continue
				}
				row[column], text = 3*n+column, fmt.Sprintf(`%s,"%c":%d`, text, 'a'+column, 3*n+column)
			}
			if r.Value, rows[id] = parse(text+"}"), row; !exists {
				r.Before = data.Value{}
			}
		}
		records = append(records, at(n, r))
	}
	var lines []string
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		lines = append(lines, fmt.Sprintf("%d,%d,%d,%d", id, rows[id][0], rows[id][1], rows[id][2]))
	}
	return records, strings.Join(lines, " ")
}

// at places a record in partition 0 of its topic.
func at(offset int, r data.Record) data.Record {
	r.Origin = &data.Origin{Topic: r.Topic, Offset: int64(offset)}
	return r
}

func start(topic, id string, reset bool) plugin.Start {
	return plugin.Start{TopicPartition: plugin.TopicPartition{Topic: topic}, Group: "connect-test", TopicID: topic + id, Reset: reset}
}

func (f Fixture) resumed(config Props, s plugin.Start) plugin.SinkTask {
	f.Helper()
	task := f.Task(config)
	must(f, task.(plugin.OffsetKeeper).Resume(f.Context(), []plugin.Start{s}))
	return task
}

func keptOffsets(f Fixture) {
	f.Exec("CREATE TABLE t (n bigint)")
	config := Props{"millrace.offsets.mode": "always", "millrace.offsets.table": "kept"}
	row := func(offset, n int) data.Record { return at(offset, Record("t", Struct("n", data.TypeInt64), n)) }
	expect := func(want string) {
		f.Helper()
		f.Expect("SELECT n FROM t ORDER BY n", want)
		f.Exec("DELETE FROM t")
	}
	f.Faults("", config)
	f.Faults("not a table of offsets", config, Props{"millrace.offsets.table": "t"})

	// A transform has made two records of offset 1, and the task dies between them.
	first := f.resumed(config, start("t", "x", true))
	f.Write(first, row(0, 1), row(1, 2))
	f.Refuses(1, `"n"`, first, row(1, 3), at(2, JSON("t", `{"n":"`+Secret+`"}`)))
	second := f.resumed(config, start("t", "x", false))
	f.Write(second, row(0, 1))
	f.Write(second, row(1, 2), row(1, 3), row(3, 4))
	f.Fails(plugin.ClassOutage, "another task", first, row(1, 3))
	expect("1 2 3 4")

	other := start("t", "x", false)
	other.Group = "connect-other"
	f.Write(f.resumed(config, other), row(0, 1))
	f.Write(f.resumed(config, start("t", "made again", false)), row(0, 2))
	f.Write(f.resumed(config, start("t", "x", false)), row(0, 9))
	expect("1 2")

	f.resumed(config, start("t", "x", true)) // and it dies before its first write
	f.Write(f.resumed(config, start("t", "x", false)), row(0, 1), row(1, 2))
	refilled := row(1, 3) // the log was cut back
	refilled.Origin.LeaderEpoch = 1
	f.Write(f.resumed(config, start("t", "x", false)), row(0, 1), refilled)
	expect("1 2 3")
}

func offsetsWhereNeeded(f Fixture) {
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, body varchar(9))", "CREATE TABLE taken (n bigint)")
	whole, moved := at(0, JSON("t", `{"id":1,"body":"a"}`)), at(1, replacing("t", `{"id":1}`, `{"id":2}`))
	task := f.resumed(byValue(), start("t", "x", true))
	f.Write(task, whole)
	if _, err := f.SQL.Exec("SELECT * FROM millrace_offsets"); err == nil {
		f.Fatal("the table was made for whole rows")
	}
	f.Write(task, moved)
	f.Write(f.resumed(byValue(), start("t", "x", false)), whole)
	f.Expect("SELECT * FROM t", "2,a")
	f.Write(f.resumed(byValue(), start("t", "x", true)), whole)
	f.Expect("SELECT * FROM t ORDER BY id", "1,a 2,a")

	unusable := byValue()
	unusable["millrace.offsets.table"] = "taken"
	f.Write(f.resumed(unusable, start("t", "x", false)), moved)
	f.Expect("SELECT * FROM t", "2,a")
}
