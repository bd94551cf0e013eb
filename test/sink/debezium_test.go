//go:build integration

package sink

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sink/suite"
)

// Both sinks create the tables common, pairs and emptied. Only Millrace writes
// rare, which is made for it, since Java's sink refuses or changes some of its values.
const (
	shopTables = `
CREATE TABLE common (id int PRIMARY KEY, "Small" smallint, big bigint, single real, dbl float8, flag boolean, price numeric(12,3), free numeric,
	body text, raw bytea, day date, clock time, at timestamp, coarse timestamp(3), zoned timestamptz, doc jsonb, token uuid, markup xml,
	mood mood, numbers int[], words text[]);
CREATE TABLE pairs (x int, y text, n int NOT NULL DEFAULT 7, PRIMARY KEY (x, y));
CREATE TABLE emptied (id int PRIMARY KEY);`
	rareTable = `
CREATE EXTENSION hstore;
CREATE TYPE mood AS ENUM ('glad', 'sad');
CREATE TABLE rare (id int PRIMARY KEY, n int, body text NOT NULL, raw bytea, doc jsonb, pairs hstore, numbers int[], longs bigint[], words text[], tokens uuid[],
	span interval, bits bit(12), one bit(1), zoned_clock timetz, at timestamp, zoned timestamptz, day date, clock time, free numeric,
	days date[], stamps timestamp[], frees numeric[], address inet, period int4range, spot point);`
	shopChanges = `
INSERT INTO common VALUES
	(2, -32768, 9223372036854775807, 0.5, -1e300, true, -123456789.123, 12345, 'it''s ü😀', '\x00ff', '1969-12-31', '23:59:59.999999',
	 '2024-03-10 02:30:00.000001', '1969-12-31 23:59:59.999', '2024-07-01 03:00:00.123456+02', '{"a": [1, null]}',
	 '123e4567-e89b-12d3-a456-426614174000', '<a>b</a>', 'sad', '{1,2}', '{"a b","c\"d"}');
INSERT INTO common (id) VALUES (3), (4);
UPDATE common SET body = 'changed', big = 1 WHERE id = 1;
UPDATE common SET id = 5 WHERE id = 3;
DELETE FROM common WHERE id = 4;
INSERT INTO pairs (x, y) VALUES (1, 'a'), (1, 'b'), (2, 'a');
UPDATE pairs SET y = 'c', n = 8 WHERE y = 'b';
DELETE FROM pairs WHERE x = 2;
INSERT INTO emptied VALUES (1), (2);
TRUNCATE emptied;
INSERT INTO emptied VALUES (3);

INSERT INTO rare (id, body, span, bits, one, zoned_clock, at, zoned, day, clock, free, days, stamps, frees, address, period, spot, pairs) VALUES
	(1, '', '-25:01:01.5', B'000100000101', B'1', '10:15:30.5+00', 'infinity', '-infinity', '0001-01-01', '24:00', 1.000000000000000000001,
	 '{2024-02-29,NULL}', '{"2024-02-29 01:02:03.000004"}', '{1.5,-0.001}', '10.0.0.1', '[1,5)', '(1.5,-2)', 'a=>"b\"", c=>NULL');
INSERT INTO rare (id, body, day, at) VALUES (5, '', 'infinity', '-infinity'), (6, '', '-infinity', NULL);
INSERT INTO rare (id, body, raw, doc, pairs, numbers, longs, words, tokens)
	SELECT id, string_agg(h, ''), convert_to(string_agg(h, ''), 'UTF8'), jsonb_agg(h), hstore(array_agg(h), array_agg(h)),
		array_agg(hashtext(h)), array_agg(hashtextextended(h, 0)), array_agg(h), array_agg(h::uuid)
	FROM generate_series(2, 3) id, generate_series(1, 3000) i, md5(i::text) h GROUP BY id;
UPDATE rare SET n = 1 WHERE id = 2;
UPDATE rare SET id = 4 WHERE id = 3;`
)

