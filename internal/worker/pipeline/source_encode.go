package pipeline

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

const producerClass = "org.apache.kafka.clients.producer.KafkaProducer"

// encode fills j.out with a Kafka record for each item that has not failed.
func (j *job) encode(converters spec.Converters) {
	defer close(j.encoded)
	j.out = slices.Grow(j.out, len(j.items))[:len(j.items)]
	done := 0
	err := health.Guard(func() error {
		now := time.Now()
		for ; done < len(j.items); done++ {
			it := &j.items[done]
			if it.failure == nil {
				it.failure = j.encodeRecord(&j.out[done], &j.records[done], it, now, &converters)
			}
			if it.failure != nil && !it.failure.blamesRecord() {
				return it.failure.err
			}
			if done == 0 { // one allocation of about the right size, not a dozen that double
				j.bytes = slices.Grow(j.bytes, min(len(j.bytes)*len(j.items)*9/8, maxInFlight))
			}
		}
		return nil
	})
	if err != nil {
		j.items, j.err = j.items[:done], err
	}
}

func (j *job) encodeRecord(out *kgo.Record, rec *data.Record, it *item, now time.Time, converters *spec.Converters) *failure {
	*out = kgo.Record{Topic: rec.Topic, Partition: kafka.AnyPartition, Timestamp: now}
	partition, partitioned := rec.Partition.Get()
	millis, stamped := rec.Timestamp.Get()
	if partition < 0 || millis < 0 {
		return &failure{stage: stageProduce, class: producerClass, err: errors.New("a record's partition and timestamp cannot be negative")}
	}
	if partitioned {
		out.Partition = partition
	}
	if stamped {
		out.Timestamp = time.UnixMilli(millis)
	}

	var err error
	if out.Key, err = j.encodeValue(it.key, rec.Key); err != nil {
		return converterFailure(stageKey, converters.Key, err)
	}
	if out.Value, err = j.encodeValue(it.value, rec.Value); err != nil {
		return converterFailure(stageValue, converters.Value, err)
	}
	first := len(j.headers)
	for i, h := range rec.Headers {
		value, err := j.encodeValue(j.headerEncoders[int(it.firstHeader)+i], h.Value)
		if err != nil {
			return converterFailure(stageHeader, converters.Header, err)
		}
		j.headers = append(j.headers, kgo.RecordHeader{Key: h.Name, Value: value})
	}
	out.Headers = slices.Clip(j.headers[first:])
	return nil
}

// encodeValue appends to the job's one buffer. When that grows, earlier results keep the old array.
func (j *job) encodeValue(encoder plugin.Encoder, v data.Value) ([]byte, error) {
	if encoder == nil {
		return nil, nil
	}
	start := len(j.bytes)
	grown, err := encoder(j.bytes, v)
	if grown == nil || err != nil {
		return nil, err
	}
	j.bytes = grown
	return slices.Clip(grown[start:]), nil
}
