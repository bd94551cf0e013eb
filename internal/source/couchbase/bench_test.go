package couchbase_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/dcpserver"
)

var errEnough = errors.New("all records have come")

type discard struct {
	plugintest.Host
	left, batches, positions int
}

func (d *discard) Emit(_ context.Context, batch *plugin.Batch) error {
	d.batches++
	d.positions += len(batch.Positions)
	if d.left -= len(batch.Records); d.left <= 0 {
		return errEnough
	}
	return nil
}

// BenchmarkStream reads documents of 1 kB. The time includes the test server's.
func BenchmarkStream(b *testing.B) {
	s := newShop(b, dcpserver.Options{Nodes: 2, Replicas: 1, VBuckets: 1024}, nil)
	delete(s.config, polling)
	delete(s.config, "couchbase.flow.control.buffer")
	value := []byte(`{"text":"` + strings.Repeat("x", 1000) + `"}`)
	for n := range b.N {
		s.Write(dcpserver.Document{Key: fmt.Sprint("order::", n), Value: value})
	}
	host := &discard{left: b.N}
	b.ReportAllocs()
	b.ResetTimer()
	if err := s.source().Run(b.Context(), plugin.TaskConfig{"couchbase.partitions": "0..1023"}, host); !errors.Is(err, errEnough) {
		b.Fatal(err)
	}
	b.ReportMetric(float64(b.N)/float64(host.batches), "records/batch")
	b.ReportMetric(float64(host.positions)/float64(b.N), "positions/op")
}