// Debezium's own source feeds its own sink and ours.
func TestDebeziumSinkMakesTheTablesThatJavaMakes(t *testing.T) {
	t.Parallel()
	server, kafka := rig.StartPostgres(t, rig.Props{"wal_level": "logical"}), servers.Kafka(t)
	shop, theirs, ours := server.NewDatabase(t), server.NewDatabase(t), server.NewDatabase(t)
	shop.Exec(t, rareTable+shopTables+"INSERT INTO common (id, body, price) VALUES (1, 'from the snapshot', 1)")
	ours.Exec(t, rareTable)
	for _, table := range []string{"common", "pairs", "emptied", "rare"} {
		kafka.CreateTopic(t, "shop.public."+table, 1)
	}
	sink := func(name string, db *rig.Database, topics string) rig.Props {
		return rig.Props{
			"name": name, "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": topics,
			"connection.url": db.JDBCURL(), "connection.username": rig.PostgresUser, "connection.password": rig.PostgresPassword,
			"insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true", "truncate.enabled": "true",
			"schema.evolution": "basic", "collection.name.format": "${source.table}",
		}
	}
	const both = "shop.public.common,shop.public.pairs,shop.public.emptied"
	// With the default converter of headers, Java's sink fails on that of a changed key.
	plainHeaders := rig.Props{"header.converter": "org.apache.kafka.connect.storage.StringConverter"}
	java := rig.StartJavaWorker(t, rig.WorkerConfig{
		Worker: kafka.WorkerProps(t).With(rig.Props{"plugin.path": rig.Jars(t, "debezium-postgres") + "," + rig.Jars(t, "debezium-jdbc")}),
		Connectors: []rig.Props{sink("theirs", theirs, both).With(plainHeaders), {
			"name": "shop", "connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput", "topic.prefix": "shop",
			"database.hostname": "127.0.0.1", "database.port": strconv.Itoa(server.Port), "database.dbname": shop.Name, "slot.name": "sink_parity",
			"database.user": rig.PostgresUser, "database.password": rig.PostgresPassword, "skipped.operations": "none",
		}},
	})
	millrace := rig.StartMillraceWorker(t, rig.WorkerConfig{Worker: kafka.WorkerProps(t), Connectors: []rig.Props{sink("ours", ours, both+",shop.public.rare")}})
	java.Eventually(t, "the snapshot", func() error { return kafka.HasRecords("shop.public.common", 1) })
	shop.Exec(t, shopChanges)

	view := func(db *rig.Database) suite.Fixture {
		return suite.Fixture{T: t, Database: suite.Database{SQL: connect(t, db)}}
	}
	source, javas, own := view(shop), view(theirs), view(ours)
	equal := func(f suite.Fixture, table string) func() error {
		query := "SELECT coalesce(string_agg(r::text, E'\\n' ORDER BY r::text), '') FROM " + table + " r"
		want := source.Query(query)
		return func() error {
			if strings.Contains(java.Log(), "Task is being killed") || strings.Contains(millrace.Log(), "failed: ") {
				t.Fatal("a task has failed")
			}
			var got string
			if err := f.SQL.QueryRow(query).Scan(&got); err != nil || got == want {
				return err
			}
			return fmt.Errorf("\n got %.1500s\nwant %.1500s", got, want)
		}
	}
	for _, table := range []string{"common", "pairs", "emptied", "rare"} {
		millrace.Eventually(t, "our "+table+" to equal the source's", equal(own, table))
		if table != "rare" {
			java.Eventually(t, "Java's "+table+" to equal the source's", equal(javas, table))
		}
	}

	const columns = `SELECT table_name, column_name, udt_name, is_nullable FROM information_schema.columns
		WHERE table_name IN ('common', 'pairs', 'emptied') ORDER BY table_name, ordinal_position`
	// Java rounds a number without a scale to a float. A column with a default allows NULL here, as under Confluent's names.
	differences := strings.NewReplacer("common,free,float8", "common,free,numeric", "pairs,n,int4,NO", "pairs,n,int4,YES")
	own.Expect(columns, differences.Replace(javas.Query(columns)))
}
