//go:build integration

// Package kafka_test holds Millrace's Kafka clients against a real broker and Kafka's own clients.
package kafka_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/cli/topics"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestEveryJavaOptionIsDeclared(t *testing.T) {
	lines := strings.Split(string(rig.Output(t, rig.Java(t, "KafkaClients", "options"), nil)), "\n")
	for i, role := range []kafka.Role{kafka.Producer, kafka.Consumer, kafka.Admin} {
		o := plugin.NewOptions(nil)
		kafka.Declare(o, role)
		keys := strings.Fields(lines[i])
		if !slices.Contains(keys, "bootstrap.servers") {
			t.Fatalf("Java listed %q", lines[i])
		}
		for _, key := range keys {
			if !slices.ContainsFunc(o.Definitions(), func(d plugin.Definition) bool { return d.Key == key || d.Prefix && strings.HasPrefix(key, d.Key) }) {
				t.Errorf("role %d does not declare %s", role, key)
			}
		}
	}
}

func TestRealBroker(t *testing.T) {
	c := startCluster(t)
	t.Run("logins", c.testLogins)
	t.Run("failed logins", c.testFailedLogins)
	t.Run("partitions", c.testPartitions)
	t.Run("compression", c.testCompression)
	t.Run("groups", c.testGroups)
	t.Run("expired offset", c.testExpiredOffset)
	t.Run("commands", c.testCommands)
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	t.Cleanup(cancel)
	return ctx
}

// client connects to the plaintext listener, unless props say otherwise.
func (c *cluster) client(t *testing.T, role kafka.Role, props rig.Props, extra ...kgo.Opt) *kafka.Client {
	t.Helper()
	return newClient(t, role, rig.Props{"bootstrap.servers": c.Addr}.With(props), extra...)
}

func newClient(t *testing.T, role kafka.Role, props rig.Props, extra ...kgo.Opt) *kafka.Client {
	t.Helper()
	settings, faults, _ := kafka.Parse(role, kafka.Layer{Props: props})
	rig.Must(t, faults.Err())
	client, err := settings.NewClient(slog.New(slog.DiscardHandler), extra...)
	rig.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (c *cluster) testPartitions(t *testing.T) {
	c.CreateTopic(t, "keys", 13)
	random := rand.NewChaCha8([32]byte{})
	var input bytes.Buffer
	records := make([]*kgo.Record, 3000)
	for i := range records {
		key := make([]byte, i%50)
		_, _ = random.Read(key)
		fmt.Fprintln(&input, hex.EncodeToString(key))
		records[i] = &kgo.Record{Topic: "keys", Key: key, Partition: kafka.AnyPartition}
	}
	rig.Output(t, rig.Java(t, "KafkaClients", "produce", c.Addr, "keys"), input.Bytes())
	java := map[string]int32{}
	c.Scan(t, "keys", func(r *kgo.Record) { java[string(r.Key)] = r.Partition })

	rig.Must(t, c.client(t, kafka.Producer, nil).ProduceSync(patient(t), records...).FirstErr())
	for _, r := range records {
		if want, ok := java[string(r.Key)]; !ok || r.Partition != want {
			t.Fatalf("key %x went to partition %d; Java wrote it (%t) to %d", r.Key, r.Partition, ok, want)
		}
	}
}

// The broker decompresses each batch to check it, so an acknowledgement shows that Java reads it.
func (c *cluster) testCompression(t *testing.T) {
	for i, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		props := rig.Props{"compression.type": codec, "compression.gzip.level": "9", "compression.lz4.level": "17", "compression.zstd.level": "19"}
		record := &kgo.Record{Topic: "codec-" + codec, Value: bytes.Repeat([]byte(codec), 50_000)}
		rig.Must(t, c.client(t, kafka.Producer, props).ProduceSync(patient(t), record).FirstErr())
		if got := c.Records(t, record.Topic)[0]; int(got.Attrs.CompressionType()) != i || !bytes.Equal(got.Value, record.Value) {
			t.Errorf("%s came back with codec %d", codec, got.Attrs.CompressionType())
		}
	}
}

