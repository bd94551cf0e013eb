package baseline;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Collection;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** Writes each batch through one prepared statement, in one transaction. All records have one schema. */
public final class UpsertTask extends SinkTask {
    private Map<String, String> options;
    private Connection connection;
    private PreparedStatement upsert;

    public UpsertTask() {}

    @Override
    public void start(Map<String, String> options) {
        this.options = options;
        try {
            connection = DriverManager.getConnection(options.get("connection.url"));
            connection.setAutoCommit(false);
        } catch (SQLException e) {
            throw new ConnectException(e);
        }
    }

    @Override
    public void put(Collection<SinkRecord> records) {
        if (records.isEmpty()) {
            return;
        }
        try {
            for (SinkRecord record : records) {
                List<Field> fields = record.valueSchema().fields();
                if (upsert == null) {
                    upsert = connection.prepareStatement(statement(fields));
                }
                for (Field field : fields) {
                    Object value = ((Struct) record.value()).get(field);
                    upsert.setObject(field.index() + 1, value instanceof Date date ? (Object) date.getTime() : value);
                }
                upsert.addBatch();
            }
            upsert.executeBatch();
            connection.commit();
        } catch (SQLException e) {
            throw new ConnectException(e);
        }
    }

    private String statement(List<Field> fields) {
        String key = options.get("pk.fields");
        return "INSERT INTO %s (%s) VALUES (?%s) ON CONFLICT (%s) DO UPDATE SET %s".formatted(
                options.get("table.name.format"),
                fields.stream().map(Field::name).collect(Collectors.joining(", ")),
                ", ?".repeat(fields.size() - 1),
                key,
                fields.stream().map(Field::name).filter(name -> !name.equals(key))
                        .map(name -> name + " = excluded." + name).collect(Collectors.joining(", ")));
    }

    @Override
    public void stop() {
        try {
            if (connection != null) {
                connection.close();
            }
        } catch (SQLException e) {
            throw new ConnectException(e);
        }
    }

    @Override
    public String version() {
        return "1";
    }
}
