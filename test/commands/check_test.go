package commands_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestCheckFiles(t *testing.T) {
	d := newDesk(t)
	db := d.database("shop.db", threeOrders)
	d.save("good/orders.properties", db.source("orders").With(rig.Props{"pol.interval.ms": "5", "connection.password": "inline-secret"}))
	d.write("good/large.sql", "CREATE STREAM orders (id INT) WITH (kafka_topic='orders', value_format='JSON');")
	d.run("check good").Expect(0, "orders (source, good/orders.properties): can run", "did you mean poll.interval.ms?", "parsed good/large.sql", "Ready: 1 connector").Lacks("inline-secret")

	d.save("bad/column.properties", db.source("column").With(rig.Props{"incrementing.column.name": "absent"}))
	d.save("bad/table.properties", db.sink("table", "nowhere"))
	d.save("bad/twin.properties", db.source("table"))
	d.write("bad/script.sql", "CREATE STREAM s AS SELEKT;\nCREATE SOURCE CONNECTOR inner1 WITH ('connector.class'='JdbcSourceConnector', 'mode'='bulk');")
	d.run("check bad").Expect(2, "column (source, bad/column.properties): CANNOT RUN", "absent", "nowhere", "is also the name", "bad/script.sql", "connection.url: is required", "4 of 4 connectors")
	d.run("check bad/column.properties --no-connect").Expect(0, "skipped connecting")
	d.run("check bad/column.properties --json").Expect(2, `"verdict": "blocked"`)
	d.write("query.sql", "CREATE STREAM large AS SELECT id FROM orders WHERE id > 5;\nCREATE STREAM wrong AS SELECT idd FROM large;")
	d.run("check good query.sql").Expect(2, "FAULT query.sql", "line 2", "IDD")
	d.run("check query.sql").Expect(0, "notice query.sql", "only parsed", "Ready: 1 script checked")
	d.run("check absent.properties").Expect(1, "absent.properties")
	d.run("check").Expect(1, "name what to check")
}

// The examples' folders hold such a file, for millrace dev --worker.
func TestWorkerFileOfProvidersAmongConnectors(t *testing.T) {
	d := newDesk(t)
	source := d.database("shop.db", threeOrders).source("orders")
	d.env = append(d.env, "SHOP_URL="+source["connection.url"])
	d.save("shop/orders.properties", source.With(rig.Props{"connection.url": "${env:SHOP_URL}"}))
	d.save("shop/worker.properties", rig.Props{"config.providers": "env", "config.providers.env.class": "EnvVarConfigProvider"})

	d.run("check shop").Expect(0, "connection.url: has a placeholder", "skipped connecting", "shop/worker.properties is a worker's file").Lacks("FAULT")
	d.run("check shop/worker.properties shop").Expect(0, "can run", "Ready: 1 connector checked").Lacks("skipped", "placeholder", "is a worker's file", "loopback")
	d.run("preview shop").Expect(1, "connection.url: has a placeholder")
	d.run("preview shop/worker.properties shop -n 1 --wait 2m").Expect(0, "tea")

	d.startDev("--worker", "shop/worker.properties", "shop").rest.Await("/connectors/orders/offsets", `"incrementing":3`)
	d.run("connectors apply shop --dry-run").Expect(0, "orders: unchanged", "worker.properties: passed over")
}

