package main

import (
	"bytes"
	"fmt"
	"hash/maphash"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// envelopes compares change events up to their clocks, and in any order, since a snapshot's chunks interleave.
type envelopes struct {
	clocks  []byte
	seed    maphash.Seed
	samples [][]byte
}

// newEnvelopes takes the text at which a value stops being the same in every run.
func newEnvelopes(clocks string) *envelopes {
	return &envelopes{clocks: []byte(clocks), seed: maphash.MakeSeed()}
}

// digest leaves out the job's name, which is in the names of the schemas.
func (e *envelopes) digest(t rig.T, kafka *rig.Kafka, topic, name string) string {
	var count, sum uint64
	kafka.Scan(t, topic, func(r *kgo.Record) {
		if len(e.samples) < 10_000 {
			e.samples = append(e.samples, bytes.Clone(r.Value))
		}
		value, _, _ := bytes.Cut(r.Value, e.clocks)
		count, sum = count+1, sum+maphash.Bytes(e.seed, bytes.ReplaceAll(append(bytes.Clone(r.Key), value...), []byte(name), nil))
	})
	return fmt.Sprintf("%d records whose hashes add up to %x", count, sum)
}

func (e *envelopes) produceRate(b *bench) float64 {
	if len(e.samples) == 0 {
		b.Fatalf("the producer's limit is measured on real records: put millrace or peer before limit in BENCH_SIDES")
	}
	return b.produceRate(func(i int) []byte { return e.samples[i%len(e.samples)] })
}
