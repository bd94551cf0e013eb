//go:build integration

package commands_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

func TestPostgresLog(t *testing.T) {
	d := newDesk(t)
	db := rig.StartPostgres(t, rig.Props{"wal_level": "logical"}).NewDatabase(t)
	const password = "pässwörd-密码"
	db.Exec(t, `CREATE TABLE orders (id serial PRIMARY KEY, card text); INSERT INTO orders (card) SELECT '4000-' || n FROM generate_series(1, 20000) n; ANALYZE;
		CREATE ROLE "jürgen" LOGIN PASSWORD '`+password+`'`)
	config := db.CaptureProps().With(rig.Props{
		"name": "orders", "connector.class": "PostgresConnector", "topic.prefix": "shop", "snapshot.mode": "no_data", "column.mask.with.4.chars": "public.orders.card",
	})
	delete(config, "database.user")
	delete(config, "database.password")
	write := func(more string) {
		text := "\ufeff"
		for key, value := range config {
			text += key + "=" + value + " \r\n"
		}
		d.write("orders.properties", text+more)
	}
	write("database.user=jürgen \r\ndatabase.password=wrong-" + password + " \r\n")
	d.run("check orders.properties").Expect(2, "password").Lacks(password)
	write("database.user=jürgen \r\ndatabase.password=" + password + " \r\n")
	d.run("check orders.properties").Expect(2, "REPLICATION").Lacks(password)
	db.Exec(t, `ALTER ROLE "jürgen" SUPERUSER`)
	d.run("check orders.properties").Expect(0, "can run")

	shown := d.run("preview orders.properties -n 3 --json --wait 2m").Expect(0, `"after":{"id":3,"card":"****"}`, `"op":"r"`).Lacks("4000-")
	expectEqual(t, "records", fmt.Sprint(strings.Count(shown.Stdout, "\n")), "3")
	var made int
	rig.Must(t, db.Connect(t).QueryRow(t.Context(), "SELECT (SELECT count(*) FROM pg_replication_slots) + (SELECT count(*) FROM pg_publication)").Scan(&made))
	expectEqual(t, "slots and publications", fmt.Sprint(made), "0")

	config["snapshot.mode"], config["millrace.snapshot.max.rows.per.second"] = "initial", "50"
	write("database.user=jürgen\ndatabase.password=" + password)
	w := d.startDev("orders.properties")
	w.rest.Await("/connectors/orders/status", `"snapshot":{"name":"public.orders (table 1 of 1)"`, `"total":20000,"unit":"rows"`)
	d.run("connectors list").Expect(0, "copying public.orders (table 1 of 1):", "of ~20,000 rows")
	w.rest.Expect(200, "PATCH /connectors/orders/config", `{"millrace.snapshot.max.rows.per.second":null}`)
	w.WaitForLog(t, "Streaming from")
	d.run("connectors status --json").Expect(0).Lacks("snapshot")
}

func TestMySQLLog(t *testing.T) {
	d := newDesk(t)
	db := rig.StartMySQL(t, nil).NewDatabase(t)
	db.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1), (2)")
	db.Exec(t, "CREATE TABLE parcels (id int, FOREIGN KEY (id) REFERENCES orders (id) ON DELETE CASCADE)")
	w := d.startDev()
	host, port, _ := strings.Cut(db.Addr, ":")
	login := db.ConnectionProps()
	d.save("orders.properties", rig.Props{
		"name": "orders", "connector.class": "MySqlConnector", "topic.prefix": "shop", "database.server.id": "77", "database.include.list": db.Name,
		"database.hostname": host, "database.port": port, "database.user": login["connection.user"], "database.password": login["connection.password"],
		"schema.history.internal.kafka.topic": "history", "schema.history.internal.kafka.bootstrap.servers": w.kafka,
	})
	d.run("check orders.properties").Expect(0, "can run", "CASCADE", db.Name+".parcels")
	// A lock that holds off writers would have to wait for this one.
	_, err := db.Connect(t).ExecContext(t.Context(), "LOCK TABLES mysql.time_zone WRITE")
	rig.Must(t, err)
	d.run("preview orders.properties --wait 2m").Expect(0, `"after":{"id":1}`, `"after":{"id":2}`).Lacks("CREATE TABLE", "nothing more came")
	d.run("topics list --bootstrap-server", w.kafka).Expect(0).Lacks("history", "shop")
}

func TestMongoDB(t *testing.T) {
	d := newDesk(t)
	server := rig.StartMongo(t, rig.MongoConfig{})
	db := server.NewDatabase()
	_, err := db.Collection("orders").InsertOne(t.Context(), rig.Doc("_id", 1, "product", "tea"))
	rig.Must(t, err)
	for class, config := range map[string]rig.Props{
		"MongoDbConnector":     {"mongodb.connection.string": server.URI(), "topic.prefix": "shop", "database.include.list": db.Name()},
		"MongoSourceConnector": {"connection.uri": server.URI(), "database": db.Name(), "collection": "orders", "startup.mode": "copy_existing"},
	} {
		d.save("orders.properties", config.With(rig.Props{"name": "orders", "connector.class": class}))
		d.run("check orders.properties").Expect(0, "can run")
		d.run("preview orders.properties --wait 2m").Expect(0, db.Name()+".orders key", "tea").Lacks("nothing more came")
	}
}