func TestCheckStandaloneWorker(t *testing.T) {
	d := newDesk(t)
	kafka := d.startDev().kafka
	db := d.database("shop.db", threeOrders)
	worker := rig.Props{"bootstrap.servers": kafka, "key.converter": "JsonConverter", "value.converter": "JsonConverter", "offset.storage.file.filename": "offsets"}
	d.save("java.properties", worker)
	d.save("orders.properties", db.source("orders"))
	d.run("check java.properties orders.properties").Expect(0, "no offset is stored", "loopback only", "listeners=http://:8083 millrace.auth=basic")
	if _, err := os.Stat(filepath.Join(d.dir, "offsets.lock")); err == nil {
		t.Error("check has locked the offset file")
	}

	url := "http://" + rig.FreeAddr(t)
	d.save("running.properties", worker.With(rig.Props{"listeners": url}))
	rig.Start(t, "millrace", d.command("standalone", "running.properties", "orders.properties")).WaitForLog(t, " started")
	apitest.Client{T: t, URL: url}.Await("/connectors/orders/offsets", `"incrementing":3`)
	rig.Eventually(t, "the offset in the file", func() error {
		if r := d.run("check running.properties orders.properties").Expect(0).Lacks("millrace.auth"); !strings.Contains(r.Stdout, `at {"incrementing":3`) {
			return fmt.Errorf("%s", r.Stdout)
		}
		return nil
	})
	d.run("check running.properties").Expect(0, "if you name their files: orders")

	for _, open := range []rig.Props{{"listeners": "http://:8083"}, {"listeners": url, "rest.extension.classes": "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension"}} {
		d.save("java.properties", worker.With(open))
		d.run("check java.properties orders.properties").Expect(3, "Add these lines to java.properties: millrace.auth=basic millrace.auth.file=", `"incrementing":3`).Lacks("FAULT")
	}
	d.save("java.properties", worker.With(rig.Props{"listeners": "http://:8083", "millrace.auth": "none"}))
	d.run("check java.properties").Expect(0).Lacks("Add these")
	d.save("java.properties", worker.With(rig.Props{"bootstrap.servers": rig.FreeAddr(t)}))
	d.run("check java.properties").Expect(1, "connection refused")
	d.write("offsets.damaged", "not Java's")
	d.save("java.properties", worker.With(rig.Props{"offset.storage.file.filename": "offsets.damaged"}))
	d.run("check java.properties orders.properties").Expect(2, "is damaged").Lacks("no offset is stored")
}

func TestCheckPrintsAllowListsThatWork(t *testing.T) {
	d := newDesk(t)
	d.write("own/kafka.properties", "servers="+d.startDev().kafka)
	d.write("secrets/db.properties", "password=provided-secret")
	d.env = append(d.env, "SHOP.USER=provided-user")
	worker := "bootstrap.servers=${file:own/kafka.properties:servers}\nkey.converter=JsonConverter\nvalue.converter=JsonConverter\nlisteners=http://127.0.0.1:0\n" +
		"group.id=g\nconfig.storage.topic=c\noffset.storage.topic=o\nstatus.storage.topic=s\n" +
		"config.providers=file,env\nconfig.providers.file.class=FileConfigProvider\nconfig.providers.env.class=EnvVarConfigProvider\n"
	d.write("worker.properties", worker)
	d.save("orders.properties", d.database("shop.db", threeOrders).source("orders").With(rig.Props{
		"connection.password": "${file:secrets/db.properties:password}", "connection.user": "${env:SHOP.USER}",
	}))
	printed := d.run("check worker.properties orders.properties").Expect(3, "nothing to take over", "skipped connecting",
		`allowlist.pattern=SHOP\\.USER`, "allowed.paths=own/kafka.properties,secrets/db.properties").Lacks("provided-").Stdout
	d.run("check orders.properties").Expect(0, "connection.password: has a placeholder", "skipped connecting")
	_, lines, _ := strings.Cut(printed, "worker.properties:\n")
	lines, _, _ = strings.Cut(lines, "\n\n")
	d.write("worker.properties", worker+lines)
	d.run("check worker.properties orders.properties").Expect(0, "can run").Lacks("skipped", "provided-")
}

