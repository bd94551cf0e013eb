package wire;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** The answers of Kafka's own transforms and predicates. */
final class PluginSubjects {
    private PluginSubjects() {}

    /**
     * An input is a record and its offset, negative for a source's. The answer says
     * whether a record came out or the predicate held, and then has that record.
     */
    static TransformOracle.Subject plugin(String className, JsonNode config) throws ReflectiveOperationException {
        Configurable plugin = Class.forName(className).asSubclass(Configurable.class).getConstructor().newInstance();
        Map<String, String> settings = new HashMap<>();
        config.properties().forEach(setting -> settings.put(setting.getKey(), setting.getValue().asText()));
        plugin.configure(settings);
        return input -> {
            WireReader in = new WireReader(new ByteArrayInputStream(input.binaryValue()));
            SourceRecord record = in.record();
            long offset = in.number();
            ByteArrayOutputStream answer = new ByteArrayOutputStream();
            WireWriter out = new WireWriter(answer);
            if (offset < 0) {
                apply(plugin, record, out);
            } else {
                apply(plugin, new SinkRecord(record.topic(), record.kafkaPartition(), record.keySchema(), record.key(), record.valueSchema(),
                        record.value(), offset, record.timestamp(), TimestampType.CREATE_TIME, record.headers()), out);
            }
            out.flush();
            return TransformOracle.JSON.getNodeFactory().binaryNode(answer.toByteArray());
        };
    }

    @SuppressWarnings("unchecked") // the plugins take records of either kind
    private static <R extends ConnectRecord<R>> void apply(Configurable plugin, R record, WireWriter out) throws IOException {
        if (plugin instanceof Predicate) {
            out.bool(((Predicate<R>) plugin).test(record));
            return;
        }
        R result = ((Transformation<R>) plugin).apply(record);
        out.bool(result != null);
        if (result != null) {
            out.record(result);
        }
    }
}
