//go:build integration

package mongokafka

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/test/rig"
)

// dev is "millrace dev" on ports and a data folder that it keeps across restarts.
type dev struct {
	*rig.Process
	kafka, registry string
	args            []string
}

func newDev(t *testing.T) *dev {
	kafka, registry := strconv.Itoa(rig.FreePort(t)), strconv.Itoa(rig.FreePort(t))
	return &dev{kafka: "127.0.0.1:" + kafka, registry: "http://127.0.0.1:" + registry,
		args: []string{"dev", "--data", t.TempDir(), "--kafka-port", kafka, "--registry-port", registry, "--port", strconv.Itoa(rig.FreePort(t))}}
}

func (d *dev) start(t *testing.T, files ...string) {
	d.Process = rig.Start(t, "millrace dev", rig.Millrace(t, slices.Concat(d.args, files)...))
	d.WaitForLog(t, "Schema Registry  ")
}

// expect waits for as many records as are wanted, and checks that the topic has just those.
func (d *dev) expect(t *testing.T, topic string, show func(*kgo.Record) string, want ...string) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(d.kafka), kgo.MetadataMinAge(50*time.Millisecond))
	rig.Must(t, err)
	defer client.Close()
	kafka := &rig.Kafka{Process: d.Process, Addr: d.kafka, Admin: kadm.NewClient(client)}
	d.Eventually(t, "the records of "+topic, func() error { return kafka.HasRecords(topic, int64(len(want))) })
	var got []string
	kafka.Scan(t, topic, func(r *kgo.Record) { got = append(got, show(r)) })
	if !slices.Equal(got, want) {
		t.Fatalf("%s has\n%s\nand not\n%s", topic, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// showAvro gives a record's key and its decoded value.
func (d *dev) showAvro(t *testing.T) func(*kgo.Record) string {
	converter := registrytest.Converter(t, avro.Type(), d.registry, nil)
	return func(r *kgo.Record) string {
		schema, value, err := converter.Decode(t.Context(), &data.Origin{Topic: r.Topic}, r.Value, nil)
		rig.Must(t, err)
		return fmt.Sprintf("%s %s", r.Key, java.AppendText(nil, schema, value))
	}
}

// showEvent gives the key, operation and documents of one of Debezium's records, with or without schemas.
func showEvent(t *testing.T) func(*kgo.Record) string {
	type part struct {
		Payload           *part
		ID, Op, After     string
		UpdateDescription struct{ UpdatedFields string }
	}
	read := func(text []byte) (p part) {
		if rig.Must(t, json.Unmarshal(text, &p)); p.Payload != nil {
			return *p.Payload
		}
		return p
	}
	return func(r *kgo.Record) string {
		if r.Value == nil {
			return read(r.Key).ID + " tombstone"
		}
		v := read(r.Value)
		return strings.TrimSpace(strings.Join([]string{read(r.Key).ID, v.Op, v.After, v.UpdateDescription.UpdatedFields}, " "))
	}
}

func TestExample(t *testing.T) {
	t.Parallel()
	m, d, dir := replicaSet(t), newDev(t), t.TempDir()
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(rig.Root(t), "examples", "mongodb", name))
		rig.Must(t, err)
		return string(text)
	}
	runScript := func(name string) {
		for _, call := range regexp.MustCompile(`(?m)^db\.runCommand\((.*)\)$`).FindAllStringSubmatch(read(name), -1) {
			command, err := bsonjson.ParseDocument(nil, []byte(call[1]))
			rig.Must(t, err)
			rig.Must(t, m.Client.Database("mill").RunCommand(t.Context(), command).Err())
		}
	}
	addresses := strings.NewReplacer("mongodb://127.0.0.1:27017/?replicaSet=rs0", m.LoginURI(), "http://127.0.0.1:8081", d.registry)
	files := []string{filepath.Join(dir, "debezium.json"), filepath.Join(dir, "avro.json")}
	for _, file := range files {
		rig.Must(t, os.WriteFile(file, []byte(addresses.Replace(read(filepath.Base(file)))), 0o600))
	}
	events := []string{
		`1 r {"_id": 1,"grain": "rye","kg": 24.5}`, `2 r {"_id": 2,"grain": "spelt","kg": 25}`, `3 c {"_id": 3,"grain": "oats","kg": 10}`,
		`1 u {"_id": 1,"grain": "rye","kg": 20.25} {"kg": 20.25}`, `2 d`, `2 tombstone`,
	}
	documents := []string{
		`{"_id": 1} Struct{_id=1,grain=rye,kg=24.5}`, `{"_id": 2} Struct{_id=2,grain=spelt,kg=25.0}`, `{"_id": 3} Struct{_id=3,grain=oats,kg=10.0}`,
		`{"_id": 1} Struct{_id=1,grain=rye,kg=20.25}`, `{"_id": 2} null`,
	}

	runScript("seed.js")
	d.start(t, files...)
	d.expect(t, "events.mill.sacks", showEvent(t), events[:2]...)
	d.expect(t, "documents.mill.sacks", d.showAvro(t), documents[:2]...)
	// The first record after this restart has an integer where the registry has a double.
	d.Stop(t)
	runScript("changes.js")
	d.start(t, files...)
	d.expect(t, "events.mill.sacks", showEvent(t), events...)
	d.expect(t, "documents.mill.sacks", d.showAvro(t), documents...)
}

