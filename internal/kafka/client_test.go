package kafka

import (
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
)

// fake starts a broker with a topic "t", and returns the properties that reach it.
func fake(t *testing.T, partitions int32, options ...kfake.Opt) (*kfake.Cluster, props) {
	t.Helper()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(partitions, "t")}, options...)...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster, props{"bootstrap.servers": cluster.ListenAddrs()[0]}
}

func TestPartitioning(t *testing.T) {
	_, base := fake(t, 7)
	spread := func(config props, key []byte, partition int32, size int) map[int32]int {
		records := make([]*kgo.Record, 70)
		for i := range records {
			records[i] = &kgo.Record{Topic: "t", Key: key, Partition: partition, Value: make([]byte, size)}
		}
		must(t, newClient(t, Producer, with(base, config)).ProduceSync(patient(t), records...).FirstErr())
		counts := map[int32]int{}
		for _, r := range records {
			counts[r.Partition]++
		}
		return counts
	}
	roundRobin := props{"partitioner.class": "org.apache.kafka.clients.producer.RoundRobinPartitioner"}
	for _, config := range []props{nil, roundRobin, {"acks": "0"}, {"acks": "1"}, {"enable.idempotence": "false"}} {
		if got := spread(config, []byte("k"), 0, 1); got[0] != 70 {
			t.Errorf("an explicit partition under %v: %v", config, got)
		}
	}
	for name, c := range map[string]struct {
		got         map[int32]int
		least, most int
	}{
		"an empty key is hashed":  {spread(nil, []byte{}, AnyPartition, stickyBytes), 1, 1},
		"null keys stick":         {spread(nil, nil, AnyPartition, 1), 1, 1},
		"null keys move on":       {spread(nil, nil, AnyPartition, stickyBytes), 2, 7},
		"keys can be ignored":     {spread(props{"partitioner.ignore.keys": "true"}, []byte("k"), AnyPartition, stickyBytes), 2, 7},
		"round robin ignores too": {spread(roundRobin, []byte("k"), AnyPartition, 1), 7, 7},
	} {
		if len(c.got) < c.least || len(c.got) > c.most {
			t.Errorf("%s: %v", name, c.got)
		}
	}
}

func TestRecordSizeIsBoundByMaxRequestSizeAlone(t *testing.T) {
	_, base := fake(t, 1)
	client := newClient(t, Producer, with(base, props{"batch.size": "16384", "buffer.memory": "16384"}))
	for size, want := range map[int]error{1<<20 - 200: nil, 1 << 20: kerr.MessageTooLarge} {
		if err := client.ProduceSync(patient(t), &kgo.Record{Topic: "t", Value: make([]byte, size)}).FirstErr(); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", size, err, want)
		}
	}
}

func TestMissingTopicIsReported(t *testing.T) {
	t.Parallel()
	_, base := fake(t, 1)
	err := newClient(t, Producer, with(base, props{"max.block.ms": "1000"})).ProduceSync(patient(t), &kgo.Record{Topic: "missing"}).FirstErr()
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		t.Errorf("got %v", err)
	}
}

func TestExpiredOffset(t *testing.T) {
	cluster, base := fake(t, 1)
	ctx, producer := patient(t), newClient(t, Producer, base)
	for range 5 {
		must(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "t"}).FirstErr())
	}
	must(t, cluster.DeleteRecords("t", 0, 3))
	var expired kadm.Offsets
	expired.AddOffset("t", 0, 1, -1)
	for _, c := range []struct {
		group     string
		committed bool
		config    props
		want      error
	}{
		{"new", false, nil, nil},
		{"behind", true, nil, kerr.OffsetOutOfRange},
		{"willing", true, props{"auto.offset.reset": "earliest"}, nil},
	} {
		if c.committed {
			must(t, kadm.NewClient(producer.Client).CommitAllOffsets(ctx, c.group, expired))
		}
		fetches := newClient(t, Consumer, with(base, c.config), kgo.ConsumerGroup(c.group), kgo.ConsumeTopics("t")).PollFetches(ctx)
		if err := fetches.Err(); !errors.Is(err, c.want) || err == nil && fetches.Records()[0].Offset != 3 {
			t.Errorf("group %s: %d records, %v", c.group, fetches.NumRecords(), err)
		}
	}
}

