package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	connectHeader  = "__connect.errors."
	millraceHeader = "__millrace.errors."
	// maxContextBytes keeps the reason from making a dead letter too large itself.
	maxContextBytes = 4 << 10
	logEvery        = 10 * time.Second
)

// letter is a bad record on its way to the dead-letter topic.
type letter struct {
	*failure
	record kgo.Record
	// where says for people what place says in headers.
	where   string
	place   []kgo.RecordHeader
	omitted []string
}

// sinkLetter holds the record exactly as it was read.
func sinkLetter(origin *data.Origin, f *failure) *letter {
	l := &letter{
		failure: f,
		record:  kgo.Record{Key: origin.Key, Value: origin.Value},
		where:   fmt.Sprintf("topic %s, partition %d, offset %d", origin.Topic, origin.Partition, origin.Offset),
		place: []kgo.RecordHeader{
			header(connectHeader+"topic", origin.Topic),
			header(connectHeader+"partition", strconv.Itoa(int(origin.Partition))),
			header(connectHeader+"offset", strconv.FormatInt(origin.Offset, 10)),
		},
	}
	if origin.Timestamp >= 0 {
		l.record.Timestamp = time.UnixMilli(origin.Timestamp)
	}
	for _, h := range origin.Headers {
		l.record.Headers = append(l.record.Headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
	}
	return l
}

// sourceLetter holds the record as JSON, since its own converter may be what failed.
func sourceLetter(rec *data.Record, position string, f *failure) *letter {
	l := &letter{
		failure: f,
		where:   fmt.Sprintf("source position %s, for topic %.300s", position, rec.Topic),
		place:   []kgo.RecordHeader{header(connectHeader+"topic", rec.Topic), header(millraceHeader+"position", position)},
	}
	shows := func(part plugin.Parts, name string) bool {
		if f.hidden&part != 0 {
			l.omitted = append(l.omitted, name)
		}
		return f.hidden&part == 0
	}
	if shows(plugin.KeyPart, "key") {
		l.record.Key = show(rec.KeySchema, rec.Key)
	}
	if shows(plugin.ValuePart, "value") {
		l.record.Value = show(rec.ValueSchema, rec.Value)
	}
	if len(rec.Headers) > 0 && shows(plugin.HeaderPart, "headers") {
		for _, h := range rec.Headers {
			l.record.Headers = append(l.record.Headers, kgo.RecordHeader{Key: h.Name, Value: show(h.Schema, h.Value)})
		}
	}
	return l
}

// show gives JSON, or for a value that breaks its own schema, a plain listing.
func show(schema *data.Schema, v data.Value) []byte {
	if v.IsNull() {
		return nil
	}
	text, err := jsonconv.AppendValue(nil, schema, v)
	if err != nil {
		return []byte(v.String())
	}
	return text
}

// describe words positions without secrets, since a partition may hold a connection string.
func (p *postOffice) describe(positions ...plugin.Position) string {
	var list []data.Value
	for _, at := range positions {
		list = append(list, data.Map([]data.Value{data.String("partition"), at.Partition, data.String("offset"), at.Offset}))
	}
	all := data.Array(list)
	if len(list) == 1 {
		all = list[0]
	}
	return p.task.Redactor.Text(string(show(nil, all)))
}

func header(name, text string) kgo.RecordHeader {
	return kgo.RecordHeader{Key: name, Value: []byte(text[:min(len(text), maxContextBytes)])}
}

// postOffice applies a task's errors.* options. One goroutine uses it.
type postOffice struct {
	task     *Task
	policy   spec.Errors
	lastLog  time.Time
	unlogged int
}

// verdict says whether a letter is to be sent, and gives the error that stops the task at it, if any.
func (p *postOffice) verdict(l *letter) (send bool, stop error) {
	if !p.policy.Tolerate {
		return p.policy.TopicNamed, l.stop(l.where, p.policy)
	}
	p.count(l, "dead letter: bad record", "topic", p.policy.Topic)
	return true, nil
}

// skipped counts a change that the source passed over, and returns its dead letter if the config asks for such.
func (p *postOffice) skipped(ctx context.Context, to *producer, s *plugin.Skipped) (*kgo.Record, error) {
	c := p.task.Connector
	l := sourceLetter(&s.Record, p.describe(s.Position), &failure{stage: stagePoll, class: c.TaskClass, err: s.Reason, hidden: hiddenBy(c.Steps)})
	p.task.Monitor.Skipped.Add(1)
	if !p.policy.Tolerate {
		p.count(l, "skipped (errors.tolerance=all would keep it as a dead letter): change")
		return nil, nil
	}
	p.count(l, "dead letter: skipped change", "topic", p.policy.Topic)
	return p.address(ctx, to, l)
}

// count notes a letter that does not stop the task, and logs it if it is time.
func (p *postOffice) count(l *letter, what string, details ...any) {
	p.task.Monitor.Errors.Add(1)
	if p.unlogged++; p.policy.LogEach || time.Since(p.lastLog) >= logEvery {
		details = append(details, "count", p.unlogged)
		if p.policy.LogContents {
			details = append(details, "key", string(l.record.Key), "value", string(l.record.Value))
		}
		p.task.Log.Warn(fmt.Sprintf("%s at %s: %v", what, l.where, l.err), details...)
		p.lastLog, p.unlogged = time.Now(), 0
	}
}

// address makes the Kafka record of a letter, leaving out as little as lets it fit the topic.
func (p *postOffice) address(ctx context.Context, to *producer, l *letter) (*kgo.Record, error) {
	topic, err := to.topic(ctx, p.policy.Topic, &spec.NewTopic{Partitions: 1, ReplicationFactor: p.policy.ReplicationFactor})
	if err != nil {
		return nil, fmt.Errorf("dead-letter topic: %w", err)
	}
	cuts := []struct {
		part string
		cut  func()
	}{
		{"value", func() { l.record.Value = nil }},
		{"headers", func() { l.record.Headers = nil }},
		{"key", func() { l.record.Key = nil }},
	}
	for i := 0; ; i++ {
		record := l.record
		record.Topic, record.Partition = p.policy.Topic, kafka.AnyPartition
		record.Headers = slices.Concat(record.Headers, p.context(l))
		if record.Value == nil && slices.Contains(l.omitted, "value") {
			record.Value = []byte{} // not a tombstone
		}
		err := topic.check(&record)
		if err == nil {
			p.task.Monitor.DeadLetters.Add(1)
			return &record, nil
		}
		if i == len(cuts) {
			return nil, plugin.Fatal(fmt.Errorf("dead-letter topic: %w", err))
		}
		if cuts[i].cut(); !slices.Contains(l.omitted, cuts[i].part) {
			l.omitted = append(l.omitted, cuts[i].part)
		}
	}
}

// context returns the headers with the position and the reason. A letter that lacks a part always has them.
func (p *postOffice) context(l *letter) []kgo.RecordHeader {
	if !p.policy.ContextHeaders && len(l.omitted) == 0 {
		return nil
	}
	const exception = "org.apache.kafka.connect.errors.DataException"
	reason := p.task.Redactor.Text(l.err.Error())
	headers := slices.Concat(l.place, []kgo.RecordHeader{
		header(connectHeader+"connector.name", p.task.Connector.Name),
		header(connectHeader+"task.id", strconv.Itoa(p.task.Number)),
		header(connectHeader+"stage", l.stage),
		header(connectHeader+"class.name", l.class),
		header(connectHeader+"exception.class.name", exception),
		header(connectHeader+"exception.message", reason),
		header(connectHeader+"exception.stacktrace", exception+": "+reason),
	})
	if len(l.omitted) > 0 {
		headers = append(headers, header(millraceHeader+"omitted", strings.Join(l.omitted, ",")))
	}
	return headers
}
