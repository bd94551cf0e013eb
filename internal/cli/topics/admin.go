package topics

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func listCommand(c *cluster) *cobra.Command {
	var excludeInternal bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the topics",
		Example: "  millrace topics list --bootstrap-server kafka:9093 --command-config client.properties",
		Args:    cobra.NoArgs,
		RunE: c.withAdmin(func(cmd *cobra.Command, admin *kadm.Client) error {
			topics, err := admin.ListTopicsWithInternal(cmd.Context())
			if excludeInternal {
				topics.FilterInternal()
			}
			for _, name := range topics.Names() {
				fmt.Fprintln(cmd.OutOrStdout(), name)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&excludeInternal, "exclude-internal", false, "leave out Kafka's own topics")
	return cmd
}

func createCommand(c *cluster) *cobra.Command {
	var (
		topic       string
		partitions  int32
		replicas    int16
		pairs       []string
		ifNotExists bool
	)
	cmd := &cobra.Command{
		Use:     "create --topic NAME",
		Short:   "Create a topic",
		Example: "  millrace topics create --topic orders --partitions 3 --replication-factor 1 --config cleanup.policy=compact",
		RunE: c.withAdmin(func(cmd *cobra.Command, admin *kadm.Client) error {
			values, err := keyValues("--config", pairs)
			if err != nil {
				return err
			}
			configs := map[string]*string{}
			for key, value := range values {
				configs[key] = &value
			}
			created, err := admin.CreateTopic(cmd.Context(), partitions, replicas, configs, topic)
			switch exists := errors.Is(err, kerr.TopicAlreadyExists); {
			case exists && ifNotExists:
				return nil
			case exists:
				return fmt.Errorf("topic %s exists already; --if-not-exists allows that", topic)
			case err != nil && created.ErrMessage != "":
				return fmt.Errorf("cannot create topic %s: %s", topic, created.ErrMessage)
			case err != nil:
				return fmt.Errorf("cannot create topic %s: %w", topic, err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Created topic %s.\n", topic)
			return nil
		}),
	}
	topicFlag(cmd, &topic)
	flags := cmd.Flags()
	flags.Int32Var(&partitions, "partitions", -1, "the `number` of partitions; -1 is the broker's default")
	flags.Int16Var(&replicas, "replication-factor", -1, "the `number` of replicas; -1 is the broker's default")
	flags.StringArrayVar(&pairs, "config", nil, "a topic setting as `key=value`; repeat it for more")
	flags.BoolVar(&ifNotExists, "if-not-exists", false, "succeed if the topic exists")
	return cmd
}

func deleteCommand(c *cluster) *cobra.Command {
	var topic string
	var ifExists bool
	cmd := &cobra.Command{
		Use:     "delete --topic NAME",
		Short:   "Delete a topic and its records",
		Example: "  millrace topics delete --topic orders",
		RunE: c.withAdmin(func(cmd *cobra.Command, admin *kadm.Client) error {
			if _, err := findTopic(cmd.Context(), admin, topic); ifExists && errors.Is(err, kerr.UnknownTopicOrPartition) {
				return nil
			} else if err != nil {
				return err
			}
			if _, err := admin.DeleteTopic(cmd.Context(), topic); err != nil {
				return fmt.Errorf("cannot delete topic %s: %w", topic, err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Deleted topic %s.\n", topic)
			return nil
		}),
	}
	topicFlag(cmd, &topic)
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "succeed if there is no such topic")
	return cmd
}

func describeCommand(c *cluster) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "describe --topic NAME",
		Short:   "Show a topic's settings, partitions and offsets",
		Example: "  millrace topics describe --topic orders",
		RunE:    c.withAdmin(func(cmd *cobra.Command, admin *kadm.Client) error { return describe(cmd, admin, name) }),
	}
	topicFlag(cmd, &name)
	return cmd
}

func describe(cmd *cobra.Command, admin *kadm.Client, name string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	topic, err := findTopic(ctx, admin, name)
	if err != nil {
		return err
	}
	described, err := admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return err
	}
	var configs []string
	for _, resource := range described {
		for _, config := range resource.Configs {
			if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
				configs = append(configs, config.Key+"="+config.MaybeValue())
			}
		}
	}
	slices.Sort(configs)
	fmt.Fprintf(out, "Topic: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s\n",
		name, len(topic.Partitions), topic.Partitions.NumReplicas(), strings.Join(configs, ","))

	// A partition without a leader has no offsets, and is what people run this command to find.
	starts, startErr := admin.ListStartOffsets(ctx, name)
	ends, endErr := admin.ListEndOffsets(ctx, name)
	for _, p := range topic.Partitions.Sorted() {
		fmt.Fprintf(out, "\tPartition: %d\tLeader: %d\tReplicas: %s\tIsr: %s\tStartOffset: %s\tEndOffset: %s\n",
			p.Partition, p.Leader, brokerList(p.Replicas), brokerList(p.ISR), offsetOf(starts, p), offsetOf(ends, p))
	}
	if startErr != nil {
		return startErr
	}
	return endErr
}

func offsetOf(offsets kadm.ListedOffsets, p kadm.PartitionDetail) string {
	if offset, ok := offsets.Lookup(p.Topic, p.Partition); ok && offset.Err == nil {
		return fmt.Sprint(offset.Offset)
	}
	return "unknown"
}

func brokerList(ids []int32) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
}
