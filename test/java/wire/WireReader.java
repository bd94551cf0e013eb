package wire;

import java.io.IOException;
import java.io.InputStream;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Date;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.utils.internals.ByteUtils;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.source.SourceRecord;

/** Reads what the Go package test/parity/wire writes; see there. */
public final class WireReader {
    private final ByteBuffer in;

    public WireReader(InputStream stream) throws IOException {
        in = ByteBuffer.wrap(stream.readAllBytes());
    }

    public boolean more() {
        return in.hasRemaining();
    }

    public long number() {
        return ByteUtils.readVarlong(in);
    }

    public boolean bool() {
        return number() != 0;
    }

    public byte[] bytes() {
        int length = (int) number();
        if (length < 0) {
            return null;
        }
        byte[] bytes = new byte[length];
        in.get(bytes);
        return bytes;
    }

    public String text() {
        return new String(bytes(), StandardCharsets.UTF_8);
    }

    public Map<String, String> config() {
        Map<String, String> config = new LinkedHashMap<>();
        for (long n = number(); n > 0; n--) {
            config.put(text(), text());
        }
        return config;
    }

    public Schema schema() {
        int tag = (int) number();
        if (tag == 0) {
            return null;
        }
        Schema.Type type = Schema.Type.values()[tag - 1];
        boolean optional = bool();
        String name = textOrNull();
        Integer version = bool() ? Integer.valueOf((int) number()) : null;
        String doc = textOrNull();
        Map<String, String> given = config();
        Map<String, String> parameters = given.isEmpty() ? null : given;
        List<Field> fields = type == Schema.Type.STRUCT ? new ArrayList<>() : null;
        for (long n = number(); n > 0; n--) {
            fields.add(new Field(text(), fields.size(), schema()));
        }
        Schema key = schema();
        Schema elem = schema();
        Object byDefault = value(new ConnectSchema(type, optional, null, name, version, doc, parameters, fields, key, elem));
        return new ConnectSchema(type, optional, byDefault, name, version, doc, parameters, fields, key, elem);
    }

    private String textOrNull() {
        String text = text();
        return text.isEmpty() ? null : text;
    }

    public Object value(Schema schema) {
        return switch (Kind.values()[(int) number()]) {
            case NULL -> null;
            case BOOL -> bool();
            case INT8 -> (byte) number();
            case INT16 -> (short) number();
            case INT32 -> (int) number();
            case INT64 -> number();
            case FLOAT32 -> (float) Double.longBitsToDouble(number());
            case FLOAT64, NUMBER -> Double.longBitsToDouble(number());
            case STRING -> text();
            case BYTES -> bytes();
            case DECIMAL -> new BigDecimal(new BigInteger(text()), (int) number());
            case INSTANT -> new Date(number());
            case ARRAY -> list(schema != null && schema.type() == Schema.Type.ARRAY ? schema.valueSchema() : null);
            case MAP -> map(schema != null && schema.type() == Schema.Type.MAP ? schema : null);
            case STRUCT -> struct(schema);
        };
    }

    private List<Object> list(Schema elem) {
        List<Object> list = new ArrayList<>();
        for (long n = number(); n > 0; n--) {
            list.add(value(elem));
        }
        return list;
    }

    private Map<Object, Object> map(Schema schema) {
        Map<Object, Object> map = new LinkedHashMap<>();
        for (long n = number(); n > 0; n -= 2) {
            map.put(value(schema == null ? null : schema.keySchema()), value(schema == null ? null : schema.valueSchema()));
        }
        return map;
    }

    private Struct struct(Schema schema) {
        Struct struct = new Struct(schema);
        for (Field field : schema.fields().subList(0, (int) number())) {
            Object value = value(field.schema());
            if (value != null) { // put refuses null for a required field, even one with a default
                struct.put(field, value);
            }
        }
        return struct;
    }

    public SchemaAndValue data() {
        Schema schema = schema();
        return new SchemaAndValue(schema, value(schema));
    }

    public SourceRecord record() {
        String topic = text();
        Integer partition = bool() ? Integer.valueOf((int) number()) : null;
        Long timestamp = bool() ? Long.valueOf(number()) : null;
        SchemaAndValue key = data();
        SchemaAndValue value = data();
        ConnectHeaders headers = new ConnectHeaders();
        for (long n = number(); n > 0; n--) {
            headers.add(text(), data());
        }
        return new SourceRecord(null, null, topic, partition, key.schema(), key.value(), value.schema(), value.value(), timestamp, headers);
    }
}
