import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.kafka.common.utils.Utils;

/** Loads the properties file args[0] as Kafka does, and prints the value of the key on standard input. */
public final class PrintProperty {
    private PrintProperty() {}

    public static void main(String[] args) throws IOException {
        String key = new String(System.in.readAllBytes(), StandardCharsets.UTF_8);
        System.out.print(Utils.loadProps(args[0]).getProperty(key));
    }
}
