package topics

import (
	"bufio"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recordFormat prints records as kafka-console-consumer does.
type recordFormat struct {
	parts                              []func(line []byte, r *kgo.Record) []byte
	between, betweenHeaders, end, null string
}

func (f *recordFormat) declare(p properties) {
	f.between, f.betweenHeaders, f.end = p.text("key.separator", "\t"), p.text("headers.separator", ","), p.text("line.separator", "\n")
	f.null = p.text("null.literal", p.text("null.marker", "null"))
	part := func(key string, byDefault bool, appendTo func([]byte, *kgo.Record) []byte) {
		if p.flag(key, byDefault) {
			f.parts = append(f.parts, appendTo)
		}
	}
	part("print.timestamp", false, appendTimestamp)
	part("print.partition", false, func(line []byte, r *kgo.Record) []byte { return appendNumber(line, "Partition:", int64(r.Partition)) })
	part("print.offset", false, func(line []byte, r *kgo.Record) []byte { return appendNumber(line, "Offset:", r.Offset) })
	part("print.headers", false, f.appendHeaders)
	part("print.key", false, func(line []byte, r *kgo.Record) []byte { return f.appendBytes(line, r.Key) })
	part("print.value", true, func(line []byte, r *kgo.Record) []byte { return f.appendBytes(line, r.Value) })
	for _, key := range []string{"key.deserializer", "value.deserializer", "headers.deserializer"} {
		const text = "org.apache.kafka.common.serialization.StringDeserializer"
		p.Choice(key, text, []string{text, "org.apache.kafka.common.serialization.ByteArrayDeserializer"}, "")
	}
}

func (f *recordFormat) write(out *bufio.Writer, r *kgo.Record) {
	line := out.AvailableBuffer()
	for i, appendTo := range f.parts {
		if i > 0 {
			line = append(line, f.between...)
		}
		line = appendTo(line, r)
	}
	_, _ = out.Write(append(line, f.end...)) // Flush reports the error
}

func (f *recordFormat) appendBytes(line, value []byte) []byte {
	if value == nil {
		return append(line, f.null...)
	}
	return append(line, value...)
}

func (f *recordFormat) appendHeaders(line []byte, r *kgo.Record) []byte {
	if len(r.Headers) == 0 {
		return append(line, "NO_HEADERS"...)
	}
	for i, header := range r.Headers {
		if i > 0 {
			line = append(line, f.betweenHeaders...)
		}
		line = f.appendBytes(append(append(line, header.Key...), ':'), header.Value)
	}
	return line
}

func appendTimestamp(line []byte, r *kgo.Record) []byte {
	switch r.Attrs.TimestampType() {
	case 0:
		return appendNumber(line, "CreateTime:", r.Timestamp.UnixMilli())
	case 1:
		return appendNumber(line, "LogAppendTime:", r.Timestamp.UnixMilli())
	}
	return append(line, "NO_TIMESTAMP"...)
}

func appendNumber(line []byte, label string, n int64) []byte {
	return strconv.AppendInt(append(line, label...), n, 10)
}
