package baseline;

import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Calendar;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TimeZone;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Streams the rows above the stored id through one cursor, a batch for each poll. */
public final class TableTask extends SourceTask {
    private final Calendar utc = Calendar.getInstance(TimeZone.getTimeZone("UTC"));
    private final Map<String, String> partition = new HashMap<>();
    private String table;
    private String topic;
    private String idColumn;
    private int batchRows;
    private long lastId;
    private Connection connection;
    private PreparedStatement query;
    private ResultSet rows;
    private Schema schema;
    private int[] scales;

    public TableTask() {}

    @Override
    public void start(Map<String, String> options) {
        table = options.get("table.whitelist");
        topic = options.get("topic.prefix") + table;
        idColumn = options.get("incrementing.column.name");
        batchRows = Integer.parseInt(options.get("batch.max.rows"));
        partition.put("protocol", "1");
        partition.put("table", "public." + table);
        Map<String, Object> offset = context.offsetStorageReader().offset(partition);
        lastId = offset == null ? -1 : (Long) offset.get("incrementing");
        try {
            connection = DriverManager.getConnection(
                    options.get("connection.url"), options.get("connection.user"), options.get("connection.password"));
            // PostgreSQL's driver uses a cursor only inside a transaction.
            connection.setAutoCommit(false);
            query = connection.prepareStatement(
                    "SELECT * FROM %s WHERE %2$s > ? ORDER BY %2$s".formatted(table, idColumn));
            // With this size, MySQL's driver streams the rows without a round trip for each batch.
            query.setFetchSize(options.get("connection.url").startsWith("jdbc:mysql:") ? Integer.MIN_VALUE : batchRows);
        } catch (SQLException e) {
            throw new ConnectException(e);
        }
    }

    @Override
    public List<SourceRecord> poll() {
        try {
            if (rows == null) {
                query.setLong(1, lastId);
                rows = query.executeQuery();
                schema = schemaOf(rows.getMetaData());
            }
            List<SourceRecord> batch = new ArrayList<>(batchRows);
            while (batch.size() < batchRows && rows.next()) {
                batch.add(record());
            }
            if (batch.isEmpty()) {
                rows.close();
                rows = null;
                connection.commit();
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(100));
            }
            return batch;
        } catch (SQLException e) {
            throw new ConnectException(e);
        }
    }

    private SourceRecord record() throws SQLException {
        Struct value = new Struct(schema);
        for (Field field : schema.fields()) {
            int column = field.index() + 1;
            Object cell = switch (field.schema().type()) {
                case INT8 -> rows.getByte(column);
                case INT32 -> rows.getInt(column);
                case INT64 -> field.schema().name() == null ? rows.getLong(column) : rows.getTimestamp(column, utc);
                case FLOAT64 -> rows.getDouble(column);
                case BOOLEAN -> rows.getBoolean(column);
                case BYTES -> {
                    BigDecimal number = rows.getBigDecimal(column);
                    yield number == null ? null : number.setScale(scales[column]);
                }
                default -> rows.getString(column);
            };
            value.put(field, rows.wasNull() ? null : cell);
        }
        lastId = ((Number) value.get(idColumn)).longValue();
        return new SourceRecord(partition, Map.of("incrementing", lastId), topic, schema, value);
    }

    private Schema schemaOf(ResultSetMetaData columns) throws SQLException {
        SchemaBuilder struct = SchemaBuilder.struct().name(table);
        scales = new int[columns.getColumnCount() + 1];
        for (int i = 1; i <= columns.getColumnCount(); i++) {
            scales[i] = columns.getScale(i);
            SchemaBuilder field = switch (columns.getColumnTypeName(i).toLowerCase(Locale.ROOT)) {
                case "int8", "bigserial", "bigint", "integer" -> SchemaBuilder.int64();
                case "int4", "serial", "int" -> SchemaBuilder.int32();
                case "bit", "tinyint" -> SchemaBuilder.int8();
                case "float8", "double", "double precision" -> SchemaBuilder.float64();
                case "bool", "boolean" -> SchemaBuilder.bool();
                case "text", "varchar" -> SchemaBuilder.string();
                case "timestamp", "datetime" -> Timestamp.builder();
                case "numeric", "decimal" -> Decimal.builder(scales[i])
                        .parameter("connect.decimal.precision", Integer.toString(columns.getPrecision(i)));
                default -> throw new ConnectException("no mapping for type " + columns.getColumnTypeName(i));
            };
            if (columns.isNullable(i) != ResultSetMetaData.columnNoNulls) {
                field.optional();
            }
            struct.field(columns.getColumnLabel(i), field.build());
        }
        return struct.build();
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
