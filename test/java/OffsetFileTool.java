import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.runtime.standalone.StandaloneConfig;
import org.apache.kafka.connect.storage.FileOffsetBackingStore;
import org.apache.kafka.connect.storage.OffsetStorageReaderImpl;
import org.apache.kafka.connect.storage.OffsetStorageWriter;

/**
 * Works on a standalone offset file through the classes that Connect's tasks use. Each line of input
 * is {"connector", "partition", "offset"}: it prints the offset that it finds, then stores the given one.
 */
public final class OffsetFileTool {
    /** One line of input. */
    public record Line(String connector, HashMap<String, Object> partition, HashMap<String, Object> offset) {}

    private OffsetFileTool() {}

    public static void main(String[] args) throws Exception {
        // The store's thread would keep a failed run alive.
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        var json = new ObjectMapper();
        var converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", "false"), true);
        var store = new FileOffsetBackingStore(converter);
        store.configure(new StandaloneConfig(Map.of(
                "bootstrap.servers", "unused:1",
                "key.converter", JsonConverter.class.getName(),
                "value.converter", JsonConverter.class.getName(),
                "offset.storage.file.filename", args[0])));
        store.start();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String text = in.readLine(); text != null; text = in.readLine()) {
            Line line = json.readValue(text, new TypeReference<Line>() {});
            var reader = new OffsetStorageReaderImpl(store, line.connector(), converter, converter);
            var found = reader.offsets(Collections.singleton(line.partition()));
            System.out.println(json.writeValueAsString(found.get(line.partition())));
            var writer = new OffsetStorageWriter(store, line.connector(), converter, converter);
            writer.offset(line.partition(), line.offset());
            writer.beginFlush();
            writer.doFlush((error, result) -> {}).get();
        }
        store.stop();
    }
}
