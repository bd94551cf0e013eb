import com.mongodb.kafka.connect.source.json.formatter.SimplifiedJson;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import org.bson.RawBsonDocument;
import org.bson.json.JsonMode;
import org.bson.json.JsonWriterSettings;

/** Reads lines of "dialect layout base64-of-BSON" and writes the driver's JSON for each, ended by a zero byte. */
public final class BsonOracle {
    private BsonOracle() {}

    public static void main(String[] args) throws IOException {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        StringBuilder out = new StringBuilder();
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            String[] parts = line.split(" ");
            out.append(new RawBsonDocument(Base64.getDecoder().decode(parts[2])).toJson(settings(parts[0], parts[1]))).append('\0');
        }
        System.out.print(out);
    }

    private static JsonWriterSettings settings(String dialect, String layout) {
        if (dialect.equals("SIMPLIFIED")) {
            return new SimplifiedJson().getJsonWriterSettings();
        }
        JsonWriterSettings.Builder settings = JsonWriterSettings.builder().outputMode(JsonMode.valueOf(dialect));
        return switch (layout) {
            case "compact" -> settings.indent(true).indentCharacters("").newLineCharacters("").build();
            case "indented" -> settings.indent(true).newLineCharacters("\n").build();
            default -> settings.build();
        };
    }
}
