package wire;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.text.ParseException;

/**
 * Reads cases, one JSON object a line: a subject, its config and inputs. For each it
 * writes that the config was refused, or an answer to each input, null where Java threw.
 */
public final class TransformOracle {
    static final ObjectMapper JSON = new ObjectMapper();

    /** Something configured, to be asked about inputs. */
    interface Subject {
        JsonNode answer(JsonNode input) throws IOException, ParseException;
    }

    private TransformOracle() {}

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            System.out.println(JSON.writeValueAsString(run(JSON.readTree(line))));
        }
    }

    private static ObjectNode run(JsonNode testCase) throws IOException, ReflectiveOperationException {
        ObjectNode result = JSON.createObjectNode();
        Subject subject;
        try {
            subject = configure(testCase.get("subject").asText(), testCase.get("config"));
        } catch (RuntimeException e) {
            return result.put("refused", true);
        }
        ArrayNode answers = result.putArray("answers");
        for (JsonNode input : testCase.get("inputs")) {
            try {
                answers.add(subject.answer(input));
            } catch (RuntimeException | ParseException e) {
                answers.addNull();
            }
        }
        return result;
    }

    private static Subject configure(String subject, JsonNode config) throws ReflectiveOperationException {
        return switch (subject) {
            case "regex" -> PatternSubjects.regex(config.get("pattern").asText());
            case "date" -> PatternSubjects.date(config.get("pattern").asText());
            default -> PluginSubjects.plugin(subject, config);
        };
    }
}
