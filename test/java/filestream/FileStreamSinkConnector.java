package filestream;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** Appends each record's text to a file. Its twin is in test/rest/filestream. */
public class FileStreamSinkConnector extends SinkConnector {
    private Map<String, String> props;

    @Override public String version() { return "1"; }
    @Override public void start(Map<String, String> props) { this.props = props; }
    @Override public void stop() {}
    @Override public Class<? extends Task> taskClass() { return Writer.class; }
    @Override public List<Map<String, String>> taskConfigs(int maxTasks) { return Collections.nCopies(maxTasks, props); }
    @Override public boolean alterOffsets(Map<String, String> config, Map<TopicPartition, Long> offsets) { return true; }

    @Override public ConfigDef config() {
        return new ConfigDef().define("file", ConfigDef.Type.STRING, null, ConfigDef.Importance.LOW, "The file's path.");
    }

    /** The task. */
    public static class Writer extends SinkTask {
        private PrintStream out;

        @Override public String version() { return "1"; }
        @Override public void put(Collection<SinkRecord> records) { records.forEach(r -> out.println(r.value())); }

        @Override public void start(Map<String, String> props) {
            try {
                out = new PrintStream(new FileOutputStream(props.get("file"), true), true);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override public void stop() {
            if (out != null) {
                out.close();
            }
        }
    }
}
