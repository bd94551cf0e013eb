package relational

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

// signalOptions say where signals come from.
type signalOptions struct {
	tables     []TableID
	fromTables bool
	// topics holds the signal topic, if that channel is enabled.
	topics    []plugin.OwnTopic
	chunkRows int
}

func declareSignals(o *plugin.Options, prefix string) signalOptions {
	const channelsKey, tableKey, brokersKey = "signal.enabled.channels", "signal.data.collection", "signal.kafka.bootstrap.servers"
	s := signalOptions{chunkRows: o.Int("incremental.snapshot.chunk.size", 1024, "How many rows an incremental snapshot reads at once.", plugin.AtLeast(1))}
	for _, name := range o.List(tableKey, "", "The full name of a table with the columns id, type and data. A row inserted there is a signal.") {
		id, whole := ParseTableID(name)
		if s.tables = append(s.tables, id); !whole {
			o.Fault(tableKey, "%q is not a table's full name, such as shop.signals", name)
		}
	}
	topic := plugin.OwnTopic{
		Name:    cmp.Or(o.String("signal.kafka.topic", "", "The topic of signals, whose key is topic.prefix. Without one it is topic.prefix and -signal."), prefix+"-signal"),
		Group:   o.String("signal.kafka.groupId", "kafka-signal", "The consumer group that remembers which signals were read."),
		Brokers: o.String(brokersKey, "", "The brokers of the signal topic, if not the worker's.", plugin.Destination), BrokersKey: brokersKey,
		Consumer: plugin.DeclareClientOptions(o, "signal.consumer.", "Options of the client that reads the signal topic."),
	}
	for _, channel := range o.List(channelsKey, "source", "Where signals come from: source (the table), kafka, or both.") {
		switch strings.ToLower(channel) {
		case "source":
			s.fromTables = true
		case "kafka":
			s.topics = []plugin.OwnTopic{topic}
		default:
			o.Fault(channelsKey, "%q is not available: use source, kafka, or both", channel)
		}
	}
	o.Refuse("signals come from a table or a topic", "signal.file")
	o.Ignore("signals are read as they come", "signal.poll.interval.ms", "signal.kafka.poll.timeout.ms")
	o.Ignore("an incremental snapshot never writes to the database", "read.only", "incremental.snapshot.watermarking.strategy", "signal.emit.failure.max.retries", "signal.emit.failure.backoff.ms")
	o.Ignore("an incremental snapshot always follows schema changes", "incremental.snapshot.allow.schema.changes")
	return s
}

// OwnTopics implements plugin.TopicOwner.
func (s *Settings) OwnTopics() []plugin.OwnTopic { return slices.Clone(s.signals.topics) }

// SignalTables returns those of signal.data.collection. A connector's Check reports one that is missing.
func (s *Settings) SignalTables() []TableID { return s.signals.tables }

// IsSignalTable reports whether a table is one of them.
func (s *Settings) IsSignalTable(id TableID) bool { return slices.Contains(s.signals.tables, id) }

// inbox holds the messages of the signal topic.
type inbox struct {
	messages chan plugin.Message
	failure  chan error
	stop     func()
	// receipt is one past the offset of the last message dealt with, until a position says so; stored is the same once that position is stored.
	receipt int64
	stored  atomic.Int64
	wake    chan struct{}
}

func (c *Capture) listen(ctx context.Context) error {
	if c.stop = func() {}; len(c.settings.signals.topics) == 0 {
		return nil
	}
	topic, err := plugin.OpenTopic(ctx, c.host, c.settings.signals.topics[0].Name)
	if err != nil {
		return err
	}
	c.messages, c.failure, c.wake = make(chan plugin.Message, 16), make(chan error, 2), make(chan struct{}, 1)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		c.failure <- topic.Follow(ctx, func(m plugin.Message) error { return routine.Send(ctx, c.messages, m) })
	})
	running.Go(func() { c.failure <- c.commitSignals(ctx, topic) })
	c.stop = func() {
		cancel()
		running.Wait()
		topic.Close()
	}
	return nil
}

// commitSignals commits a signal only once an offset holds its effect. So a crash may repeat one, and loses none.
func (in *inbox) commitSignals(ctx context.Context, topic plugin.Topic) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-in.wake:
			if err := topic.Commit(ctx, in.stored.Load()-1); err != nil {
				return err
			}
		}
	}
}

// Close stops listening for signals.
func (c *Capture) Close() { c.stop() }

// takeReceipt returns what to call once the next position is stored, or nil.
func (in *inbox) takeReceipt() func() {
	next := in.receipt
	if in.receipt = 0; next == 0 {
		return nil
	}
	return func() {
		in.stored.Store(next)
		select {
		case in.wake <- struct{}{}:
		default:
		}
	}
}

