//go:build integration

package pglog_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

const typeDefinitions = `
CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree; CREATE EXTENSION isn;
CREATE TYPE mood AS ENUM ('calm', 'very cross', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN price AS numeric(8, 3);
CREATE DOMAIN code AS varchar(5);`

// column is a type with the texts of values for it. A value that starts with # is generated.
type column struct {
	typ    string
	values []string
}

// columns lack the type name, whose values Debezium drops from the stream.
func columns() []column {
	of := func(typ, values string) column { return column{typ, strings.Split(values, "|")} }
	return []column{
		of("bool", "t|f"), of("int2", "0|-32768|32767"), of("int4", "#int|-2147483648"), of("int8", "#int|9223372036854775807|-9223372036854775808"), of("oid", "4294967295|7"),
		of("float4", "#float|1e-45|3.4028235e38|0"), of("float8", "#float|5e-324|1.7976931348623157e308|-0"),
		of("numeric(12,4)", "#decimal|0|-99999999.9999"), of("numeric(30)", "#int|-123456789012345678901234567890"), of("numeric", "#decimal|100|1.500|0.00|-1e25|1e-20"),
		of("money", "#decimal|-1234567.89|0"), of("price", "1.5|-99999.999"), of("code", "ab|"),
		of("text", "#text|"), of("varchar(40)", "#text"), of("varchar", "#text"), of("char(5)", "ab|abcde"), of(`"char"`, "x"), of("citext", "#text"),
		of("bytea", `\x|\x00ff10|#text`), of("bit(1)", "0|1"), of("bit(11)", "10000000001|00000000000|00000000111"), of("varbit(20)", "1|0101|1111111100000000"), of("varbit", "101|"),
		of("date", "#date|1970-01-01|1969-12-31|9999-12-31|infinity|-infinity"), of("time", "#time|00:00|23:59:59.999999"), of("time(3)", "#time"), of("time(0)", "12:00:01"),
		of("timetz", "12:30:00+02|00:00:00.25+05:30|23:59:59.999999-08"),
		of("timestamp", "#stamp|1969-12-31 23:59:59.999999|infinity|-infinity"), of("timestamp(3)", "#stamp|1969-12-31 23:59:59.5|infinity|-infinity"), of("timestamp(0)", "#stamp"),
		of("timestamptz", "#stamp|2024-03-01 12:00:00+05:30|infinity|-infinity|0044-03-15 12:00:00+00 BC"), of("timestamptz(2)", "#stamp"), of("timestamptz(0)", "#stamp"),
		of("interval", "0|1 year 2 mons 3 days 04:05:06.75|-1 day +02:00:00|-00:00:01.5|100 hours|-14 mons"),
		of("json", `{"b": 1,  "a": [null]}|"é"`), of("jsonb", `{"b": 1,  "a": [null]}|2`), of("xml", "<a>b</a>"), of("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
		of("inet", "10.0.0.1|::1/64"), of("cidr", "10.0.0.0/8"), of("macaddr", "08:00:2b:01:02:03"), of("macaddr8", "08:00:2b:01:02:03:04:05"),
		of("int4range", "[1,5)|empty"), of("int8range", "(,9]"), of("numrange", "[1.5,2]"), of("daterange", "[2020-01-01,2020-02-01)"),
		of("tsrange", "[2020-01-01 10:00,)"), of("tstzrange", "[2020-01-01 10:00+02,2021-01-01)"), of("tsvector", "a fat:2 cat"),
		of("mood", "calm|very cross"), of("ltree", "a.b.c"), of("isbn", "0-393-04002-X"), of("hstore", `|a=>1, "b c"=>NULL, zebra=>"q\"\\", Q=>"é"`),
		of("point", "(1.5,-2)"), of("box", "(0,0),(2,3)"), of("lseg", "[(0,0),(1,2)]"), of("path", "[(0,0),(1,1),(2,0)]|((0,0),(1,1),(2,0))"),
		of("polygon", "((0,0),(1,1),(2,0))"), of("circle", "<(1,2),3>"), of("line", "{1,-1,0}"),
		of("pair", `(1,"a b")`), of("pg_lsn", "16/B374D848"), of("tsquery", "a & b"), of("int4multirange", "{[1,3),[5,7)}"),
		of("bool[]", "{t,NULL,f}|{}"), of("int2[]", "{1,-2}"), of("int4[]", "{1,NULL}|[0:1]={5,6}"), of("int8[]", "{9223372036854775807}"), of("oid[]", "{1}"),
		of("float4[]", "{1.5}"), of("float8[]", "{1e100,NULL}"), of("numeric(6,2)[]", "{1.5,NULL}"), of("numeric[]", "{1.50,-7}"),
		of("text[]", `{a,"b,c","",NULL,"NULL","q\"\\"}`), of("varchar(9)[]", "{é}"), of("char(2)[]", "{a}"), of("citext[]", "{Ab}"), of("bytea[]", `{"\\x01ff"}`),
		of("date[]", "{2020-02-29}"), of("time[]", "{10:00:00}"), of("timetz[]", "{10:00:00+02}"), of("timestamp[]", `{"2020-01-01 10:00:00.123456"}`), of("timestamptz[]", `{"2020-01-01 10:00:00.5+02"}`),
		of("uuid[]", "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}"), of("jsonb[]", `{"{\"a\": 1}"}`), of("inet[]", "{10.0.0.1}"), of("int4range[]", `{"[1,3)"}`),
		of("mood[]", `{calm,"very cross"}`), of("ltree[]", "{a.b,c}"),
	}
}

func (c column) name() string {
	return "c_" + strings.NewReplacer("[]", "_array", "(", "_", ",", "_", ")", "", `"`, "_").Replace(c.typ)
}

// generator makes rows over every type.
type generator struct{ *rand.Rand }

func (g generator) value(c column, n int) string {
	text, moment := c.values[n%len(c.values)], time.UnixMicro(g.Int64N(8e15)-2e15).UTC()
	switch text {
	case "#int":
		text = fmt.Sprint(g.Int32() - g.Int32())
	case "#float":
		text = fmt.Sprint(g.NormFloat64() * 1e6)
	case "#decimal":
		text = fmt.Sprintf("%.4f", g.NormFloat64()*1e4)
	case "#text":
		letters := []rune("abc XYZ'\"\t\né€😀")
		for text = ""; g.IntN(12) > 0 && len(text) < 30; {
			text += string(letters[g.IntN(len(letters))])
		}
	case "#date":
		text = moment.Format(time.DateOnly)
	case "#time":
		text = moment.Format("15:04:05.999999")
	case "#stamp":
		text = moment.Format("2006-01-02 15:04:05.999999")
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// create returns the statement for a table with a column of every type.
func create(table, constraint string) string {
	definitions := []string{"id int PRIMARY KEY"}
	for _, c := range columns() {
		definitions = append(definitions, c.name()+" "+c.typ+" "+constraint)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s);", table, strings.Join(definitions, ", "))
}

// insert returns the statement for a row, in which one value in so many is null; 0 is none.
func (g generator) insert(table string, id, nullEvery int) string {
	values := []string{fmt.Sprint(id)}
	for _, c := range columns() {
		if nullEvery > 0 && g.IntN(nullEvery) == 0 {
			values = append(values, "NULL")
		} else {
			values = append(values, g.value(c, id))
		}
	}
	return fmt.Sprintf("INSERT INTO %s VALUES (%s);", table, strings.Join(values, ", "))
}

// large is an expression for a text that is too large to stay in its row.
const large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 150) n)"

const otherTables = `
CREATE TABLE defaults (id serial PRIMARY KEY, big bigserial, ident int GENERATED BY DEFAULT AS IDENTITY, a int DEFAULT -5, b bool NOT NULL DEFAULT true, c text DEFAULT 'it''s',
  d numeric(6,2) NOT NULL DEFAULT 1.5, e numeric DEFAULT 2, f timestamp DEFAULT '2020-01-01 10:00', g timestamptz NOT NULL DEFAULT now(), h date DEFAULT CURRENT_DATE,
  i uuid DEFAULT gen_random_uuid(), j jsonb NOT NULL DEFAULT '[]', k mood NOT NULL DEFAULT 'glad', l float8 DEFAULT 1.25, m time DEFAULT '10:30', n interval DEFAULT '1 day',
  o varchar(9) DEFAULT NULL, p int DEFAULT (1 + 2), q bit(1) DEFAULT B'1', r int[] DEFAULT '{}', s bytea DEFAULT 'x', t price DEFAULT 3, doubled int GENERATED ALWAYS AS (a * 2) STORED);
CREATE TABLE "Odd name" ("2nd key" text, "1st.key" int, secret varchar(20), note text, long_note varchar(100), hashed text, blob bytea, PRIMARY KEY ("1st.key", "2nd key"));
CREATE TABLE keyless (n int NOT NULL, note text); ALTER TABLE keyless REPLICA IDENTITY FULL;
CREATE TABLE indexed (n int NOT NULL, note text); CREATE UNIQUE INDEX indexed_n ON indexed (n); ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_n;
CREATE TABLE toasted (id int PRIMARY KEY, n int, a text, b bytea, c jsonb, d text[], e int[], f uuid[], g hstore);
CREATE TABLE marks (id int PRIMARY KEY, n int);`

// others returns statements for the tables that are not about types.
func others(n int) string {
	return fmt.Sprintf(`INSERT INTO defaults DEFAULT VALUES; INSERT INTO keyless VALUES (%[1]d, 'a'); INSERT INTO indexed VALUES (%[1]d, 'a');
		INSERT INTO "Odd name" VALUES ('k', %[1]d, 'secret é', NULL, 'a😀cdef', 'hash me 😀', '\x0102030405');
		INSERT INTO toasted SELECT %[1]d, 0, t, t::bytea, to_jsonb(t), ARRAY[t], ARRAY(SELECT hashint4(n) FROM generate_series(1, 900) n),
		  ARRAY(SELECT md5(n::text)::uuid FROM generate_series(1, 300) n), hstore('k', t) FROM %[2]s AS large (t);`, n, large)
}

// changes returns statements that change the rows of n in every way.
func changes(n int) []string {
	var statements []string
	for _, format := range []string{
		"UPDATE loose SET c_text = 'changed' WHERE id = %d", "UPDATE loose SET id = -id WHERE id = %d", "DELETE FROM loose WHERE id = -%d",
		"UPDATE strict SET c_int2 = 1 WHERE id = %d", "DELETE FROM strict WHERE id = %d",
		"UPDATE toasted SET n = 1 WHERE id = %d", "UPDATE keyless SET note = note WHERE n = %d", "DELETE FROM keyless WHERE n = %d",
		"UPDATE indexed SET n = -n WHERE n = %d", `UPDATE "Odd name" SET "2nd key" = 'l' WHERE "1st.key" = %d`, "DELETE FROM defaults WHERE id = (SELECT max(id) FROM defaults) AND %d > 0",
	} {
		statements = append(statements, fmt.Sprintf(format, n))
	}
	return statements
}
