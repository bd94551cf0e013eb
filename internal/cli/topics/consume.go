package topics

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka"
)

// commitPatience bounds the last commit, which runs after an interrupt too.
const commitPatience = 10 * time.Second

type consumer struct {
	topic, group, offset, isolation string
	partition                       int32
	fromBeginning                   bool
	maxMessages, timeoutMillis      int
	pairs                           []string
	format                          recordFormat
}

func consumeCommand(c *cluster) *cobra.Command {
	var r consumer
	cmd := &cobra.Command{
		Use:   "consume --topic NAME",
		Short: "Print a topic's records",
		Long: `Print a topic's records, one on a line, until interrupted. It starts with new records unless told otherwise.

These --property keys shape a line:
  print.timestamp, print.partition, print.offset, print.headers, print.key
                      true to print that part before the value
  print.value         false to leave out the value
  key.separator       what stands between the parts (a tab)
  headers.separator   what stands between two headers (a comma)
  line.separator      what follows a record (a line break)
  null.literal        what a null is printed as (null)`,
		Example: `  millrace topics consume --topic orders --from-beginning
  millrace topics consume --topic orders --partition 0 --offset 42 --max-messages 1 --property print.key=true
  millrace topics consume --topic orders.dlq --from-beginning --timeout-ms 2000 --property print.headers=true`,
		RunE: func(cmd *cobra.Command, _ []string) error { return r.run(cmd, c) },
	}
	topicFlag(cmd, &r.topic)
	flags := cmd.Flags()
	flags.BoolVar(&r.fromBeginning, "from-beginning", false, "start with the oldest record, unless the group has an offset")
	flags.Int32Var(&r.partition, "partition", 0, "read only the partition with this `number`")
	flags.StringVar(&r.offset, "offset", "", "where to start in that partition: a `number`, earliest or latest")
	flags.IntVar(&r.maxMessages, "max-messages", 0, "stop after this `number` of records")
	flags.IntVar(&r.timeoutMillis, "timeout-ms", 0, "stop when no record has come for this many `milliseconds`")
	flags.StringVar(&r.group, "group", "", "join the consumer group of this `name`, and commit what is printed")
	flags.StringVar(&r.isolation, "isolation-level", "", "the `level`: read_committed (the default) or read_uncommitted")
	flags.StringArrayVar(&r.pairs, "property", nil, "how to print a record, as `key=value`; repeat it for more")
	cmd.MarkFlagsMutuallyExclusive("from-beginning", "offset")
	return cmd
}

func (r *consumer) run(cmd *cobra.Command, c *cluster) error {
	if err := readProperties(cmd, r.pairs, r.format.declare); err != nil {
		return err
	}
	fromFlags := map[string]string{}
	if r.fromBeginning {
		fromFlags["auto.offset.reset"] = "earliest"
	}
	if r.group != "" {
		fromFlags["group.id"] = r.group
	}
	if r.isolation != "" {
		fromFlags["isolation.level"] = r.isolation
	}
	settings, err := c.settings(cmd, kafka.Consumer, map[string]string{"auto.offset.reset": "latest", "allow.auto.create.topics": "false"}, fromFlags)
	if err != nil {
		return err
	}
	r.group = settings.GroupID
	options, err := r.subscription(cmd, settings)
	if err != nil {
		return err
	}
	client, err := connect(cmd.Context(), settings, options...)
	if err != nil {
		return err
	}
	defer client.Close()
	defer troubleWatch(cmd, client)()
	return r.print(cmd, client)
}

// subscription checks the flags against the topic, and returns the options that read it.
func (r *consumer) subscription(cmd *cobra.Command, settings *kafka.Settings) ([]kgo.Opt, error) {
	onePartition := cmd.Flags().Changed("partition")
	switch {
	case onePartition && r.group != "":
		return nil, errors.New("a group assigns partitions itself: give --partition or a group, not both")
	case !onePartition && r.offset != "":
		return nil, errors.New("an offset belongs to one partition: add --partition 0, or another")
	}
	start, err := r.start()
	if err != nil {
		return nil, err
	}
	client, err := connect(cmd.Context(), settings)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	topic, err := findTopic(cmd.Context(), kadm.NewClient(client.Client), r.topic)
	if err != nil {
		return nil, client.Explain(err)
	}
	options := []kgo.Opt{kgo.ConsumeTopics(r.topic)}
	switch _, exists := topic.Partitions[r.partition]; {
	case onePartition && !exists:
		return nil, fmt.Errorf("topic %s has no partition %d: its last is %d", r.topic, r.partition, len(topic.Partitions)-1)
	case onePartition:
		return []kgo.Opt{kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.topic: {r.partition: start}})}, nil
	case r.group != "":
		options = append(options, kgo.ConsumerGroup(r.group), kgo.AutoCommitMarks())
		if settings.InstanceID != "" {
			options = append(options, kgo.InstanceID(settings.InstanceID))
		}
	}
	return options, nil
}

func (r *consumer) start() (kgo.Offset, error) {
	switch start := kgo.NewOffset(); {
	case r.fromBeginning || r.offset == "earliest":
		return start.AtStart(), nil
	case r.offset == "" || r.offset == "latest":
		return start.AtEnd(), nil
	}
	n, err := strconv.ParseUint(r.offset, 10, 63)
	if err != nil {
		err = fmt.Errorf("--offset %s is not allowed: use a number from 0, earliest or latest", r.offset)
	}
	return kgo.NewOffset().At(int64(n)), err
}

func (r *consumer) print(cmd *cobra.Command, client *kafka.Client) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	var err error
	for printed := 0; err == nil && (r.maxMessages <= 0 || printed < r.maxMessages); {
		var records []*kgo.Record
		records, err = r.poll(cmd.Context(), client, r.maxMessages-printed)
		for _, record := range records {
			r.format.write(out, record)
		}
		if err := out.Flush(); err != nil {
			return err
		}
		client.MarkCommitRecords(records...)
		printed += len(records)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded): // silence ends the command well, unless an outage caused it
		err = client.Trouble()
	case errors.Is(err, context.Canceled):
		err = nil
	}
	if err == nil && r.group != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), commitPatience)
		defer cancel()
		err = client.CommitMarkedOffsets(ctx)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", r.topic, client.Explain(err))
	}
	return nil
}

func (r *consumer) poll(ctx context.Context, client *kafka.Client, limit int) ([]*kgo.Record, error) {
	if r.timeoutMillis > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(r.timeoutMillis)*time.Millisecond)
		defer cancel()
	}
	fetches := client.PollRecords(ctx, limit)
	return fetches.Records(), fetches.Err()
}
