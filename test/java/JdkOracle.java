import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.net.URI;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.temporal.TemporalAccessor;
import java.time.temporal.TemporalQueries;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/**
 * Says what the JDK makes of each line of input: an operation and its arguments in hex, between commas.
 * An answer is a line of hex, or a dash for null or an exception.
 */
public final class JdkOracle {
    private JdkOracle() {}

    public static void main(String[] args) throws Exception {
        Locale.setDefault(Locale.US);
        HexFormat hex = HexFormat.of();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        StringBuilder out = new StringBuilder();
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            String[] words = Arrays.stream(line.split(",", -1))
                .map(word -> new String(hex.parseHex(word), StandardCharsets.UTF_8)).toArray(String[]::new);
            Object answer;
            try {
                answer = answer(words[0], words[1], words[2], words[3]);
            } catch (RuntimeException | java.net.URISyntaxException e) {
                answer = null;
            }
            out.append(answer == null ? "-" : hex.formatHex(answer.toString().getBytes(StandardCharsets.UTF_8))).append('\n');
        }
        System.out.print(out);
    }

    private static Object answer(String op, String a, String b, String c) throws java.net.URISyntaxException {
        return switch (op) {
            case "format" -> Instant.ofEpochMilli(Long.parseLong(a)).atZone(ZoneId.of(c)).format(DateTimeFormatter.ofPattern(b));
            case "format date" -> LocalDate.ofEpochDay(Long.parseLong(a)).format(DateTimeFormatter.ofPattern(b));
            case "parse" -> instant(parse(a, b), ZoneId.of(c));
            case "parse date" -> LocalDate.from(parse(a, b)).toEpochDay();
            case "iso date" -> LocalDate.parse(a).toEpochDay();
            case "iso time" -> LocalTime.parse(a).toNanoOfDay() / 1_000_000;
            case "uri" -> parts(new URI(a));
            case "form encode" -> URLEncoder.encode(a, StandardCharsets.UTF_8);
            case "form decode" -> URLDecoder.decode(a, StandardCharsets.UTF_8);
            case "base64" -> HexFormat.of().withUpperCase().formatHex(Base64.getDecoder().decode(a));
            case "find all" -> Pattern.compile(b).matcher(a).results().map(MatchResult::group).toList();
            case "replace all" -> a.replaceAll(b, c);
            case "split" -> Arrays.asList(a.split(b));
            case "replace" -> a.replace(b, c);
            case "case" -> a.toUpperCase() + " " + a.toLowerCase() + " " + a.length() + " " + a.trim();
            case "compare" -> a.compareTo(b) < 0;
            case "substring" -> a.substring(Math.min(Integer.parseInt(b), a.length()));
            case "double" -> finite(Double.parseDouble(a));
            case "double casts" -> casts(Double.parseDouble(a), Integer.parseInt(b));
            case "double to decimal" -> fit(new BigDecimal(Double.parseDouble(a), new MathContext(24)), 24, 4);
            case "decimals" -> arithmetic(new BigDecimal(a).setScale(4), new BigDecimal(b).setScale(2));
            case "quotient" -> new BigDecimal(a).divide(new BigDecimal(b), 35, RoundingMode.UNNECESSARY).toPlainString();
            case "map order" -> keys(a.split(" ", -1));
            default -> math(op, Double.parseDouble(a), Double.parseDouble(b));
        };
    }

    private static double math(String function, double x, double y) {
        return switch (function) {
            case "EXP" -> Math.exp(x);
            case "LN" -> Math.log(x);
            case "POWER" -> Math.pow(x, y);
            case "CBRT" -> Math.cbrt(x);
            case "SIN" -> Math.sin(x);
            case "COS" -> Math.cos(x);
            case "TAN" -> Math.tan(x);
            case "ASIN" -> Math.asin(x);
            case "ACOS" -> Math.acos(x);
            case "ATAN" -> Math.atan(x);
            case "ATAN2" -> Math.atan2(x, y);
            case "SINH" -> Math.sinh(x);
            case "COSH" -> Math.cosh(x);
            case "TANH" -> Math.tanh(x);
            case "DEGREES" -> Math.toDegrees(x);
            case "RADIANS" -> Math.toRadians(x);
            default -> throw new AssertionError(function);
        };
    }

    private static TemporalAccessor parse(String text, String pattern) {
        return new DateTimeFormatterBuilder().parseCaseInsensitive().appendPattern(pattern).toFormatter().parse(text);
    }

    private static long instant(TemporalAccessor parsed, ZoneId usual) {
        ZoneOffset offset = parsed.query(TemporalQueries.offset());
        ZoneId zone = offset != null ? offset : parsed.query(TemporalQueries.zoneId());
        return LocalDateTime.from(parsed).atZone(zone != null ? zone : usual).toInstant().toEpochMilli();
    }

    private static Object parts(URI u) {
        return Arrays.asList(u.getScheme(), u.getHost(), u.getPort() < 0 ? null : u.getPort(), u.getPath(), u.getQuery(), u.getFragment());
    }

    private static Double finite(double d) {
        return Double.isFinite(d) ? d : null;
    }

    private static Object casts(double d, int places) {
        return Arrays.asList((int) d, (long) d, Math.round(d), BigDecimal.valueOf(d).setScale(places, RoundingMode.DOWN).doubleValue());
    }

    private static String fit(BigDecimal d, int precision, int scale) {
        BigDecimal rounded = d.setScale(scale, RoundingMode.HALF_UP);
        return rounded.precision() > precision ? null : rounded.toPlainString();
    }

    private static Object arithmetic(BigDecimal x, BigDecimal y) {
        return Arrays.asList(x.add(y).toPlainString(), x.subtract(y).toPlainString(), x.multiply(y).toPlainString(),
            y.signum() == 0 ? null : x.remainder(y).setScale(4).toPlainString(), x.compareTo(y) < 0, x.longValue(), x.intValue(),
            x.doubleValue(), fit(x, 20, 1), x.setScale(0, RoundingMode.FLOOR).setScale(4).toPlainString());
    }

    private static Object keys(String[] keys) {
        Map<String, String> sized = new HashMap<>(keys.length);
        for (String key : keys) {
            sized.put(key, key);
        }
        Map<String, String> copied = new HashMap<>();
        copied.putAll(sized);
        copied.putAll(Map.of("z", "z"));
        return Arrays.asList(sized.keySet(), copied.keySet());
    }
}