func (c *cluster) testGroups(t *testing.T) {
	join := func(group string, props rig.Props, want int) {
		assigned := make(chan int, 100)
		c.client(t, kafka.Consumer, props, kgo.ConsumerGroup(group), kgo.ConsumeTopics("shared"),
			kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, added map[string][]int32) { assigned <- len(added["shared"]) }))
		for ctx, got := patient(t), 0; got != want; {
			select {
			case got = <-assigned:
			case <-ctx.Done():
				t.Fatalf("group %s gave us %d partitions, want %d", group, got, want)
			}
		}
	}
	c.CreateTopic(t, "shared", 6)
	java := rig.Start(t, "Java consumer", rig.Java(t, "KafkaClients", "join", c.Addr, "shared"))
	java.WaitForLog(t, "holding 6")
	join("shared", nil, 3)
	java.WaitForLog(t, "holding 3")
	join("by-the-broker", rig.Props{"group.protocol": "consumer"}, 6)
}

func (c *cluster) testExpiredOffset(t *testing.T) {
	ctx := patient(t)
	rig.Must(t, c.client(t, kafka.Producer, nil).ProduceSync(ctx, &kgo.Record{Topic: "aged"}, &kgo.Record{Topic: "aged"}, &kgo.Record{Topic: "aged"}).FirstErr())
	at := func(offset int64) (offsets kadm.Offsets) {
		offsets.AddOffset("aged", 0, offset, -1)
		return offsets
	}
	rig.Must(t, c.Admin.CommitAllOffsets(ctx, "aged", at(1)))
	deleted, err := c.Admin.DeleteRecords(ctx, at(2))
	rig.Must(t, errors.Join(err, deleted.Error()))
	if err := c.client(t, kafka.Consumer, nil, kgo.ConsumerGroup("aged"), kgo.ConsumeTopics("aged")).PollFetches(ctx).Err(); !errors.Is(err, kerr.OffsetOutOfRange) {
		t.Errorf("got %v", err)
	}
}

func (c *cluster) testCommands(t *testing.T) {
	file := c.password("SCRAM-SHA-512", secret).File(t)
	run := func(line, input, want string) error {
		var out bytes.Buffer
		cmd := topics.Command()
		cmd.SilenceUsage = true
		cmd.SetArgs(append(strings.Fields(line), "--command-config", file))
		cmd.SetIn(strings.NewReader(input))
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _ = cmd.ExecuteContext(ctx); !strings.Contains(out.String(), want) || want == "" && out.Len() > 0 {
			return fmt.Errorf("%s printed %q, want %q", line, out.String(), want)
		}
		return nil
	}
	const topic = " --topic couchbase.country.bucket.mutations.0"
	rig.Must(t, run("create --replication-factor 3"+topic, "", "only 1 broker"))
	rig.Must(t, run("create --config retention.days=1"+topic, "", "retention.days"))
	rig.Must(t, run("create --partitions 1 --replication-factor 1 --config min.insync.replicas=1"+topic, "", "Created topic"))
	rig.Eventually(t, "the topic", func() error { return run("list", "", "mutations.0\n") })
	rig.Must(t, run("produce --property parse.key=true --property key.separator=:"+topic, "1:Turkey\n2:Germany\n", ""))
	rig.Must(t, run("describe"+topic, "", "Configs: min.insync.replicas=1\n\tPartition: 0\tLeader: 1\tReplicas: 1\tIsr: 1\tStartOffset: 0\tEndOffset: 2\n"))
	rig.Must(t, run("consume --group cli --from-beginning --max-messages 1 --property print.key=true"+topic, "", "1\tTurkey\n"))
	rig.Must(t, run("consume --group cli --max-messages 1"+topic, "", "Germany\n"))
	rig.Must(t, run("consume"+topic+"0", "", "did you mean"))
	rig.Must(t, run("delete"+topic, "", "Deleted topic"))
}
