import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.HexFormat;
import java.util.Properties;
import java.util.StringJoiner;

/**
 * Runs statements on H2, whose jar is in lib under the folder that the argument names.
 *
 * <p>A line of input is "open" and a JDBC URL, or "run", a statement and its arguments. Each word after
 * the first is a letter for its kind and then hexadecimal: s for text, b for bytes, n for NULL.
 * A line of output is "ok" or "error", and in hexadecimal the rows, the count of changes, or the message.
 */
public final class StatementRunner {
    private static final HexFormat HEX = HexFormat.of();

    public static void main(String[] args) throws Exception {
        URL jar = new File(args[0], "lib").listFiles((dir, name) -> name.endsWith(".jar"))[0].toURI().toURL();
        try (URLClassLoader loader = new URLClassLoader(new URL[] {jar})) {
            Driver driver = (Driver) loader.loadClass("org.h2.Driver").getConstructor().newInstance();
            // H2 has UPDATE ... FROM, but enables it only for PostgreSQL.
            Class<?> modes = loader.loadClass("org.h2.engine.Mode");
            Object mode = modes.getMethod("getInstance", String.class).invoke(null, "MSSQLServer");
            modes.getField("allowUsingFromClauseInUpdateStatement").set(mode, true);

            BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            Connection connection = null;
            for (String line; (line = in.readLine()) != null; ) {
                String[] words = line.split(" ");
                try {
                    if (words[0].equals("open")) {
                        connection = driver.connect((String) value(words[1]), new Properties());
                        reply("ok", "");
                    } else {
                        reply("ok", run(connection, words));
                    }
                } catch (SQLException e) {
                    reply("error", e.getMessage());
                }
            }
        }
    }

    private static Object value(String word) {
        byte[] bytes = HEX.parseHex(word, 1, word.length());
        return switch (word.charAt(0)) {
            case 's' -> new String(bytes, StandardCharsets.UTF_8);
            case 'b' -> bytes;
            default -> null;
        };
    }

    private static String run(Connection connection, String[] words) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement((String) value(words[1]))) {
            for (int i = 1; i <= statement.getParameterMetaData().getParameterCount(); i++) {
                statement.setObject(i, value(words[i + 1]));
            }
            if (!statement.execute()) {
                return String.valueOf(statement.getUpdateCount());
            }
            ResultSet result = statement.getResultSet();
            StringJoiner rows = new StringJoiner(" ");
            while (result.next()) {
                StringJoiner row = new StringJoiner(",");
                for (int i = 1; i <= result.getMetaData().getColumnCount(); i++) {
                    boolean binary = result.getMetaData().getColumnTypeName(i).startsWith("BINARY");
                    row.add(result.getObject(i) == null ? "NULL" : binary ? HEX.formatHex(result.getBytes(i)) : result.getString(i));
                }
                rows.add(row.toString());
            }
            return rows.toString();
        }
    }

    private static void reply(String status, String text) {
        System.out.println(status + " " + HEX.formatHex(text.getBytes(StandardCharsets.UTF_8)));
    }
}