func TestAbortedRecordsAreSkipped(t *testing.T) {
	_, base := fake(t, 1)
	ctx, producer := patient(t), newClient(t, Producer, base, kgo.TransactionalID("tx"))
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "t"}).FirstErr())
		must(t, producer.EndTransaction(ctx, end))
	}
	for level, want := range map[string]int64{"": 2, "read_uncommitted": 0} {
		fetches := newClient(t, Consumer, with(base, props{"isolation.level": level}), kgo.ConsumeTopics("t")).PollFetches(ctx)
		must(t, fetches.Err())
		if got := fetches.Records()[0].Offset; got != want {
			t.Errorf("level %q starts at %d, want %d", level, got, want)
		}
	}
}

func TestFetchesFillAboutTheSameMemoryHoweverTheyCompress(t *testing.T) {
	for _, codec := range []string{"none", "lz4", "zstd"} {
		t.Run(codec, func(t *testing.T) {
			t.Parallel()
			_, base := fake(t, 4)
			ctx, random := patient(t), rand.New(rand.NewPCG(1, 2))
			records := make([]*kgo.Record, 30_000)
			for i := range records {
				records[i] = &kgo.Record{Topic: "t", Partition: int32(i % 4), Value: jsonWithSchema(random, i)}
			}
			must(t, newClient(t, Producer, with(base, props{"compression.type": codec})).ProduceSync(ctx, records...).FirstErr())

			consumer, largest := newClient(t, Consumer, base, kgo.ConsumeTopics("t")), 0
			for left := len(records); left > 0; {
				fetches, size := consumer.PollFetches(ctx), 0
				must(t, fetches.Err())
				fetches.EachRecord(func(r *kgo.Record) { size += len(r.Value) })
				left, largest = left-fetches.NumRecords(), max(largest, size)
			}
			if largest < fetchBudget/3 || largest > fetchBudget*4/3 {
				t.Errorf("the largest fetch held %d bytes, and the budget is %d", largest, fetchBudget)
			}
		})
	}
}

func TestTroubleComesAndGoes(t *testing.T) {
	cluster, base := fake(t, 1)
	addr := base["bootstrap.servers"]
	ctx, client := patient(t), newClient(t, Admin, base)
	must(t, client.Check(ctx))
	must(t, client.Trouble())

	cluster.Close()
	for want := "Kafka at " + addr + " is unreachable: connection refused"; ; {
		must(t, ctx.Err())
		if err := client.Check(ctx); err != nil && err.Error() == want && plugin.ClassOf(client.Trouble(), plugin.ClassFatal) == plugin.ClassOutage {
			break
		}
	}
	fake(t, 1, kfake.Ports(int(netip.MustParseAddrPort(addr).Port())))
	must(t, client.Check(ctx))
	must(t, client.Trouble())
}

func TestTroubleNamesTheFix(t *testing.T) {
	authority := tlstest.NewAuthority(t, "authority")
	serve := func(name string) kfake.Opt {
		return kfake.TLS(&tls.Config{Certificates: []tls.Certificate{authority.Issue(t, name).TLS()}})
	}
	_, secure := fake(t, 1, serve("127.0.0.1"))
	_, misnamed := fake(t, 1, serve("elsewhere"))
	trusting := props{"security.protocol": "SSL", "ssl.truststore.certificates": authority.CertPEM()}
	must(t, newClient(t, Admin, with(secure, trusting)).Check(patient(t)))
	for want, config := range map[string]props{
		"ssl.truststore.location":               with(secure, props{"security.protocol": "SSL"}),
		"ssl.endpoint.identification.algorithm": with(misnamed, trusting),
		"set security.protocol to SSL":          secure,
	} {
		if err := newClient(t, Admin, config).Check(patient(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
