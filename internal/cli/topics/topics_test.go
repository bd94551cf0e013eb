package topics_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/internal/cli/topics"
	"github.com/millrace-cdc/millrace/internal/kafka/broker"
)

type terminal struct {
	*testing.T
	broker *broker.Broker
}

func open(t *testing.T) terminal {
	t.Parallel()
	b, err := broker.Start(broker.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return terminal{t, b}
}

func (t terminal) exec(ctx context.Context, line string, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := topics.Command()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetArgs(append(strings.Fields(line), "--bootstrap-server", t.broker.Addr()))
	cmd.SetIn(in)
	cmd.SetOut(out)
	cmd.SetErr(out)
	return cmd.ExecuteContext(ctx)
}

// run checks that a command succeeds, and that its whole output matches a pattern.
func (t terminal) run(line, input, want string) {
	t.Helper()
	var out bytes.Buffer
	if err := t.exec(t.Context(), line, strings.NewReader(input), &out); err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	if !regexp.MustCompile("^" + want + "$").Match(out.Bytes()) {
		t.Errorf("%s printed %q, want %q", line, out.String(), want)
	}
}

func (t terminal) fails(line, input, want string) {
	t.Helper()
	if err := t.exec(t.Context(), line, strings.NewReader(input), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", line, err, want)
	}
}

func TestManageTopics(tt *testing.T) {
	t := open(tt)
	t.run("create --topic orders --partitions 2 --replication-factor 3 --config min.insync.replicas=1 --config cleanup.policy=compact,delete", "", "Created topic orders.\n")
	t.fails("create --topic orders", "", "exists already")
	t.fails("--create --partitions=1 --topic=orders", "", "begin with millrace topics create")
	t.run("create --topic orders --if-not-exists", "", "")
	t.run("produce --topic auto", "x\n", "")
	t.run("list", "", "auto\norders\n")
	t.run("describe --topic orders", "", "Topic: orders\tPartitionCount: 2\tReplicationFactor: 1\tConfigs: cleanup.policy=compact,delete,min.insync.replicas=1\n(\tPartition: .*EndOffset: 0\n){2}")
	t.run("describe --topic auto", "", ".*\n\tPartition: 0\tLeader: 0\tReplicas: 0\tIsr: 0\tStartOffset: 0\tEndOffset: 1\n")
	t.fails("delete --topic order", "", "there is no topic order; did you mean orders?")
	t.run("delete --topic orders", "", "Deleted topic orders.\n")
	t.run("delete --topic orders --if-exists", "", "")
	t.run("list", "", "auto\n")
}

func TestLinesRoundTrip(tt *testing.T) {
	t := open(tt)
	t.run("produce --topic t --property parse.key=true --property parse.headers=true --property key.separator=| --property null.marker=NIL",
		"a:1,b:NIL\tk|v|w\nNIL\tNIL|\r\nNIL\t|NIL", "")
	t.run("consume --topic t --from-beginning --max-messages 3", "", "v\\|w\n\nnull\n")
	t.run("consume --topic t --from-beginning --max-messages 3 --property print.key=true --property print.headers=true --property print.offset=true "+
		"--property print.partition=true --property print.timestamp=true --property key.separator=; --property null.literal=-", "",
		`CreateTime:\d{13};Partition:0;Offset:0;a:1,b:-;k;v\|w\n.*;Offset:1;NO_HEADERS;-;\n.*;Offset:2;NO_HEADERS;;-\n`)
}

func TestWhereReadingStarts(tt *testing.T) {
	t := open(tt)
	t.run("produce --topic t", "a\nb\nc\n", "")
	t.run("consume --topic t --timeout-ms 300", "", "")
	t.run("consume --topic t --partition 0 --offset 1 --max-messages 2", "", "b\nc\n")
	t.run("consume --topic t --group g --from-beginning --max-messages 1", "", "a\n")
	t.run("consume --topic t --consumer-property group.id=g --max-messages 2", "", "b\nc\n")
}

func TestBadLineStopsAfterTheGoodOnes(tt *testing.T) {
	t := open(tt)
	t.fails("produce --topic t --property parse.key=true", "k\tv\nbare\nk\tlater\n", `line 2 has no "\t", the key.separator`)
	t.run("produce --topic t --property parse.key=true --property ignore.error=true", "bare\n", "")
	t.run("consume --topic t --from-beginning --max-messages 2 --property print.key=true", "", "k\tv\nnull\tbare\n")
}

func TestInterruptEndsQuietly(tt *testing.T) {
	t := open(tt)
	t.run("produce --topic t", "a\n", "")
	for _, line := range []string{"consume --topic t --from-beginning", "produce --topic t"} {
		ctx, interrupt := context.WithCancel(t.Context())
		if err := t.exec(ctx, line, interrupter{interrupt, t.Context()}, interrupter{interrupt, nil}); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

// interrupter interrupts a command at its first output, or once it waits for input.
type interrupter struct {
	interrupt func()
	test      context.Context
}

func (i interrupter) Write(p []byte) (int, error) {
	i.interrupt()
	return len(p), nil
}

func (i interrupter) Read([]byte) (int, error) {
	i.interrupt()
	<-i.test.Done()
	return 0, io.EOF
}

func TestMistakes(tt *testing.T) {
	t := open(tt)
	t.run("create --topic orders --config max.message.bytes=70", "", ".*\n")
	file := filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(file, []byte("security.protocol=TLS\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"consume --topic ordres":               "did you mean orders?",
		"consume":                              "name the topic",
		"consume orders":                       "name the topic with --topic",
		"lsit":                                 `unknown command "lsit"`,
		"create --topic a/b":                   "cannot be a topic's name",
		"create --topic t --config x":          "--config takes key=value",
		"consume --topic orders --partition 4": "has no partition 4",
		"consume --topic orders --offset 4":    "add --partition",
		"consume --topic orders --partition 0 --offset -5": "is not allowed",
		"consume --topic orders --partition 0 --group g":   "not both",
		"consume --topic orders --isolation-level dirty":   "read_committed",
		"consume --topic orders --property print.key=yes":  "print.key",
		"consume --topic orders --consumer.config " + file: file + ": security.protocol",
		"list --command-config " + file + ".missing":       "no such file",
	} {
		t.fails(line, "", want)
	}
	t.fails("produce --topic orders", "too large for this topic\n", "line 1 was not written: MESSAGE_TOO_LARGE")
	t.fails("produce --topic orders", strings.Repeat("x", 2<<20), "line 1 is longer than")
	t.run("list --command-property request.timeout=5", "", "request.timeout: .*did you mean request.timeout.ms\\?\norders\n")

	t.broker.Close()
	for _, line := range []string{"list", "produce --topic t", "consume --topic t"} {
		t.fails(line, "", "Kafka at "+t.broker.Addr()+" is unreachable: connection refused")
	}
}
