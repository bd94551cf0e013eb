import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Kafka's own clients, for comparison. */
public final class KafkaClients {
    private KafkaClients() {}

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "options" -> options();
            case "produce" -> produce(args[1], args[2]);
            case "join" -> join(args[1], args[2]);
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    /** Prints a line of option names each for the producer, the consumer and the admin client. */
    private static void options() {
        for (var names : List.of(ProducerConfig.configNames(), ConsumerConfig.configNames(), AdminClientConfig.configNames())) {
            System.out.println(String.join(" ", names));
        }
    }

    /** Writes a record for each line of input, which is its key in hex. */
    private static void produce(String servers, String topic) {
        var bytes = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", servers), bytes, bytes)) {
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines()
                .forEach(line -> producer.send(new ProducerRecord<>(topic, HexFormat.of().parseHex(line), new byte[0])));
        }
    }

    /** Reads a topic in the group of the same name until the process is stopped. */
    private static void join(String servers, String topic) {
        var bytes = new ByteArrayDeserializer();
        Map<String, Object> config = Map.of("bootstrap.servers", servers, "group.id", topic, "heartbeat.interval.ms", 200);
        try (var consumer = new KafkaConsumer<>(config, bytes, bytes)) {
            consumer.subscribe(List.of(topic));
            for (int shown = 0; ; consumer.poll(Duration.ofMillis(100))) {
                if (consumer.assignment().size() != shown) {
                    shown = consumer.assignment().size();
                    System.out.println("holding " + shown);
                }
            }
        }
    }
}
