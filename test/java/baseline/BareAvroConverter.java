package baseline;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Date;
import java.util.Map;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.storage.Converter;

/** Writes a flat struct as Avro under schema id 1, with no registry and no Avro objects: the least that a converter could do. */
public final class BareAvroConverter implements Converter {
    private static final byte[] PREFIX = {0, 0, 0, 0, 1};
    private final ByteBuffer out = ByteBuffer.allocate(1 << 16).order(ByteOrder.LITTLE_ENDIAN);

    public BareAvroConverter() {}

    @Override
    public void configure(Map<String, ?> options, boolean isKey) {}

    @Override
    public byte[] fromConnectData(String topic, Schema schema, Object row) {
        out.clear().put(PREFIX);
        for (Field field : schema.fields()) {
            Object value = ((Struct) row).get(field);
            if (field.schema().isOptional()) {
                putLong(value == null ? 0 : 1);
            }
            switch (value) {
                case null -> {}
                case String text -> putBytes(text.getBytes(StandardCharsets.UTF_8));
                case BigDecimal decimal -> putBytes(decimal.unscaledValue().toByteArray());
                case Double real -> out.putDouble(real);
                case Number whole -> putLong(whole.longValue());
                case Boolean flag -> out.put((byte) (flag ? 1 : 0));
                case Date moment -> putLong(moment.getTime());
                default -> throw new DataException("no mapping for field " + field.name());
            }
        }
        return Arrays.copyOf(out.array(), out.position());
    }

    private void putBytes(byte[] bytes) {
        putLong(bytes.length);
        out.put(bytes);
    }

    private void putLong(long n) {
        long rest = (n << 1) ^ (n >> 63);
        for (; (rest & ~0x7fL) != 0; rest >>>= 7) {
            out.put((byte) (rest | 0x80));
        }
        out.put((byte) rest);
    }

    @Override
    public SchemaAndValue toConnectData(String topic, byte[] value) {
        throw new DataException("this converter only writes");
    }
}