// The two configs are those of a published tutorial for Debezium 2.4 and MongoDB's connector 1.13, with other addresses.
func TestConfigsWrittenForEarlierJavaReleases(t *testing.T) {
	t.Parallel()
	m, d, ok := replicaSet(t), newDev(t), done(t)
	c := m.Client.Database("sales").Collection("consultants")
	configs := []rig.Props{{
		"name": "src-mongo-debezium-cdc-consultants", "connector.class": "io.debezium.connector.mongodb.MongoDbConnector",
		"mongodb.connection.string": "mongodb://" + m.Hosts() + "/?replicaSet=rs0", "mongodb.connection.mode": "replica_set",
		"mongodb.user": rig.MongoUser, "mongodb.password": rig.MongoPassword, "database.include.list": "sales", "collection.include.list": "sales.consultants",
		"topic.prefix": "mongo_src", "capture.mode": "change_streams_update_full", "tasks.max": "1",
	}, {
		"name": "src-mongo-mongodb-cdc-consultants", "connector.class": class,
		"connection.uri": "mongodb://" + rig.MongoUser + ":" + rig.MongoPassword + "@" + m.Hosts() + "/?replicaSet=rs0", "database": "sales", "collection": "consultants",
		"topic.prefix": "mongodb_src", "startup.mode": "copy_existing", "publish.full.document.only": "true", "publish.full.document.only.tombstone.on.delete": "true",
		"output.json.formatter": formatters + "SimplifiedJson", "output.format.key": "json", "output.format.value": "schema",
		"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "true", "output.schema.infer.value": "true", "key.converter": stringConverter,
		"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": d.registry, "tasks.max": "1",
	}}
	var files []string
	for _, config := range configs {
		text, err := json.Marshal(config)
		rig.Must(t, err)
		files = append(files, filepath.Join(t.TempDir(), "connector.json"))
		rig.Must(t, os.WriteFile(files[len(files)-1], text, 0o600))
	}

	var events, documents []string
	id := func(n int) bson.ObjectID { return bson.ObjectID{11: byte(n)} }
	person := func(n int, rate any) bson.D {
		return rig.Doc("_id", id(n), "first_name", fmt.Sprint("P", n), "rate", rate, "created_at", bson.DateTime(1700000000000))
	}
	// The rates are those of today's shell, which stores a whole number as an integer.
	expectPerson := func(n int, op string, rate any, updated string) {
		hex := id(n).Hex()
		events = append(events, fmt.Sprintf(`{"$oid": "%s"} %s {"_id": {"$oid": "%[1]s"},"first_name": "P%[3]d","rate": %[4]v,"created_at": {"$date": 1700000000000}}%[5]s`, hex, op, n, rate, updated))
		documents = append(documents, fmt.Sprintf(`{"_id": "%s"} Struct{_id=%[1]s,created_at=Tue Nov 14 22:13:20 UTC 2023,first_name=P%d,rate=%v}`, hex, n, rate))
	}
	add := func(n int, op string, rate any) {
		insert(t, c, person(n, rate))
		expectPerson(n, op, rate, "")
	}
	check := func() {
		d.expect(t, "mongo_src.sales.consultants", showEvent(t), events...)
		d.expect(t, "mongodb_src.sales.consultants", d.showAvro(t), documents...)
	}
	for n, rate := range []any{30, 35.75, 35.75, 45.25, 45.25, 49, 41, 42.5, 32, 34} {
		add(n, "r", rate)
	}
	d.start(t, files...)
	check()

	add(10, "c", 50)
	ok(c.UpdateByID(t.Context(), id(10), rig.Doc("$set", rig.Doc("rate", 65))))
	expectPerson(10, "u", 65, ` {"rate": 65}`)
	add(11, "c", 35.7)
	ok(c.DeleteOne(t.Context(), rig.Doc("_id", id(11))))
	events = append(events, `{"$oid": "`+id(11).Hex()+`"} d`, `{"$oid": "`+id(11).Hex()+`"} tombstone`)
	documents = append(documents, `{"_id": "`+id(11).Hex()+`"} null`)
	insert(t, c, person(12, 50), person(13, 90))
	expectPerson(12, "c", 50, "")
	expectPerson(13, "c", 90, "")
	check()
}
