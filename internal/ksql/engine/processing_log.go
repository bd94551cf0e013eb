package engine

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
)

// production is the failure of a record that the sink topic would refuse. Its number is that of ksqlDB's log.
const production plan.FailureKind = 2

const (
	failureKinds = 4
	// remindEvery is how often a query's failures get a line in the worker's log.
	remindEvery = 10 * time.Second
)

func stepNames() [failureKinds]string {
	return [...]string{plan.Deserialization: "deserialization", plan.Processing: "processing", production: "production", plan.Serialization: "serialization"}
}

// fault is a failure with the record that it is about.
type fault struct {
	plan.Failure
	origin *data.Origin
}

func (f fault) String() string {
	return fmt.Sprintf("%s failed at topic %s, partition %d, offset %d: %.4000v", stepNames()[f.Kind], f.origin.Topic, f.origin.Partition, f.origin.Offset, f.Err)
}

// processingLog writes one query's failures to the log's topic, for one goroutine.
type processingLog struct {
	settings         logSettings
	query, sinkTopic string
	log              *slog.Logger
	reminded         time.Time
}

func (l *processingLog) send(ctx context.Context, output *pipeline.Output, faults []fault) (*pipeline.Delivery, error) {
	if time.Since(l.reminded) >= remindEvery {
		l.reminded = time.Now()
		l.log.Warn(fmt.Sprintf("%s. Topic %s has every such failure", faults[0], l.settings.topic))
	}
	if faults[0].origin.Topic == l.settings.topic { // entries about entries would never end
		return output.Send(ctx, nil), nil
	}
	check, err := output.Topic(ctx, l.settings.topic, l.settings.create)
	if err != nil {
		return nil, fmt.Errorf("the processing log: %w", err)
	}
	records := make([]kgo.Record, len(faults))
	for i, f := range faults {
		if records[i] = l.record(f, l.settings.includeRows); check(&records[i]) != nil {
			records[i] = l.record(f, false) // the position still leads to the bytes
		}
	}
	return output.Send(ctx, records), nil
}

// record is an entry in ksqlDB's form, with the query and the position added.
func (l *processingLog) record(f fault, withBytes bool) kgo.Record {
	type object = map[string]any
	target, raw := "value", f.origin.Value
	if f.Key {
		target, raw = "key", f.origin.Key
	}
	var bytes any
	if withBytes {
		bytes = base64.StdEncoding.EncodeToString(raw)
	}
	why, cause := f.String(), []string{fmt.Sprintf("%.4000v", f.Err)}
	message := object{"type": int(f.Kind), "deserializationError": nil, "recordProcessingError": nil, "productionError": nil, "serializationError": nil, "kafkaStreamsError": nil}
	switch f.Kind {
	case plan.Deserialization:
		message["deserializationError"] = object{"target": target, "errorMessage": why, "recordB64": bytes, "cause": cause, "topic": f.origin.Topic}
	case plan.Processing:
		message["recordProcessingError"] = object{"errorMessage": why, "record": bytes, "cause": cause}
	case plan.Serialization:
		message["serializationError"] = object{"target": target, "errorMessage": why, "record": bytes, "cause": cause, "topic": l.sinkTopic}
	default:
		message["productionError"] = object{"errorMessage": why}
	}
	now := time.Now().UnixMilli()
	value, _ := entity.Marshal(object{ // strings and numbers can always be written
		"logger": "processing." + l.query, "level": "ERROR", "time": now, "message": message,
		"queryId": l.query, "topic": f.origin.Topic, "partition": f.origin.Partition, "offset": f.origin.Offset,
	})
	return kafkaRecord(l.settings.topic, nil, value, now, nil)
}

// declaration is the statement that makes a stream of the log.
func (s logSettings) declaration() string {
	const details = "errorMessage STRING, cause ARRAY<STRING>"
	with := "KAFKA_TOPIC = " + syntax.QuoteString(s.topic) + ", KEY_FORMAT = 'NONE', VALUE_FORMAT = 'JSON'"
	return "CREATE STREAM IF NOT EXISTS " + syntax.Quote(s.stream) + " (logger STRING, level STRING, `TIME` BIGINT, message STRUCT<`TYPE` INT, " +
		"deserializationError STRUCT<target STRING, " + details + ", recordB64 STRING, `topic` STRING>, " +
		"recordProcessingError STRUCT<" + details + ", record STRING>, productionError STRUCT<errorMessage STRING>, " +
		"serializationError STRUCT<target STRING, " + details + ", record STRING, `topic` STRING>, kafkaStreamsError STRUCT<threadName STRING, " + details + ">>, " +
		"queryId STRING, `TOPIC` STRING, `PARTITION` INT, `OFFSET` BIGINT) WITH (" + with + ");"
}
