package baseline;

import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.source.SourceConnector;

/**
 * The benchmark's stand-in for Confluent's JDBC source, which Maven Central does not serve. It reads one
 * table in incrementing mode, under the same option names.
 */
public final class TableConnector extends SourceConnector {
    private Map<String, String> options;

    public TableConnector() {}

    @Override
    public void start(Map<String, String> options) {
        this.options = options;
    }

    @Override
    public Class<? extends Task> taskClass() {
        return TableTask.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int maxTasks) {
        return List.of(options);
    }

    @Override
    public void stop() {}

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public String version() {
        return "1";
    }
}
