package baseline;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.transforms.Transformation;

/** The least that a transform of Replicate's messages must do. It stands in for Michelin's, whose jar is in no registry. */
public final class ReplicateRow<R extends ConnectRecord<R>> implements Transformation<R> {
    @Override
    public R apply(R record) {
        Struct message = (Struct) record.value();
        Struct row = message.getStruct("headers").getString("operation").equals("DELETE") ? null : message.getStruct("data");
        return record.newRecord(record.topic(), record.kafkaPartition(), record.keySchema(), record.key(), row == null ? null : row.schema(), row, record.timestamp());
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
