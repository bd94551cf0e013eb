package main

import (
	"fmt"
	"hash/maphash"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/dcpserver"
	"github.com/millrace-cdc/millrace/test/rig"
)

const (
	documentSize = 1024
	vbuckets     = 1024
)

// couchbaseStream reads a bucket of 1 kB documents into a topic, as they are.
// The server is test/dcpserver, in this process.
func couchbaseStream(b *bench) scenario {
	// These records are large, and half as many keep the scenario short.
	b.rows = (b.rows + 1) / 2
	pluginPath := os.Getenv("MILLRACE_COUCHBASE_PLUGIN_PATH")
	name := "Couchbase's connector on the Java worker"
	if pluginPath == "" {
		name = "missing, as MILLRACE_COUCHBASE_PLUGIN_PATH is not set"
		b.sides = slices.DeleteFunc(slices.Clone(b.sides), func(side string) bool { return side == "peer" })
	}
	cluster := dcpserver.Start(b, dcpserver.Options{VBuckets: vbuckets, Compress: true})
	value, seed := documents(), maphash.MakeSeed()
	want := unorderedDigest{seed: seed}
	for i := range b.rows {
		change := cluster.Write(dcpserver.Document{Key: fmt.Sprint("basket::", i), Value: value(i)})
		want.add(&kgo.Record{Key: []byte(change.Key), Value: change.Value})
	}
	return scenario{
		peer: peer{name: name, heap: "1g", worker: tunedProducer().With(rig.Props{"plugin.path": pluginPath})},
		newJob: func(t rig.T, name string) job {
			j := b.topicJob(t, name, rig.Props{
				"connector.class":          "com.couchbase.connect.kafka.CouchbaseSourceConnector",
				"key.converter":            "org.apache.kafka.connect.storage.StringConverter",
				"value.converter":          "org.apache.kafka.connect.converters.ByteArrayConverter",
				"couchbase.seed.nodes":     cluster.Seeds()[0],
				"couchbase.bucket":         dcpserver.Bucket,
				"couchbase.username":       dcpserver.Username,
				"couchbase.password":       dcpserver.Password,
				"couchbase.source.handler": "com.couchbase.connect.kafka.handler.source.RawJsonSourceHandler",
				"couchbase.topic":          name,
			}, rig.Props{"couchbase.flow.control.buffer": "64m"})
			j.digest = func() string {
				got := unorderedDigest{seed: seed}
				b.kafka.Scan(t, name, got.add)
				return got.String()
			}
			return j
		},
		want: want.String(),
		ends: map[string]func() float64{
			"DCP":      func() float64 { return b.rate(func() { b.drain(cluster) }) },
			"producer": func() float64 { return b.produceRate(value) },
		},
	}
}

// documents returns shopping baskets. It goes round more of them than fit a
// batch, so they compress no better than distinct ones.
func documents() func(i int) []byte {
	random := rand.New(rand.NewPCG(1, 1))
	goods := strings.Fields("kettle lamp rug teapot stool mirror basket candle blanket vase ladle clock")
	all := make([][]byte, 10_000)
	for i := range all {
		doc := fmt.Appendf(nil, `{"type":"basket","customer":%d,"session":"%016x","open":%t,"lines":[`, random.IntN(1e7), random.Uint64(), i%3 == 0)
		for len(doc) < documentSize-150 {
			doc = fmt.Appendf(doc, `{"sku":"%08X","name":%q,"quantity":%d,"price":%.2f,"added":%d},`,
				random.Uint32(), goods[random.IntN(len(goods))], 1+random.IntN(9), 200*random.Float64(), 1_750_000_000+random.IntN(1e6))
		}
		doc = append(doc[:len(doc)-1], `],"note":"`...)
		for len(doc) < documentSize-2 {
			doc = append(doc, byte('a'+random.IntN(26)))
		}
		all[i] = append(doc, `"}`...)
	}
	return func(i int) []byte { return all[i%len(all)] }
}

// unorderedDigest sums up records in any order, as vBuckets have none among them.
type unorderedDigest struct {
	seed       maphash.Seed
	count, sum uint64
}

func (d *unorderedDigest) add(r *kgo.Record) {
	d.count++
	d.sum += maphash.Comparable(d.seed, [2]uint64{maphash.Bytes(d.seed, r.Key), maphash.Bytes(d.seed, r.Value)})
}

func (d *unorderedDigest) String() string {
	return fmt.Sprintf("%d records, sum %016x", d.count, d.sum)
}

// discarder counts mutations down. The bucket holds nothing else.
type discarder struct {
	gocbcore.StreamObserver
	left sync.WaitGroup
}

func (*discarder) SnapshotMarker(gocbcore.DcpSnapshotMarker) {}
func (*discarder) End(gocbcore.DcpStreamEnd, error)          {}
func (d *discarder) Mutation(gocbcore.DcpMutation)           { d.left.Done() }

// drain streams the bucket to a client that ignores what it reads.
func (b *bench) drain(cluster *dcpserver.Cluster) {
	agent, err := gocbcore.CreateDcpAgent(&gocbcore.DCPAgentConfig{
		BucketName:        dcpserver.Bucket,
		SeedConfig:        gocbcore.SeedConfig{MemdAddrs: cluster.Seeds()},
		SecurityConfig:    gocbcore.SecurityConfig{Auth: gocbcore.PasswordAuthProvider{Username: dcpserver.Username, Password: dcpserver.Password}},
		CompressionConfig: gocbcore.CompressionConfig{Enabled: true, DisableDecompression: true},
		EnableCCCPPoller:  true,
	}, "limit", memd.DcpOpenFlagProducer)
	rig.Must(b, err)
	defer agent.Close()
	var sink discarder
	sink.left.Add(b.rows)
	opened := make(chan error, vbuckets)
	for vbucket := range uint16(vbuckets) {
		_, err := agent.OpenStream(vbucket, 0, 0, 0, math.MaxUint64, 0, 0, &sink, gocbcore.OpenStreamOptions{},
			func(_ []gocbcore.FailoverEntry, err error) { opened <- err })
		rig.Must(b, err)
	}
	for range vbuckets {
		rig.Must(b, <-opened)
	}
	sink.left.Wait()
}
