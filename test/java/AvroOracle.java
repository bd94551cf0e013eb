import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.apache.avro.AvroRuntimeException;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;

/**
 * Reads a JSON array of {reader, writer, value}, and writes for each the writer schema as Avro prints it,
 * whether the reader is compatible, and the value resolved into the reader's schema.
 */
public final class AvroOracle {
    public static void main(String[] args) throws IOException {
        ObjectMapper json = new ObjectMapper();
        ArrayNode answers = json.createArrayNode();
        for (JsonNode question : json.readTree(System.in)) {
            Schema reader = new Schema.Parser().parse(question.get("reader").asText());
            Schema writer = new Schema.Parser().parse(question.get("writer").asText());
            ObjectNode answer = answers.addObject().put("text", writer.toString()).put("compatible", compatible(reader, writer));
            if (question.hasNonNull("value") && answer.get("compatible").asBoolean()) {
                try {
                    answer.put("value", resolve(reader, writer, question.get("value").binaryValue()));
                } catch (AvroRuntimeException e) {
                    answer.put("error", e.toString());
                }
            }
        }
        json.writeValue(System.out, answers);
    }

    private static boolean compatible(Schema reader, Schema writer) {
        try {
            return SchemaCompatibility.checkReaderWriterCompatibility(reader, writer).getResult().getIncompatibilities().isEmpty();
        } catch (RuntimeException ambiguousAliases) {
            return false;
        }
    }

    private static byte[] resolve(Schema reader, Schema writer, byte[] value) throws IOException {
        GenericData model = new GenericData().setFastReaderEnabled(false);
        Object datum = new GenericDatumReader<>(writer, reader, model).read(null, DecoderFactory.get().binaryDecoder(value, null));
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        BinaryEncoder encoder = EncoderFactory.get().directBinaryEncoder(out, null);
        new GenericDatumWriter<>(reader).write(datum, encoder);
        return out.toByteArray();
    }
}
