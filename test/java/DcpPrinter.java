import com.couchbase.client.dcp.Client;
import com.couchbase.client.dcp.highlevel.DatabaseChangeListener;
import com.couchbase.client.dcp.highlevel.Deletion;
import com.couchbase.client.dcp.highlevel.DocumentChange;
import com.couchbase.client.dcp.highlevel.FlowControlMode;
import com.couchbase.client.dcp.highlevel.Mutation;
import com.couchbase.client.dcp.highlevel.Rollback;
import com.couchbase.client.dcp.highlevel.SnapshotMarker;
import com.couchbase.client.dcp.highlevel.StreamFailure;
import com.couchbase.client.dcp.highlevel.StreamOffset;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;

/**
 * Streams a bucket with Couchbase's DCP client, set up as their connector does but with a small
 * window, and prints a line for each event until it is killed.
 *
 * <p>Arguments: seeds, bucket, user, password, then for each vBucket to resume
 * "vbucket,uuid,seqno,snapshotStart,snapshotEnd,manifestUid".
 */
public final class DcpPrinter implements DatabaseChangeListener {
  public static void main(String[] args) throws InterruptedException {
    Client client = Client.builder()
        .seedNodes(args[0].split(","))
        .bucket(args[1])
        .credentials(args[2], args[3])
        .collectionsAware(true)
        .xattrs(true)
        .optionalControlParam("change_streams", true)
        .mitigateRollbacks(20, TimeUnit.MILLISECONDS)
        .flowControl(16 * 1024)
        .bufferAckWatermark(60)
        .build();
    client.listener(new DcpPrinter(), FlowControlMode.AUTOMATIC);
    client.connect().block();

    Map<Integer, StreamOffset> offsets = new HashMap<>();
    for (int vbucket = 0; vbucket < client.numPartitions(); vbucket++) {
      offsets.put(vbucket, StreamOffset.ZERO);
    }
    for (String offset : Arrays.copyOfRange(args, 4, args.length)) {
      long[] n = Arrays.stream(offset.split(",")).mapToLong(Long::parseLong).toArray();
      offsets.put((int) n[0], new StreamOffset(n[1], n[2], new SnapshotMarker(n[3], n[4]), n[5]));
    }
    client.resumeStreaming(offsets).block();
    Thread.currentThread().join();
  }

  @Override
  public void onMutation(Mutation mutation) {
    print("mutation", mutation);
  }

  @Override
  public void onDeletion(Deletion deletion) {
    print("deletion", deletion);
  }

  @Override
  public void onRollback(Rollback rollback) {
    event("rollback vbucket=%d seqno=%d", rollback.getVbucket(), rollback.getSeqno());
    rollback.resume();
  }

  @Override
  public void onFailure(StreamFailure failure) {
    event("failure %s", failure.getCause());
  }

  private static void print(String kind, DocumentChange change) {
    event("%s %s vbucket=%d seqno=%d rev=%d cas=%d xattrs=%s body=%s",
        kind, change.getQualifiedKey(), change.getVbucket(), change.getOffset().getSeqno(),
        change.getRevision(), change.getCas(), new TreeMap<>(change.getXattrs()),
        new String(change.getContent(), StandardCharsets.UTF_8));
  }

  // One write for each line keeps the client's log out of it.
  private static void event(String format, Object... values) {
    System.out.print("event " + String.format(format, values) + "\n");
  }
}
