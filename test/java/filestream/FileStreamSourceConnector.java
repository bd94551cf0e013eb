package filestream;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Sends each line of an ASCII file to a topic. Its twin is in test/rest/filestream. */
public class FileStreamSourceConnector extends SourceConnector {
    private Map<String, String> props;

    @Override public String version() { return "1"; }
    @Override public void start(Map<String, String> props) { this.props = props; }
    @Override public void stop() {}
    @Override public Class<? extends Task> taskClass() { return Reader.class; }
    @Override public List<Map<String, String>> taskConfigs(int maxTasks) { return List.of(props); }

    @Override public ConfigDef config() {
        return new ConfigDef()
            .define("file", ConfigDef.Type.STRING, null, ConfigDef.Importance.LOW, "The file's path.")
            .define("topic", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "The topic to write.");
    }

    @Override public boolean alterOffsets(Map<String, String> config, Map<Map<String, ?>, Map<String, ?>> offsets) {
        offsets.forEach((partition, offset) -> {
            if (offset != null && !(offset.get("position") instanceof Number n && n.longValue() >= 0)) {
                throw new ConnectException("an offset needs a position from 0");
            }
        });
        return true;
    }

    /** The task. */
    public static class Reader extends SourceTask {
        private Map<String, String> props;
        private Map<String, String> partition;
        private int at;

        @Override public String version() { return "1"; }
        @Override public void stop() {}

        @Override public void start(Map<String, String> props) {
            this.props = props;
            partition = Map.of("filename", props.get("file"));
            Map<String, Object> stored = context.offsetStorageReader().offset(partition);
            at = stored == null ? 0 : ((Number) stored.get("position")).intValue();
        }

        @Override public List<SourceRecord> poll() throws InterruptedException {
            Thread.sleep(20);
            List<SourceRecord> records = new ArrayList<>();
            try {
                String text = Files.readString(Path.of(props.get("file")));
                for (int end; (end = text.indexOf('\n', at)) >= 0; at = end + 1) {
                    records.add(new SourceRecord(partition, Map.of("position", end + 1L), props.get("topic"),
                        Schema.STRING_SCHEMA, text.substring(at, end)));
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            return records;
        }
    }
}
