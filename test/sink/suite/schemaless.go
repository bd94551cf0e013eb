package suite

import (
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

func schemaless(f Fixture) {
	typed := Struct("id", data.TypeInt64, "name", data.TypeString, "price", Optional(data.DecimalSpec(2)), "raw_bytes", data.TypeBytes,
		"day", Optional(data.DateSpec()), "clock", Optional(data.TimeSpec()), "at", Optional(data.TimestampSpec()))
	f.Write(f.Task(Automatic(), Upserts()), Record("t", typed, 0, nil, nil, nil, nil, nil, nil))
	task := f.Task(Upserts())
	instants := data.Map([]data.Value{data.String("id"), data.Int32(3), data.String("day"), data.Instant(data.MillisPerDay), data.String("at"), data.Instant(1500)})
	f.Write(task,
		JSON("t", ` { "id" : 1 , "name":"a\u00e9\n", "price":12.25, "raw_bytes":"aGk=", "day":19783, "clock":1001, "at":1700000000123 } `),
		JSON("t", `{"NAME":7,"ID":"2","price":"0.25","price":1.75,"raw_bytes":null}`),
		data.Record{Topic: "t", Value: instants})
	f.Expect("SELECT id, name, raw_bytes FROM t WHERE price IN (12.25, 1.75) ORDER BY id", "1,aé\n,hi 2,7,NULL")
	f.Expect(fmt.Sprintf("SELECT %s, %s, %s FROM t WHERE id IN (1, 3) ORDER BY id", f.Millis("day"), f.Millis("clock"), f.Millis("at")),
		"1709251200000,1001,1700000000123 86400000,NULL,1500")

	for member, words := range map[string]string{
		`"at":1700000000123456`: "milliseconds", `"at":1700000000`: "milliseconds", `"at":1.5`: "fraction", `"day":1700000000123`: "days", `"clock":86400001`: "midnight",
		`"raw_bytes":"` + Secret + `!"`: "base64", `"id":1.5`: "rounded", `"id":99999999999999999999`: "range", `"extra":null`: "auto.evolve",
	} {
		f.Refuses(1, words, task, JSON("t", `{"id":8}`), JSON("t", `{"id":9,`+member+`}`))
	}

	keyed := func(key, value string) data.Record {
		r := JSON("t", value)
		r.Key = parse(key)
		return r
	}
	f.Write(f.Task(Replica()), keyed(`0`, `null`), keyed(`{"id":1}`, `null`), keyed(`"2"`, `{"name":"b"}`), keyed(`{"ID":3,"other":1}`, `{"name":"c"}`))
	f.Expect("SELECT id, name FROM t ORDER BY id", "2,b 3,c")
}

func inferredColumns(f Fixture) {
	task := f.Task(Automatic(), Upserts())
	f.Write(task,
		JSON("t", `{"id":1,"price":10,"late":null,"mixed":1,"later":null}`),
		JSON("t", `{"id":2,"price":10.25,"late":5,"mixed":"x","later":null,"added":"a"}`))
	f.Write(task, JSON("t", `{"id":1,"later":7}`), JSON("t", `{"id":2,"late":null}`))
	f.Expect("SELECT id, late, mixed, added FROM t WHERE price IN (10, 10.25) AND coalesce(later, 2) = 12 - 5 * id ORDER BY id", "1,NULL,1,NULL 2,NULL,x,a")
	// Columns that were made from integers and a short string take any later number or text.
	long := strings.Repeat("x", 4000)
	f.Write(task, JSON("t", `{"id":3,"late":1.5,"later":-9223372036854775808,"added":"`+long+`"}`))
	f.Expect("SELECT added FROM t WHERE late = 1.5 AND later = -9223372036854775808", long)
	f.Write(f.Task(Automatic(), Props{"timestamp.fields.list": "at"}), JSON("ticks", `{"at":1700000000123000}`))
	f.Expect("SELECT count(*) FROM ticks WHERE "+f.text("at")+" LIKE '%2023%'", "1")
	for _, column := range []string{"late", "later", "price"} { // they are numbers
		f.Refuses(0, column, task, JSON("t", `{"id":1,"`+column+`":1e999999}`))
	}
	f.Refuses(0, "only nulls", f.Task(Automatic()), JSON("empty", `{"a":null}`))
}

func nestedValues(f Fixture) {
	inner := Optional(Struct("price", Optional(data.DecimalSpec(2))).Spec())
	pairs := Optional(data.Spec{Type: data.TypeMap, Key: data.SchemaOf(data.TypeString), Elem: data.SchemaOf(data.TypeInt32)})
	row := Struct("id", data.TypeInt64, "one", inner, "many", Optional(data.Spec{Type: data.TypeArray, Elem: inner}), "pairs", pairs)
	item := data.Struct([]data.Value{Decimal("1.25")})
	task := f.Task(Automatic(), Upserts())
	f.Write(task, Record("t", row, 1, item, data.Array([]data.Value{item, {}}), data.Map([]data.Value{data.String("k"), data.Int32(1)})),
		JSON("t", `{"id":2,"one":{"a":[1,{"b":"'"}]},"many":[],"pairs":null}`))
	f.Write(task, JSON("loose", `{"id":1,"v":[1,2]}`), JSON("loose", `{"id":2,"v":{"a":1}}`))
	for query, want := range map[string]string{
		"SELECT one, many, pairs FROM t ORDER BY id": `{"price":1.25},[{"price":1.25},null],{"k":1}{"a":[1,{"b":"'"}]},[],NULL`,
		"SELECT v FROM loose ORDER BY id":            `[1,2]{"a":1}`,
	} {
		if got := strings.ReplaceAll(f.Query(query), " ", ""); got != want { // a database may write JSON anew
			f.Fatalf("%s\n got %s\nwant %s", query, got, want)
		}
	}
}
