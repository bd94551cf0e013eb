package wire;

import java.io.IOException;

/** Writes back the records that it reads, to test the encoding itself. */
public final class Echo {
    private Echo() {}

    public static void main(String[] args) throws IOException {
        WireReader in = new WireReader(System.in);
        WireWriter out = new WireWriter(System.out);
        while (in.more()) {
            out.record(in.record());
        }
        out.flush();
    }
}
