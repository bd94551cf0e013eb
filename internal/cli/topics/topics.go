// Package topics is the millrace topics command, which takes the place of
// kafka-topics, kafka-console-producer and kafka-console-consumer.
package topics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// Command returns millrace topics, with its subcommands.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topics",
		Short: "List, create, write to and read Kafka topics",
		Long:  "List, create, write to and read Kafka topics, with the flags of kafka-topics and Kafka's console tools.",
		Example: `  millrace topics create --topic orders --partitions 3
  echo '{"id":1}' | millrace topics produce --topic orders
  millrace topics consume --topic orders --from-beginning --max-messages 1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	c := &cluster{}
	flags := cmd.PersistentFlags()
	flags.StringVar(&c.servers, serversFlag, "localhost:9092", "the Kafka to connect to, as `host:port`")
	flags.StringVar(&c.file, "command-config", "", "a properties `file` of Kafka client options, as for TLS and SASL (also --consumer.config, --producer.config)")
	flags.StringArrayVar(&c.properties, "command-property", nil, "a Kafka client option as `key=value` (also --consumer-property, --producer-property)")
	cmd.AddCommand(listCommand(c), describeCommand(c), createCommand(c), deleteCommand(c), produceCommand(c), consumeCommand(c))
	cmd.SetGlobalNormalizationFunc(canonicalFlag)
	cmd.SetFlagErrorFunc(explainFlag)
	return cmd
}

// explainFlag helps those who paste a line of kafka-topics, where the action is a flag.
func explainFlag(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if action := unknown.GetSpecifiedName(); slices.Contains([]string{"list", "describe", "create", "delete"}, action) {
			return fmt.Errorf("%w: leave it out, and begin with millrace topics %s", err, action)
		}
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

const serversFlag = "bootstrap-server"

// canonicalFlag accepts the names that Kafka's tools have had for the same flag.
func canonicalFlag(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "broker-list", "bootstrap-servers":
		return serversFlag
	case "consumer.config", "producer.config":
		return "command-config"
	case "consumer-property", "producer-property":
		return "command-property"
	case "formatter-property", "reader-property":
		return "property"
	}
	return pflag.NormalizedName(name)
}

// cluster holds the flags that say how to connect.
type cluster struct {
	servers, file string
	properties    []string
}

// settings layers, from weakest to strongest, a command's defaults, the file, single properties and flags.
func (c *cluster) settings(cmd *cobra.Command, role kafka.Role, defaults, fromFlags map[string]string) (*kafka.Settings, error) {
	layers := []kafka.Layer{{Props: defaults}}
	if c.file != "" {
		props, err := config.ReadProperties(c.file)
		if err != nil {
			return nil, err
		}
		layers = append(layers, kafka.Layer{Prefix: c.file + ": ", Props: props})
	}
	props, err := keyValues("--command-property", c.properties)
	if err != nil {
		return nil, err
	}
	if cmd.Flags().Changed(serversFlag) {
		props["bootstrap.servers"] = c.servers
	}
	settings, faults, notices := kafka.Parse(role, append(layers, kafka.Layer{Props: props}, kafka.Layer{Props: fromFlags})...)
	printNotices(cmd, notices)
	return settings, faults.Err()
}

// connect returns a client that has reached a broker.
func connect(ctx context.Context, settings *kafka.Settings, extra ...kgo.Opt) (*kafka.Client, error) {
	client, err := settings.NewClient(slog.New(slog.DiscardHandler), extra...)
	if err != nil {
		return nil, err
	}
	if err := client.Check(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

// withAdmin makes a command's RunE out of work that needs an admin client.
func (c *cluster) withAdmin(work func(*cobra.Command, *kadm.Client) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		settings, err := c.settings(cmd, kafka.Admin, nil, nil)
		if err != nil {
			return err
		}
		client, err := connect(cmd.Context(), settings)
		if err != nil {
			return err
		}
		defer client.Close()
		return client.Explain(work(cmd, kadm.NewClient(client.Client)))
	}
}

// troubleWatch prints a line when Kafka goes away, since the client then retries in silence.
func troubleWatch(cmd *cobra.Command, client *kafka.Client) (stop func()) {
	ticker, quit, done := time.NewTicker(time.Second), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		var shown string
		for {
			select {
			case <-quit:
				return
			case <-ticker.C:
			}
			if err := client.Trouble(); err == nil {
				shown = ""
			} else if err.Error() != shown {
				shown = err.Error()
				cmd.PrintErrln(shown + "; retrying")
			}
		}
	}()
	return func() {
		ticker.Stop()
		close(quit)
		<-done
	}
}

// topicFlag declares the --topic of a command that needs one.
func topicFlag(cmd *cobra.Command, topic *string) {
	cmd.Flags().StringVar(topic, "topic", "", "the topic's `name`")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) > 0:
			return fmt.Errorf("unexpected argument %q: name the topic with --topic", args[0])
		case *topic == "":
			return fmt.Errorf("name the topic, as in: %s --topic orders", cmd.CommandPath())
		case !kafka.ValidTopicName(*topic):
			return fmt.Errorf("%q cannot be a topic's name: use %s", *topic, kafka.TopicNameRule)
		}
		return nil
	}
}

// findTopic looks among all topics, since asking for one by name can create it.
func findTopic(ctx context.Context, admin *kadm.Client, name string) (kadm.TopicDetail, error) {
	topics, err := admin.ListTopicsWithInternal(ctx)
	if topic, found := topics[name]; found || err != nil {
		return topic, err
	}
	return kadm.TopicDetail{}, &missingTopicError{name, plugin.Nearest(name, topics.Names())}
}

type missingTopicError struct{ name, nearest string }

func (e *missingTopicError) Error() string {
	if e.nearest != "" {
		return fmt.Sprintf("there is no topic %s; did you mean %s?", e.name, e.nearest)
	}
	return fmt.Sprintf("there is no topic %s; millrace topics list shows those that you may see", e.name)
}

func (*missingTopicError) Unwrap() error { return kerr.UnknownTopicOrPartition }

func keyValues(flag string, pairs []string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%s takes key=value, and one has no equals sign", flag)
		}
		values[key] = value
	}
	return values, nil
}

func printNotices(cmd *cobra.Command, notices plugin.Faults) {
	if len(notices) > 0 {
		cmd.PrintErrln(notices.Error())
	}
}