func (c *Capture) readInbox() error {
	if len(c.failure) > 0 {
		return <-c.failure
	}
	for range len(c.messages) {
		m := <-c.messages
		var s signal
		if c.receipt = m.Offset + 1; string(m.Key) != c.settings.Prefix || len(m.Value) == 0 {
			continue
		}
		if json.Unmarshal(bytes.TrimPrefix(m.Value, []byte("\ufeff")), &s) != nil {
			c.log.Error(`Ignored a message of the signal topic that is not of the form {"id": "...", "type": "...", "data": {...}}`, "offset", m.Offset)
			continue
		}
		c.signal(s)
	}
	return nil
}

// signal is a request to a running connector.
type signal struct {
	ID   string          `json:"id"`
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

// signalData is what the signals carry.
type signalData struct {
	Tables       []string `json:"data-collections"`
	Type         string   `json:"type"`
	SurrogateKey string   `json:"surrogate-key"`
	Condition    string   `json:"additional-condition"`
	Conditions   []struct {
		Table  string `json:"data-collection"`
		Filter string `json:"filter"`
	} `json:"additional-conditions"`
	Message string `json:"message"`
}

// signalRow reads a row of the signal table, whose columns count by their places.
func (c *Capture) signalRow(row []data.Value) {
	switch {
	case !c.settings.signals.fromTables:
	case len(row) != 3:
		c.log.Error("Ignored a signal, since the signal table must have three columns: id, type and data")
	default:
		c.signal(signal{row[0].Text(), row[1].Text(), row[2].Bytes()})
	}
}

// signal never fails the task, which would meet the same signal at each start.
func (c *Capture) signal(s signal) {
	if err := c.obey(s); err != nil {
		c.log.Error("Ignored a signal: "+err.Error(), "id", s.ID)
	}
}

func (c *Capture) obey(s signal) error {
	if strings.HasPrefix(s.Type, "snapshot-window-") {
		return nil // Debezium's own, from before a hand-over.
	}
	var d signalData
	if len(bytes.TrimSpace(s.Data)) > 0 && json.Unmarshal(s.Data, &d) != nil {
		return errors.New(`its data is not JSON such as {"data-collections": ["shop.orders"]}`)
	}
	switch strings.ToLower(strings.TrimSpace(s.Type)) {
	case "execute-snapshot":
		return c.execute(s.ID, d)
	case "stop-snapshot":
		return c.stopSnapshot(d)
	case "pause-snapshot":
		c.Paused, c.window = len(c.queue) > 0, nil
		c.showIncremental()
	case "resume-snapshot":
		c.Paused = false
	case "log":
		c.log.Info(d.Message, "signal", s.ID)
	default:
		return errors.New("its type is none of execute-snapshot, stop-snapshot, pause-snapshot, resume-snapshot and log")
	}
	return nil
}

// named reports whether a signal's pattern or quoted name means a table.
func named(pattern string, id TableID) (bool, error) {
	if quoted, _ := ParseTableID(strings.TrimSpace(pattern)); quoted == id {
		return true, nil
	}
	filter, err := debezium.NewFilter([]string{strings.TrimSpace(pattern)}, false)
	if err != nil {
		return false, err
	}
	return filter.Allows(id.String())
}

// request returns what a signal asks for a table.
func (d signalData) request(signalID string, id TableID) (request, error) {
	r := request{ID: quoted(id), Condition: d.Condition, SurrogateKey: strings.Trim(d.SurrogateKey, "\"` "), SignalID: signalID}
	for _, condition := range d.Conditions {
		if applies, err := named(condition.Table, id); applies || err != nil {
			r.Condition = condition.Filter
			return r, err
		}
	}
	return r, nil
}

func (c *Capture) execute(signalID string, d signalData) error {
	blocking := strings.EqualFold(d.Type, "blocking")
	if !blocking && d.Type != "" && !strings.EqualFold(d.Type, "incremental") {
		return errors.New("the snapshot's type is neither incremental nor blocking")
	}
	var requests []request
	var tables []TableID
	for _, pattern := range d.Tables {
		for _, id := range c.tables {
			meant, err := named(pattern, id)
			if meant && err == nil && !slices.Contains(tables, id) {
				var r request
				r, err = d.request(signalID, id)
				requests, tables = append(requests, r), append(tables, id)
			}
			if err != nil {
				return err
			}
		}
	}
	if len(tables) == 0 {
		return errors.New("its data-collections match no captured table")
	}
	c.log.Info(fmt.Sprintf("A signal asks for a snapshot of %d tables", len(tables)), "id", signalID)
	if !blocking {
		c.queue, c.queueText = append(c.queue, requests...), ""
		return nil
	}
	if c.Request(tables...); c.Selects == nil {
		c.Selects = map[string]string{}
	}
	for i, id := range tables {
		c.Selects[id.String()] = requests[i].Condition
	}
	return nil
}

func (c *Capture) stopSnapshot(d signalData) error {
	for i, r := range slices.Backward(c.queue) {
		meant := len(d.Tables) == 0
		for _, pattern := range d.Tables {
			matches, err := named(pattern, r.table())
			if meant = meant || matches; err != nil {
				return err
			}
		}
		if meant {
			c.dequeue(i)
			c.log.Info("Stopped an incremental snapshot", "table", r.ID)
		}
	}
	return nil
}
