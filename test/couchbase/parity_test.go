//go:build integration

package couchbase_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/dcpserver"
	"github.com/millrace-cdc/millrace/test/rig"
)

// fillBucket writes 6 documents and 2 tombstones to sales.orders, one document
// each to sales.refunds, files.raw% and the default collection, and two that
// the default filter hides.
func fillBucket(cluster *dcpserver.Cluster) {
	for _, name := range []string{"sales.orders", "sales.refunds", "files.raw%", "_system._mobile"} {
		cluster.CreateCollection(name)
	}
	write := func(collection, key, value string) {
		cluster.Write(dcpserver.Document{Collection: collection, Key: key, Value: []byte(value)})
	}
	write("sales.orders", "plain", `{"id":0}`)
	write("sales.orders", "plain", `{"id":1,"total":12.5,"paid":true,"note":null,"lines":["tea","jam"]}`)
	write("sales.orders", "spaced \"é\" \\ <&>\t😀", " {\"id\" : 2,\n \"total\": 1e2, \"paid\": false, \"note\": \"\\u00e9\", \"lines\": []} ")
	write("sales.orders", "scalar", `9007199254740993`)
	write("sales.orders", "array", `[1,{"id":3},0.10]`)
	write("sales.orders", "binary", "\x00\xff not JSON")
	cluster.Write(dcpserver.Document{
		Collection: "sales.orders", Key: "marked", Flags: 0x82000006, Expiry: 4_000_000_000,
		Value:  []byte(`{"id":4,"total":250.75,"paid":true,"note":"gift","lines":["pot"]}`),
		Xattrs: map[string]string{"_origin": `"till"`, "tag": "1"},
	})
	cluster.Write(dcpserver.Document{Collection: "sales.orders", Key: "deleted", Value: []byte("{}"), Xattrs: map[string]string{"_origin": "1"}})
	cluster.Delete("sales.orders", "deleted")
	write("sales.orders", "expired", "{}")
	cluster.Expire("sales.orders", "expired")
	write("sales.refunds", "refund", `{"id":5,"total":3.25,"paid":false,"note":null,"lines":[]}`)
	write("files.raw%", "file", `{"size":10}`)
	write("", "default", `{"id":6}`)
	write("", "_txn:client-record", "{}")
	write("_system._mobile", "internal", "{}")
}

type parityCase struct {
	props rig.Props
	// topics says how many records Java gives each topic, by what follows the connector's name.
	topics map[string]int64
}

func parityCases() map[string]parityCase {
	const transforms = "com.couchbase.connect.kafka.transform."
	const orderSchema = `{"type":"record","name":"Order","namespace":"shop","fields":[{"name":"id","type":"int"},
		{"name":"total","type":"double"},{"name":"paid","type":"boolean"},{"name":"note","type":["null","string"]},
		{"name":"lines","type":{"type":"array","items":"string"}}]}`
	one := func(records int64, props rig.Props) parityCase {
		return parityCase{props, map[string]int64{"": records}}
	}
	withSchemas := func(handler string) rig.Props {
		return rig.Props{"couchbase.source.handler": handlers + handler, "key.converter": jsonConverter, "value.converter": jsonConverter}
	}
	metadata := rig.Props{"couchbase.source.handler": handlers + "RawJsonWithMetadataSourceHandler"}
	noValue := rig.Props{"couchbase.no.value": "true"}
	return map[string]parityCase{
		"raw":               one(10, nil),
		"raw-no-value":      one(11, noValue),
		"metadata":          one(10, metadata),
		"metadata-no-value": one(11, metadata.With(noValue)),
		"default-schema":    one(11, withSchemas("DefaultSchemaSourceHandler").With(rig.Props{"couchbase.xattrs": "true", "couchbase.compression": "FORCED"})),
		"configured-schema": one(4, withSchemas("ConfigurableSchemaSourceHandler").With(rig.Props{"couchbase.value.schema": orderSchema})),
		"headers": one(8, rig.Props{
			"couchbase.scope": "sales", "couchbase.header.name.prefix": "cb_", "couchbase.compression": "DISABLED",
			"couchbase.headers": "key,bucket,scope,collection,qualifiedKey,partition,cas,partitionUuid,seqno,rev,expiry",
		}),
		"system":   one(12, rig.Props{"couchbase.event.filter": "com.couchbase.connect.kafka.filter.AllPassIncludingSystemFilter", "tasks.max": "3"}),
		"jsonpath": one(5, rig.Props{"couchbase.jsonpath.filter[sales.orders]": "$.lines[?(@ == 'pot')]", "couchbase.collections": "sales.orders,sales.refunds,files.raw%"}),
		"transforms": one(6, rig.Props{
			"couchbase.scope": "sales", "value.converter": jsonConverter, "value.converter.schemas.enable": "false",
			"transforms": "drop,parse", "transforms.drop.type": transforms + "DropIfNullValue", "transforms.parse.type": transforms + "DeserializeJson",
		}),
		"topics": {
			rig.Props{"couchbase.topic": "NAME.${bucket}.${scope}.${collection}", "couchbase.topic[sales.refunds]": "NAME.money"},
			map[string]int64{".shop.sales.orders": 7, ".money": 1, ".shop.files.raw_": 1, ".shop._default._default": 1},
		},
	}
}