func TestPreviewChangesNothing(t *testing.T) {
	d := newDesk(t)
	w := d.startDev()
	d.produce(w, "stock", `1|{"id":1,"n":5}`, `2|{"id":2,`, `3|{"id":3,"n":"\u001b[2J"}`)
	db := d.database("shop.db", threeOrders)
	footprint := func() string {
		groups, err := admin(t, w).ListGroups(t.Context())
		rig.Must(t, err)
		return fmt.Sprint(d.run("topics list --bootstrap-server", w.kafka).Stdout, groups.Groups(),
			apitest.Client{T: t, URL: w.registry}.Expect(200, "GET /subjects", nil).Body, db.text("SELECT group_concat(name) FROM sqlite_master"))
	}
	before := footprint()

	source := db.source("orders").With(rig.Props{
		"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": w.registry, "topic.creation.default.partitions": "1",
		"transforms": "mask,key", "transforms.mask.type": "MaskField$Value", "transforms.mask.fields": "card", "transforms.key.type": "ValueToKey", "transforms.key.fields": "id",
	})
	d.save("source.properties", source)
	d.run("preview source.properties --wait 2m --bootstrap-server", w.kafka).Expect(0, `orders.orders key {"id":2} value {"id":2,"product":"café","card":""}`, "rye").Lacks("4000-")
	expectEqual(t, "one record", d.run("preview source.properties --wait 2m -n 1 --json").Expect(0).Stdout, `{"topic":"orders.orders","key":{"id":1},"value":{"id":1,"product":"tea","card":""}}`+"\n")
	d.save("source.properties", source.With(rig.Props{"transforms": "key,mask", "transforms.key.fields": "absent"}))
	d.run("preview source.properties --wait 2m").Expect(2, "BAD transform key:").Lacks("4000-")
	d.save("source.properties", source.With(rig.Props{"transforms": "all", "transforms.all.type": "Filter"}))
	d.run("preview source.properties --wait 1s").Expect(0, "Found 0 records: nothing more came within 1s")
	d.save("source.properties", source.With(rig.Props{"mode": "sideways"}))
	d.run("preview source.properties").Expect(1, "source.properties: mode:")

	sink := db.sink("copy", "stock,absent").With(rig.Props{
		"auto.create": "true", "errors.tolerance": "all", "transforms": "route", "transforms.route.type": "RegexRouter", "transforms.route.regex": ".+", "transforms.route.replacement": "copied",
	})
	d.save("sink.properties", sink)
	d.run("preview sink.properties --wait 2m --bootstrap-server", w.kafka).
		Expect(2, `copied from topic stock, partition 0, offset 0 key "1" value {"id":1,"n":5}`, "offset 1 BAD value.converter:", "offset 2").Lacks("\x1b")
	d.save("sink.properties", sink.With(rig.Props{"topics": "absent"}))
	d.run("preview sink.properties --wait 2m --bootstrap-server", w.kafka).Expect(1, "none of the sink's topics exists")
	expectEqual(t, "after the previews", footprint(), before)
}

func inUTF16(text string) string {
	encoded := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func TestFilesFromAnyEditorGiveTheSameResult(t *testing.T) {
	d := newDesk(t)
	w := d.startDev()
	db := d.database("läden.db", `CREATE TABLE bücher (id INTEGER PRIMARY KEY, größe TEXT); INSERT INTO bücher VALUES (1, '大')`)
	files := map[string]string{
		"worker.properties": "bootstrap.servers=" + w.kafka + "\nkey.converter=JsonConverter\nvalue.converter=JsonConverter\noffset.storage.file.filename=offsets\nksql.service.id=s_\n",
		"all/a.properties": "name=bücher-書\nconnector.class=JdbcSourceConnector\nconnection.url=" + db.url + "\nconnection.password=pässwörd-密码\n\n# ein Kommentar\n" +
			"mode=incrementing\nincrementing.column.name=id\nquery=SELECT id, größe FROM bücher\ntopic.prefix=books\ntransforms=rename\ntransforms.rename.type=ReplaceField$Value\ntransforms.rename.renames=größe:寸法\n",
		"all/b.json": "{\n\"name\": \"zwölf\",\n\"connector.class\": \"JdbcSourceConnector\",\n\"connection.url\": \"" + db.url + "\",\n\"mode\": \"bulk\",\n\"query\": \"SELECT 12\",\n\"topic.prefix\": \"twelve\"\n}\n",
		"all/c.sql": "-- Größen\nCREATE STREAM sizes (`寸法` STRING)\nWITH (kafka_topic='books', value_format='JSON');\nCREATE SOURCE CONNECTOR `aus-sql-ü` WITH (\n" +
			"'connector.class'='JdbcSourceConnector',\n'connection.url'='" + db.url + "',\n'mode'='bulk', 'query'='SELECT 1', 'topic.prefix'='one');\n",
	}
	results := func(edit func(string) string) string {
		for name, text := range files {
			d.write(name, edit(text))
		}
		return d.run("check worker.properties all").Expect(0, "bücher-書 (", "zwölf (", "aus-sql-ü (", "parsed all/c.sql").Lacks("pässwörd").Stdout +
			d.run("preview worker.properties all/a.properties -n 1 --wait 2m").Expect(0, `"寸法":"大"`).Stdout
	}
	clean := results(func(text string) string { return text })
	d.run("connectors apply all").Expect(0, "bücher-書: created zwölf: created")
	for name, edit := range map[string]func(string) string{
		"CRLF":            func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"a BOM":           func(text string) string { return "\ufeff" + text },
		"trailing spaces": func(text string) string { return strings.ReplaceAll(text, "\n", " \t\n") },
		"all three":       func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "  \r\n") },
		"UTF-16":          inUTF16,
	} {
		t.Log(name)
		expectEqual(t, name, results(edit), clean)
		d.run("connectors apply all").Expect(0, "bücher-書: unchanged zwölf: unchanged")
	}
}
