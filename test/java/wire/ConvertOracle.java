package wire;

import java.io.IOException;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;

/**
 * Answers the questions of test/parity/convert with Kafka's converters and the JDK.
 * A question is an operation, a config and the operation's input. An answer is
 * whether Java succeeded, and then its result.
 */
public final class ConvertOracle {
    private static final String TOPIC = "topic";

    private final WireReader in;
    private final WireWriter out = new WireWriter(System.out);
    private final Map<Map<String, String>, Object> converters = new HashMap<>();

    private ConvertOracle() throws IOException {
        in = new WireReader(System.in);
    }

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        ConvertOracle oracle = new ConvertOracle();
        while (oracle.in.more()) {
            oracle.answer(oracle.in.text(), oracle.in.config(), oracle.in.data());
        }
        oracle.out.flush();
    }

    private void answer(String operation, Map<String, String> config, SchemaAndValue input) throws IOException, ReflectiveOperationException {
        Object converter = config.isEmpty() ? null : converter(config);
        boolean header = "header".equals(config.get("converter.type"));
        SchemaAndValue result;
        try {
            result = switch (operation) {
                case "write" -> plain(write(converter, header, input));
                case "read" -> read(converter, header, (byte[]) input.value());
                case "rewrite" -> plain(write(converter, header, read(converter, header, (byte[]) input.value())));
                case "guess" -> guess(converter, (byte[]) input.value());
                case "order" -> plain(order((List<?>) input.value()));
                case "decimal" -> plain(decimal((String) input.value()));
                default -> throw new AssertionError(operation);
            };
        } catch (RuntimeException e) {
            out.bool(false);
            return;
        }
        out.bool(true);
        out.data(result.schema(), result.value());
    }

    private static SchemaAndValue plain(Object value) {
        return new SchemaAndValue(null, value);
    }

    private Object converter(Map<String, String> config) throws ReflectiveOperationException {
        Object converter = converters.get(config);
        if (converter == null) {
            converter = Class.forName(config.get("class")).getConstructor().newInstance();
            String part = config.get("converter.type");
            if (part.equals("header")) {
                ((HeaderConverter) converter).configure(config);
            } else {
                ((Converter) converter).configure(config, part.equals("key"));
            }
            converters.put(config, converter);
        }
        return converter;
    }

    private static byte[] write(Object converter, boolean header, SchemaAndValue data) {
        return header
            ? ((HeaderConverter) converter).fromConnectHeader(TOPIC, "name", data.schema(), data.value())
            : ((Converter) converter).fromConnectData(TOPIC, data.schema(), data.value());
    }

    private static SchemaAndValue read(Object converter, boolean header, byte[] bytes) {
        SchemaAndValue data = header
            ? ((HeaderConverter) converter).toConnectHeader(TOPIC, "name", bytes)
            : ((Converter) converter).toConnectData(TOPIC, bytes);
        return data == null ? SchemaAndValue.NULL : data;
    }

    /** Reads a header, and fails if writing it again would change it. */
    private static SchemaAndValue guess(Object converter, byte[] bytes) {
        SchemaAndValue data = read(converter, true, bytes);
        if (!Arrays.equals(write(converter, true, data), bytes)) {
            throw new IllegalStateException("the header changes");
        }
        return data;
    }

    /** Takes a capacity, then keys and values in turn. */
    private static Map<Object, Object> order(List<?> items) {
        Map<Object, Object> map = new HashMap<>((Integer) items.get(0));
        for (int i = 1; i < items.size(); i += 2) {
            map.put(items.get(i), items.get(i + 1));
        }
        return map;
    }

    private static List<Object> decimal(String text) {
        BigDecimal d = new BigDecimal(text);
        return List.of(d, d.toString(), d.toPlainString(), d.unscaledValue().toByteArray(), d.doubleValue());
    }
}
