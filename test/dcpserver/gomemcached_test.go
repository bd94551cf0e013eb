package dcpserver_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/couchbase/gomemcached"
	memcached "github.com/couchbase/gomemcached/client"
	"github.com/klauspost/compress/snappy"

	"github.com/millrace-cdc/millrace/test/dcpserver"
)

// writeOneOfEach makes every kind of message in a cluster of one vBucket.
func writeOneOfEach(cluster *dcpserver.Cluster) {
	cluster.CreateCollection("sales.refunds")
	cluster.CreateCollection("sales.orders")
	cluster.Write(dcpserver.Document{
		Collection: "sales.orders", Key: "kept", Value: []byte(`{"n":1}`), Flags: 7, Expiry: 2_000_000_000,
		Xattrs: map[string]string{"_sync": "1"},
	})
	setAll(cluster, "ab")
	cluster.Delete("", "a")
	cluster.Expire("", "b")
	cluster.Write(dcpserver.Document{Collection: "sales.refunds", Key: "unwanted", Value: []byte("1")})
}

// gomemcached is the client of Couchbase's own indexer and replicator.
func TestGomemcachedReadsTheFeed(t *testing.T) {
	cluster := single(t, dcpserver.Options{})
	writeOneOfEach(cluster)
	client, err := memcached.Connect("tcp", cluster.Seeds()[0])
	must(t, err)
	defer client.Close()
	_, err = client.AuthScramSha(dcpserver.Username, dcpserver.Password)
	must(t, err)
	_, err = client.EnableFeatures(memcached.Features{memcached.FeatureCollections, memcached.FeatureXattr, memcached.FeatureSnappyCompression})
	must(t, err)
	_, err = client.SelectBucket(dcpserver.Bucket)
	must(t, err)
	feed, err := client.NewUprFeed()
	must(t, err)
	defer feed.Close()
	// The window is smaller than the snapshot, so both must count bytes alike.
	err, _ = feed.UprOpenWithFeatures("feed", 0, 100, memcached.UprFeatures{
		Xattribute: true, EnableExpiry: true, CompressionType: memcached.CompressionTypeSnappy,
	})
	must(t, err)
	must(t, feed.StartFeed())
	must(t, feed.UprRequestCollectionsStream(0, 1, dcpserver.FlagToLatest, 0, 0, math.MaxUint64, 0, 0,
		&memcached.CollectionsFilter{CollectionsList: []uint32{0, 0x80}}))

	want := []string{
		fmt.Sprintf("opened [[%d 0]]", currentUUID(cluster)),
		"marker 0-9",
		"3 collection orders 0x80 in manifest 3",
		`4 kept in 0x80, flags 7, expiry 2000000000: "\x00\x00\x00\f\x00\x00\x00\b_sync\x001\x00{\"n\":1}"`,
		"7 UPR_DELETION a rev 2",
		"8 UPR_EXPIRATION b rev 2",
		"9 advanced",
		"UPR_STREAMEND",
	}
	var got []string
	for range want {
		select {
		case event := <-feed.C:
			got = append(got, describe(t, event))
		case <-time.After(patience):
			t.Fatalf("got only %q", got)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func describe(t *testing.T, e *memcached.UprEvent) string {
	switch e.Opcode {
	case gomemcached.UPR_STREAMREQ:
		return fmt.Sprint("opened ", *e.FailoverLog)
	case gomemcached.UPR_SNAPSHOT:
		return fmt.Sprintf("marker %d-%d", e.SnapstartSeq, e.SnapendSeq)
	case gomemcached.DCP_SYSTEM_EVENT:
		id, err := e.GetCollectionId()
		must(t, err)
		manifest, err := e.GetManifestId()
		must(t, err)
		return fmt.Sprintf("%d collection %s %#x in manifest %d", e.Seqno, e.Key, id, manifest)
	case gomemcached.UPR_MUTATION:
		value, err := snappy.DecodeStrict(nil, e.Value)
		must(t, err)
		return fmt.Sprintf("%d %s in %#x, flags %d, expiry %d: %q", e.Seqno, e.Key, e.CollectionId, e.Flags, e.Expiry, value)
	case gomemcached.UPR_DELETION, gomemcached.UPR_EXPIRATION:
		return fmt.Sprintf("%d %s %s rev %d", e.Seqno, e.Opcode, e.Key, e.RevSeqno)
	case gomemcached.DCP_SEQNO_ADV:
		return fmt.Sprintf("%d advanced", e.Seqno)
	}
	return e.Opcode.String()
}
