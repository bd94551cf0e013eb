package topics

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka"
)

func produceCommand(c *cluster) *cobra.Command {
	var topic, codec string
	var pairs []string
	cmd := &cobra.Command{
		Use:   "produce --topic NAME",
		Short: "Write each line of standard input to a topic",
		Long: `Write each line of standard input to a topic, as one record.

A line is [headers TAB] [key TAB] value. These --property keys shape it:
  parse.key, parse.headers   true if lines have that part
  key.separator              what follows the key (a tab)
  headers.delimiter          what follows the headers (a tab)
  headers.separator          what stands between two headers (a comma)
  headers.key.separator      what follows a header's name (a colon)
  null.marker                the text that stands for a null key, value or header
  ignore.error               true to take a line that lacks a part as it is`,
		Example: `  millrace topics produce --topic orders < orders.jsonl
  echo '7:{"id":7}' | millrace topics produce --topic orders --property parse.key=true --property key.separator=:`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var format lineFormat
			if err := readProperties(cmd, pairs, format.declare); err != nil {
				return err
			}
			fromFlags := map[string]string{}
			if codec != "" {
				fromFlags["compression.type"] = codec
			}
			settings, err := c.settings(cmd, kafka.Producer, nil, fromFlags)
			if err != nil {
				return err
			}
			client, err := connect(cmd.Context(), settings, kgo.DefaultProduceTopic(topic))
			if err != nil {
				return err
			}
			defer client.Close()
			defer troubleWatch(cmd, client)()
			return produce(cmd.Context(), client, cmd.InOrStdin(), format, settings.MaxRequestSize)
		},
	}
	topicFlag(cmd, &topic)
	cmd.Flags().StringArrayVar(&pairs, "property", nil, "how to read a line, as `key=value`; repeat it for more")
	cmd.Flags().StringVar(&codec, "compression-codec", "", "the `codec`: none, gzip, snappy, lz4 (the default) or zstd")
	return cmd
}

// produce returns once every line is acknowledged, or at the first that fails.
func produce(parent context.Context, client *kafka.Client, in io.Reader, format lineFormat, maxLine int) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	// A read from a terminal cannot be interrupted, so it has a goroutine that may be left behind.
	read := make(chan error, 1)
	go func() {
		read <- format.scan(in, maxLine, func(line int, record *kgo.Record) bool {
			client.Produce(ctx, record, func(_ *kgo.Record, err error) {
				if errors.Is(err, kerr.UnknownTopicOrPartition) {
					fail(fmt.Errorf("there is no topic %s, and the broker does not create topics on first use: run millrace topics create", record.Topic))
				} else if err != nil {
					fail(fmt.Errorf("line %d was not written: %w", line, client.Explain(err)))
				}
			})
			return ctx.Err() == nil
		})
	}()
	var err error
	select {
	case err = <-read:
		// The lines before a bad one are still written.
		_ = client.Flush(ctx) // it fails only with ctx, whose cause follows
	case <-ctx.Done():
	}
	switch unsent := client.BufferedProduceRecords(); {
	case parent.Err() != nil && unsent > 0:
		return fmt.Errorf("interrupted before Kafka acknowledged %d records", unsent)
	case parent.Err() == nil && ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

// lineFormat says how a line becomes a record.
type lineFormat struct {
	hasKey, hasHeaders, lenient                       bool
	afterKey, afterHeaders, betweenHeaders, afterName []byte
	null                                              []byte // nil if there is no marker
}

func (f *lineFormat) declare(p properties) {
	f.hasKey, f.hasHeaders, f.lenient = p.flag("parse.key", false), p.flag("parse.headers", false), p.flag("ignore.error", false)
	f.afterKey, f.afterHeaders = p.separator("key.separator", "\t"), p.separator("headers.delimiter", "\t")
	f.betweenHeaders, f.afterName = p.separator("headers.separator", ","), p.separator("headers.key.separator", ":")
	if marker := p.text("null.marker", ""); p.Has("null.marker") {
		f.null = []byte(marker)
	}
}

func (f *lineFormat) scan(in io.Reader, maxLine int, emit func(line int, record *kgo.Record) bool) error {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(nil, maxLine)
	line := 1
	for ; scanner.Scan(); line++ {
		record, err := f.parse(bytes.Clone(scanner.Bytes()))
		if err != nil {
			return fmt.Errorf("line %d %w", line, err)
		}
		if !emit(line, record) {
			return nil
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d bytes: raise the limit with --command-property max.request.size=BYTES", line, maxLine)
	}
	return scanner.Err()
}

func (f *lineFormat) parse(line []byte) (*kgo.Record, error) {
	record := &kgo.Record{Partition: kafka.AnyPartition}
	var missing error
	cut := func(text, separator []byte, property string) (before, after []byte) {
		before, after, found := bytes.Cut(text, separator)
		if !found {
			missing = fmt.Errorf("has no %q, the %s", separator, property)
			return nil, text
		}
		return before, after
	}
	if f.hasHeaders {
		var headers []byte
		if headers, line = cut(line, f.afterHeaders, "headers.delimiter"); len(f.orNull(headers)) > 0 {
			for header := range bytes.SplitSeq(headers, f.betweenHeaders) {
				name, value := cut(header, f.afterName, "headers.key.separator")
				if name == nil {
					name, value = value, nil
				}
				record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(name), Value: f.orNull(value)})
			}
		}
	}
	if f.hasKey {
		record.Key, line = cut(line, f.afterKey, "key.separator")
	}
	if missing != nil && !f.lenient {
		return nil, missing
	}
	record.Key, record.Value = f.orNull(record.Key), f.orNull(line)
	return record, nil
}

func (f *lineFormat) orNull(text []byte) []byte {
	if f.null != nil && bytes.Equal(text, f.null) {
		return nil
	}
	return text
}
