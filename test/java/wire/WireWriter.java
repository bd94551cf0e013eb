package wire;

import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.common.utils.internals.ByteUtils;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.header.Header;

/** Writes what the Go package test/parity/wire reads; see there. */
public final class WireWriter {
    private final DataOutputStream out;

    public WireWriter(OutputStream stream) {
        out = new DataOutputStream(new BufferedOutputStream(stream));
    }

    public void flush() throws IOException {
        out.flush();
    }

    public void number(long n) throws IOException {
        ByteUtils.writeVarlong(n, out);
    }

    public void bool(boolean b) throws IOException {
        number(b ? 1 : 0);
    }

    public void bytes(byte[] bytes) throws IOException {
        number(bytes == null ? -1 : bytes.length);
        if (bytes != null) {
            out.write(bytes);
        }
    }

    public void text(String text) throws IOException {
        bytes(text == null ? null : text.getBytes(StandardCharsets.UTF_8));
    }

    public void config(Map<String, String> config) throws IOException {
        number(config.size());
        for (Map.Entry<String, String> entry : config.entrySet()) {
            text(entry.getKey());
            text(entry.getValue());
        }
    }

    private void optional(Number n) throws IOException {
        bool(n != null);
        if (n != null) {
            number(n.longValue());
        }
    }

    public void schema(Schema schema) throws IOException {
        if (schema == null) {
            number(0);
            return;
        }
        Schema.Type type = schema.type();
        number(type.ordinal() + 1);
        bool(schema.isOptional());
        text(schema.name());
        optional(schema.version());
        text(schema.doc());
        config(schema.parameters() == null ? Map.of() : schema.parameters());
        List<Field> fields = type == Schema.Type.STRUCT ? schema.fields() : List.of();
        number(fields.size());
        for (Field field : fields) {
            text(field.name());
            schema(field.schema());
        }
        schema(type == Schema.Type.MAP ? schema.keySchema() : null);
        schema(type == Schema.Type.MAP || type == Schema.Type.ARRAY ? schema.valueSchema() : null);
        value(schema.defaultValue());
    }

    public void value(Object value) throws IOException {
        switch (value) {
            case null -> number(Kind.NULL.ordinal());
            case Boolean b -> tagged(Kind.BOOL, b ? 1 : 0);
            case Byte n -> tagged(Kind.INT8, n);
            case Short n -> tagged(Kind.INT16, n);
            case Integer n -> tagged(Kind.INT32, n);
            case Long n -> tagged(Kind.INT64, n);
            case Float f -> tagged(Kind.FLOAT32, Double.doubleToLongBits(f));
            case Double f -> tagged(Kind.FLOAT64, Double.doubleToLongBits(f));
            case Date date -> tagged(Kind.INSTANT, date.getTime());
            case ByteBuffer buffer -> value(Utils.toArray(buffer));
            case String text -> {
                number(Kind.STRING.ordinal());
                text(text);
            }
            case byte[] bytes -> {
                number(Kind.BYTES.ordinal());
                bytes(bytes);
            }
            case BigDecimal decimal -> {
                number(Kind.DECIMAL.ordinal());
                text(decimal.unscaledValue().toString());
                number(decimal.scale());
            }
            case List<?> list -> items(Kind.ARRAY, list.stream());
            case Map<?, ?> map -> items(Kind.MAP, map.entrySet().stream().flatMap(e -> Stream.of(e.getKey(), e.getValue())));
            case Struct struct -> items(Kind.STRUCT, struct.schema().fields().stream().map(f -> struct.getWithoutDefault(f.name())));
            default -> throw new IllegalArgumentException("no Connect value: " + value.getClass());
        }
    }

    private void tagged(Kind kind, long n) throws IOException {
        number(kind.ordinal());
        number(n);
    }

    private void items(Kind kind, Stream<?> stream) throws IOException {
        List<?> items = stream.toList();
        tagged(kind, items.size());
        for (Object item : items) {
            value(item);
        }
    }

    public void data(Schema schema, Object value) throws IOException {
        schema(schema);
        value(value);
    }

    public void record(ConnectRecord<?> record) throws IOException {
        text(record.topic());
        optional(record.kafkaPartition());
        optional(record.timestamp());
        data(record.keySchema(), record.key());
        data(record.valueSchema(), record.value());
        number(record.headers().size());
        for (Header header : record.headers()) {
            text(header.key());
            data(header.schema(), header.value());
        }
    }
}
