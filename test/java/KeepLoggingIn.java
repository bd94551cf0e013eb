import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.utils.Utils;

/** Logs in with each client properties file in turn, afresh each time, until the process is stopped. */
public final class KeepLoggingIn {
    private KeepLoggingIn() {}

    public static void main(String[] files) throws Exception {
        for (int i = 0; ; i = (i + 1) % files.length) {
            try (Admin admin = Admin.create(Utils.loadProps(files[i]))) {
                admin.describeCluster().clusterId().get();
            } catch (ExecutionException refused) {
                System.err.println(refused.getMessage());
            }
        }
    }
}
