package main

import (
	"context"
	"encoding/binary"
	"log/slog"
	"math"
	"net/http/httptest"

	"github.com/millrace-cdc/millrace/internal/registry/server"
	"github.com/millrace-cdc/millrace/test/rig"
)

// avro is jdbc-source with Avro and a registry in place of JSON. Confluent's converter
// is not on Maven Central, so the peer has a bare Avro writer, which does less.
func avro(b *bench) scenario {
	registry, err := server.Open(context.Background(), []string{b.kafka.Addr}, slog.New(slog.DiscardHandler))
	rig.Must(b, err)
	b.Cleanup(registry.Close)
	web := httptest.NewServer(registry)
	b.Cleanup(web.Close)
	s := b.tableRead(tableRead{
		options:     rig.Props{"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": web.URL},
		peerOptions: rig.Props{"value.converter": "baseline.BareAvroConverter"},
		topicSuffix: "_orders",
		value:       order.avro,
	})
	s.peer.name = "a baseline JDBC task and Avro writer on the Java worker"
	return s
}

// avro returns the record's value under the first schema id of a registry.
func (o order) avro() []byte {
	counted := func(out, b []byte) []byte { return append(binary.AppendVarint(out, int64(len(b))), b...) }
	out := binary.AppendVarint([]byte{0, 0, 0, 0, 1}, o.id)
	out = counted(binary.AppendVarint(out, int64(o.customer)), []byte(o.sku))
	if o.note == nil {
		out = binary.AppendVarint(out, 0)
	} else {
		out = counted(binary.AppendVarint(out, 1), []byte(*o.note))
	}
	out = binary.LittleEndian.AppendUint64(counted(out, o.unscaled()), math.Float64bits(o.weight))
	if out = append(out, 0); o.paid {
		out[len(out)-1] = 1
	}
	return binary.AppendVarint(out, o.placed.UnixMilli())
}
