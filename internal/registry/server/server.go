// Package server is a Schema Registry for development. It speaks Confluent's REST
// API and keeps its state as Confluent's does, in the compacted topic _schemas.
// It is the topic's only writer: there is no election among several servers.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/internal/registry"
)

const (
	topic        = "_schemas"
	storeTimeout = 30 * time.Second
	// maxRecord stays below the largest batch that a broker takes by default.
	maxRecord = 990_000
)

// Format is a schema language that the registry accepts.
type Format = registry.Format

// Server is the registry, an http.Handler.
type Server struct {
	log     *slog.Logger
	kafka   *kgo.Client
	formats map[sr.SchemaType]Format
	mux     *http.ServeMux

	// writing is held by a request that may change the state, from its checks to its reply.
	writing sync.Mutex
	// unsure says that a record may have been stored without having been applied. It is under writing.
	unsure bool
	// applying is held to change the state, and by the other requests to read it.
	applying sync.RWMutex
	state
}

// Open creates the topic if need be and reads it. The registry accepts Avro, and the given formats.
func Open(ctx context.Context, brokers []string, log *slog.Logger, formats ...Format) (*Server, error) {
	kafka, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ClientID("millrace-registry"),
		kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	if err != nil {
		return nil, fmt.Errorf("schema registry: %w", err)
	}
	s := &Server{
		log: log, kafka: kafka,
		formats: map[sr.SchemaType]Format{sr.TypeAvro: avroschema.Format{Strict: true}},
		state:   state{subjects: map[string][]*entry{}, configs: map[string]config{}, modes: map[string]mode{}},
	}
	for _, format := range formats {
		s.formats[format.Type()] = format
	}
	s.route()
	_, err = kadm.NewClient(kafka).CreateTopic(ctx, 1, -1, map[string]*string{"cleanup.policy": new("compact")}, topic)
	if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
		kafka.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}})
		err = s.catchUp(ctx)
	}
	if err != nil {
		kafka.Close()
		return nil, fmt.Errorf("schema registry: topic %s: %w", topic, err)
	}
	return s, nil
}

// Close lets go of the broker. Whatever has been answered is stored already.
func (s *Server) Close() { s.kafka.Close() }

// catchUp applies all that the topic holds.
func (s *Server) catchUp(ctx context.Context) error {
	return s.store(ctx, change{key: recordKey{Type: keyNoop}})
}

// store appends changes to the topic and reads up to them, so that the state is
// never anything but what a restart would find.
func (s *Server) store(ctx context.Context, changes ...change) error {
	records := make([]*kgo.Record, len(changes))
	for i, c := range changes {
		record, err := c.record()
		if err != nil {
			return err
		}
		records[i] = record
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	s.unsure = true
	if err := s.kafka.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	for last, applied := records[len(records)-1].Offset, int64(-1); applied < last; {
		fetches := s.kafka.PollFetches(ctx)
		for _, record := range fetches.Records() {
			s.applying.Lock()
			err := s.apply(record.Key, record.Value)
			s.applying.Unlock()
			if err != nil { // anybody can write to the topic, and a stray record must not lock the schemas away
				s.log.Warn("The schema registry skipped a record that it cannot read", "topic", topic, "offset", record.Offset, "error", err)
			}
			applied = record.Offset
		}
		if err := fetches.Err(); err != nil {
			return err
		}
	}
	s.unsure = false
	return nil
}

func (c change) record() (record *kgo.Record, err error) {
	record = new(kgo.Record)
	if record.Key, err = json.Marshal(c.key); err == nil && c.value != nil {
		record.Value, err = json.Marshal(c.value)
	}
	if size := len(record.Key) + len(record.Value); size > maxRecord {
		return nil, fail(42209, "Schema is too large: it takes %d bytes to store, and the limit is %d", size, maxRecord)
	}
	return record, err
}