// publish runs every case on one worker until the topics have their numbers of
// records, and returns a sorted line for each record.
func publish(t *testing.T, cluster *dcpserver.Cluster, side string, topics map[string]int64, start func(rig.WorkerConfig) *rig.Worker) string {
	kafka := servers.Kafka(t)
	config := rig.WorkerConfig{Worker: kafka.WorkerProps(t)}
	for name, c := range parityCases() {
		connector := rawConnector(side + name).With(clusterProps(cluster))
		for key, value := range c.props {
			connector[key] = strings.ReplaceAll(value, "NAME", side+name)
		}
		config.Connectors = append(config.Connectors, connector)
	}
	worker := start(config)
	for topic, records := range topics {
		worker.Eventually(t, "the records of "+topic, func() error { return kafka.HasRecords(side+topic, records) })
	}
	worker.Stop(t)
	var lines []string
	for topic := range topics {
		for _, r := range kafka.Records(t, side+topic) {
			line := fmt.Sprintf("%s %s %s", topic, quote(r.Key), quote(r.Value))
			for _, header := range r.Headers {
				line += fmt.Sprintf(" %s=%s", header.Key, quote(header.Value))
			}
			lines = append(lines, line+"\n")
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func quote(b []byte) string {
	if b == nil {
		return "null"
	}
	return fmt.Sprintf("%#q", b)
}

// withKnownDifferences turns Java's records into those that Millrace must give.
func withKnownDifferences(t *testing.T, java string) string {
	for theirs, ours := range map[string]string{
		// Java's expiry header turns negative in 2038.
		"cb_expiry=`-294967296`": "cb_expiry=`4000000000`",
		// Java's DeserializeJson passes numbers through a double.
		`[1,{"id":3},0.1]`:            `[1,{"id":3},0.10]`,
		"`{\"id\":2,\"total\":100.0,": "`{\"id\":2,\"total\":1e2,",
	} {
		if strings.Count(java, theirs) != 1 {
			t.Fatalf("Java's records do not have %s once", theirs)
		}
		java = strings.Replace(java, theirs, ours, 1)
	}
	// Java's ConfigurableSchemaSourceHandler drops deletions.
	for _, key := range []string{"deleted", "expired"} {
		java += fmt.Sprintf("configured-schema `{\"schema\":{\"type\":\"string\",\"optional\":false},\"payload\":%q}` null\n", key)
	}
	return java
}

func TestSameRecordsAsTheJavaConnector(t *testing.T) {
	cluster := dcpserver.Start(t, dcpserver.Options{Nodes: 2, Replicas: 1, VBuckets: 8, Compress: true})
	fillBucket(cluster)
	java := recorded(t, "testdata/java-records.txt", func() []byte {
		topics := map[string]int64{}
		for name, c := range parityCases() {
			for suffix, records := range c.topics {
				topics[name+suffix] = records
			}
		}
		return []byte(publish(t, cluster, "java-", topics, func(config rig.WorkerConfig) *rig.Worker { return startJavaConnector(t, config) }))
	})

	want, topics := withKnownDifferences(t, string(java)), map[string]int64{}
	for line := range strings.Lines(want) {
		topic, _, _ := strings.Cut(line, " ")
		topics[topic]++
	}
	got := publish(t, cluster, "millrace-", topics, func(config rig.WorkerConfig) *rig.Worker { return rig.StartMillraceWorker(t, config) })
	sameLines(t, strings.Split(got, "\n"), strings.Split(want, "\n"))
}
