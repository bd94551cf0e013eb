import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.JDBCType;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.util.Calendar;
import java.util.GregorianCalendar;
import java.util.HashMap;
import java.util.Map;
import java.util.TimeZone;

/**
 * Prints what a JDBC driver reports, as tab-separated lines.
 * Arguments: URL, user, password, table, and the time zones to read its times in.
 */
public final class JdbcOracle {
    private JdbcOracle() {}

    public static void main(String[] args) throws SQLException {
        Map<String, String> partition = new HashMap<>();
        partition.put("table", "");
        partition.put("protocol", "");
        System.out.println("partition\t" + String.join("\t", partition.keySet()));

        try (Connection db = DriverManager.getConnection(args[0], args[1], args[2]);
             ResultSet rows = db.createStatement().executeQuery("SELECT * FROM " + args[3] + " ORDER BY 1")) {
            try (ResultSet tables = db.getMetaData().getTables(null, null, args[3], new String[] {"TABLE"})) {
                while (tables.next()) {
                    System.out.printf("table\t%s\t%s%n", tables.getString(1), tables.getString(2));
                }
            }
            ResultSetMetaData meta = rows.getMetaData();
            for (int row = 0; rows.next(); row++) {
                for (int i = 1; i <= meta.getColumnCount(); i++) {
                    if (row == 0) {
                        System.out.printf("column\t%s\t%s\t%s\t%d\t%d\t%b\t%b%n", meta.getColumnLabel(i), JDBCType.valueOf(meta.getColumnType(i)),
                            meta.getColumnTypeName(i), meta.getPrecision(i), meta.getScale(i), meta.isNullable(i) != ResultSetMetaData.columnNoNulls,
                            meta.isSigned(i));
                    }
                    for (int zone = 4; zone < args.length; zone++) {
                        java.util.Date time = time(rows, i, meta.getColumnType(i), args[zone]);
                        if (time != null) {
                            System.out.printf("time\t%s\t%s\t%d\t%d%n", meta.getColumnLabel(i), args[zone], row, time.getTime());
                        }
                    }
                }
            }
        }
    }

    private static java.util.Date time(ResultSet rows, int i, int type, String zone) throws SQLException {
        Calendar calendar = new GregorianCalendar(TimeZone.getTimeZone(type == Types.DATE ? "UTC" : zone));
        return switch (type) {
            case Types.DATE -> rows.getDate(i, calendar);
            case Types.TIME -> rows.getTime(i, calendar);
            case Types.TIMESTAMP -> rows.getTimestamp(i, calendar);
            default -> null;
        };
    }
}
