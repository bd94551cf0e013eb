package pipeline

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// foundLetter is a sink's dead letter that was read back.
type foundLetter struct {
	// record is the one that the letter was made of, at its place in the sink's topic.
	letter, record *kgo.Record
	// partial says that the letter lacks a part of the record.
	partial bool
	// inLog says that the topic still has the record, and superseded that it has a later one with the same key.
	inLog, superseded bool
}

// place is where a record lies.
type place struct {
	plugin.TopicPartition
	offset int64
}

func placeOf(r *kgo.Record) place {
	return place{plugin.TopicPartition{Topic: r.Topic, Partition: r.Partition}, r.Offset}
}

// pile is the letters of one round, one for each record.
type pile struct {
	letters []*foundLetter
	at      map[place]*foundLetter
	bytes   int
}

// add passes over the letters of other connectors. It returns false for one that does not say where it is from.
func (p *pile) add(letter *kgo.Record, connector string) (usable bool) {
	// A record that had been a dead letter before has such headers of its own, and the last ones count.
	told, own := map[string]string{}, len(letter.Headers)
	for i, h := range letter.Headers {
		if h.Key == connectHeader+"topic" {
			own = i
		}
	}
	for _, h := range letter.Headers[own:] {
		told[strings.TrimPrefix(h.Key, connectHeader)] = string(h.Value)
	}
	if name, named := told["connector.name"]; named && name != connector {
		return true
	}
	partition, partitionErr := strconv.ParseInt(told["partition"], 10, 32)
	offset, offsetErr := strconv.ParseInt(told["offset"], 10, 64)
	if partitionErr != nil || offsetErr != nil || offset < 0 {
		return false
	}
	l := &foundLetter{letter: letter, partial: told[millraceHeader+"omitted"] != "", record: &kgo.Record{
		Topic: told["topic"], Partition: int32(partition), Offset: offset, LeaderEpoch: -1,
		Key: letter.Key, Value: letter.Value, Headers: letter.Headers[:own], Timestamp: letter.Timestamp,
	}}
	if p.at == nil {
		p.at = map[place]*foundLetter{}
	}
	if p.at[placeOf(l.record)] == nil {
		p.at[placeOf(l.record)], p.letters, p.bytes = l, append(p.letters, l), p.bytes+sizeOf(letter)
	}
	return true
}

// verify looks in the sink's topics for each letter's record, and for later ones with its key.
// One that the sink has yet to read counts too, for it will be written after the replay.
func (p *pile) verify(ctx context.Context, t *Task, client *kafka.Client) error {
	type keyIn struct {
		plugin.TopicPartition
		key string
	}
	var topics []string
	oldest, byKey := map[plugin.TopicPartition]int64{}, map[keyIn][]*foundLetter{}
	for at, l := range p.at {
		if offset, known := oldest[at.TopicPartition]; !known || at.offset < offset {
			oldest[at.TopicPartition] = at.offset
		}
		if !slices.Contains(topics, at.Topic) {
			topics = append(topics, at.Topic)
		}
		if k := (keyIn{at.TopicPartition, string(l.record.Key)}); l.record.Key != nil {
			byKey[k] = append(byKey[k], l)
		}
	}
	for _, letters := range byKey {
		slices.SortFunc(letters, func(a, b *foundLetter) int { return int(a.record.Offset - b.record.Offset) })
		for _, l := range letters[:len(letters)-1] { // even if the topic has lost them all
			l.superseded = true
		}
	}
	held, err := spansOf(ctx, client, topics...)
	if err != nil {
		return err
	}
	wanted := spans{}
	for tp, offset := range oldest {
		wanted[tp] = span{max(offset, held[tp].from), held[tp].to}
	}
	return t.scan(ctx, wanted, func(r *kgo.Record) error {
		at := placeOf(r)
		if l := p.at[at]; l != nil && l.partial {
			l.record, l.inLog = r, true
		} else if l != nil { // the topic may have been made anew
			l.inLog = bytes.Equal(r.Key, l.record.Key) && bytes.Equal(r.Value, l.record.Value)
		}
		if letters := byKey[keyIn{at.TopicPartition, string(r.Key)}]; r.Key != nil && len(letters) > 0 {
			last := letters[len(letters)-1]
			last.superseded = last.superseded || last.record.Offset < r.Offset
		}
		return nil
	})
}
