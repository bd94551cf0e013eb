package streams;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import com.fasterxml.jackson.module.blackbird.BlackbirdModule;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/**
 * The benchmark's SQL queries as a Kafka Streams program. Its argument is a properties file.
 * Each line of input, "WORK FROM TO", replaces the running topology, and "stop" ends it, so the JVM stays warm.
 */
public final class Parcels {
    public record Address(String street, String city, String postcode) {}

    public record Scan(long at, String depot, String outcome, int minutes) {}

    public record Parcel(long number, String account, String recipient, String status, int grams, long cents, boolean insured,
            Address address, List<String> labels, List<Scan> scans, String note) {}

    /** The fields that the projection reads. Jackson skips the others. */
    public record Known(long number, String account, String recipient, int grams, long cents, Address address, List<String> labels) {}

    public record Summary(long number, String recipient, String place, String district, String band, long total, int labels) {}

    private static final ObjectMapper JSON = new ObjectMapper()
            .registerModule(new BlackbirdModule()).disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

    private Parcels() {}

    public static void main(String[] args) throws IOException {
        var settings = new Properties();
        try (var file = Files.newBufferedReader(Path.of(args[0]))) {
            settings.load(file);
        }
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        KafkaStreams running = null;
        for (String line; (line = input.readLine()) != null; ) {
            if (running != null) {
                running.close();
                running = null;
            }
            String[] job = line.split(" ");
            if (job[0].equals("stop")) {
                System.out.println("stopped " + job[1] + ".");
                continue;
            }
            settings.put("application.id", job[2]);
            running = new KafkaStreams(topology(job[0], job[1], job[2]).build(), settings);
            running.start();
        }
    }

    private static StreamsBuilder topology(String work, String from, String to) {
        var builder = new StreamsBuilder();
        if (work.equals("filter")) {
            builder.stream(from, Consumed.with(Serdes.ByteArray(), json(Parcel.class)))
                    .filter((key, parcel) -> "held".equals(parcel.status()))
                    .to(to, Produced.with(Serdes.ByteArray(), json(Parcel.class)));
        } else {
            builder.stream(from, Consumed.with(Serdes.ByteArray(), json(Known.class)))
                    .map((key, parcel) -> KeyValue.pair(parcel.account(), summarize(parcel)))
                    .to(to, Produced.with(Serdes.String(), json(Summary.class)));
        }
        return builder;
    }

    private static Summary summarize(Known p) {
        return new Summary(p.number(), p.recipient().toUpperCase(Locale.ROOT), p.address().postcode() + " " + p.address().city(),
                p.address().postcode().substring(0, 2), p.grams() > 2000 ? "heavy" : "light", p.cents() * 2 + p.grams(), p.labels().size());
    }

    private static <T> Serde<T> json(Class<T> type) {
        ObjectReader reader = JSON.readerFor(type);
        ObjectWriter writer = JSON.writerFor(type);
        return Serdes.serdeFrom((topic, value) -> {
            try {
                return writer.writeValueAsBytes(value);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }, (topic, bytes) -> {
            try {
                return reader.<T>readValue(bytes);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }
}
