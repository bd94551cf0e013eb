package wire;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import java.text.ParseException;
import java.text.SimpleDateFormat;
import java.util.Date;
import java.util.Locale;
import java.util.TimeZone;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The JDK's answers about regular expressions and date patterns. */
final class PatternSubjects {
    private PatternSubjects() {}

    /** Each input is a text and a replacement; the answer says whether it matches whole, and replaces the first match. */
    static TransformOracle.Subject regex(String pattern) {
        Pattern compiled = Pattern.compile(pattern);
        return input -> {
            Matcher matcher = compiled.matcher(input.get(0).asText());
            ArrayNode answer = TransformOracle.JSON.createArrayNode().add(matcher.matches());
            return answer.add(matcher.replaceFirst(input.get(1).asText()));
        };
    }

    /** An input that is a number is formatted, and one that is text is parsed. */
    static TransformOracle.Subject date(String pattern) {
        new SimpleDateFormat(pattern, Locale.US);
        return input -> {
            // Parsing a zone's name changes the format's zone, so each input gets a new one.
            SimpleDateFormat format = new SimpleDateFormat(pattern, Locale.US);
            format.setTimeZone(TimeZone.getTimeZone("UTC"));
            return formatOrParse(format, input);
        };
    }

    private static JsonNode formatOrParse(SimpleDateFormat format, JsonNode input) throws ParseException {
        if (input.isNumber()) {
            return TransformOracle.JSON.getNodeFactory().textNode(format.format(new Date(input.asLong())));
        }
        return TransformOracle.JSON.getNodeFactory().numberNode(format.parse(input.asText()).getTime());
    }
}
