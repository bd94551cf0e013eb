package dcpserver_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"

	"github.com/millrace-cdc/millrace/test/dcpserver"
)

const patience = time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// await makes one of gocbcore's calls and waits for its callback.
func await[R any](call func(done func(R, error)) (gocbcore.PendingOp, error)) (result R, err error) {
	finished := make(chan error, 1)
	if _, err := call(func(r R, err error) { result = r; finished <- err }); err != nil {
		return result, err
	}
	err = <-finished
	return result, err
}

func security() gocbcore.SecurityConfig {
	return gocbcore.SecurityConfig{Auth: gocbcore.PasswordAuthProvider{Username: dcpserver.Username, Password: dcpserver.Password}}
}

func connectKV(t testing.TB, seeds []string, security gocbcore.SecurityConfig) (*gocbcore.Agent, error) {
	agent, err := gocbcore.CreateAgent(&gocbcore.AgentConfig{
		BucketName: dcpserver.Bucket, SeedConfig: gocbcore.SeedConfig{MemdAddrs: seeds}, SecurityConfig: security,
		IoConfig:             gocbcore.IoConfig{UseCollections: true, UseMutationTokens: true},
		DefaultRetryStrategy: gocbcore.NewBestEffortRetryStrategy(nil),
	})
	must(t, err)
	t.Cleanup(func() { _ = agent.Close() })
	_, err = await(func(done func(*gocbcore.WaitUntilReadyResult, error)) (gocbcore.PendingOp, error) {
		return agent.WaitUntilReady(time.Now().Add(patience), gocbcore.WaitUntilReadyOptions{
			ServiceTypes: []gocbcore.ServiceType{gocbcore.MemdService}, RetryStrategy: failFast{},
		}, done)
	})
	return agent, err
}

type failFast struct{}

func (failFast) RetryAfter(_ gocbcore.RetryRequest, reason gocbcore.RetryReason) gocbcore.RetryAction {
	if reason == gocbcore.ConnectionErrorRetryReason {
		return &gocbcore.NoRetryRetryAction{}
	}
	return &gocbcore.WithDurationRetryAction{WithDuration: time.Millisecond}
}

// consumer turns what gocbcore receives into lines of text.
type consumer struct {
	gocbcore.StreamObserver
	t     testing.TB
	agent *gocbcore.DCPAgent
	lines chan string
}

func consume(t testing.TB, cluster *dcpserver.Cluster, flags memd.DcpOpenFlag, dcp gocbcore.DCPConfig) *consumer {
	t.Helper()
	agent, err := gocbcore.CreateDcpAgent(&gocbcore.DCPAgentConfig{
		BucketName: dcpserver.Bucket, SeedConfig: gocbcore.SeedConfig{MemdAddrs: cluster.Seeds()}, SecurityConfig: security(),
		IoConfig:          gocbcore.IoConfig{UseCollections: true},
		CompressionConfig: gocbcore.CompressionConfig{Enabled: true},
		EnableCCCPPoller:  true, DCPConfig: dcp,
	}, fmt.Sprint("test-", time.Now().UnixNano()), memd.DcpOpenFlagProducer|flags)
	must(t, err)
	t.Cleanup(func() { _ = agent.Close() })
	_, err = await(func(done func(*gocbcore.WaitUntilReadyResult, error)) (gocbcore.PendingOp, error) {
		return agent.WaitUntilReady(time.Now().Add(patience), gocbcore.WaitUntilReadyOptions{RetryStrategy: failFast{}}, done)
	})
	must(t, err)
	return &consumer{t: t, agent: agent, lines: make(chan string, 1000)}
}

type position struct {
	flags                    memd.DcpStreamAddFlag
	uuid, seqno, first, last uint64
	filter                   *gocbcore.OpenStreamFilterOptions
}

func (c *consumer) open(vbucket int, at position, observer gocbcore.StreamObserver) error {
	_, err := await(func(done func([]gocbcore.FailoverEntry, error)) (gocbcore.PendingOp, error) {
		return c.agent.OpenStream(uint16(vbucket), at.flags|memd.DcpStreamAddFlagActiveOnly, gocbcore.VbUUID(at.uuid),
			gocbcore.SeqNo(at.seqno), math.MaxUint64, gocbcore.SeqNo(at.first), gocbcore.SeqNo(at.last),
			observer, gocbcore.OpenStreamOptions{FilterOptions: at.filter}, done)
	})
	return err
}

// stream opens vBucket 0, the only one in most tests.
func (c *consumer) stream(at position) *consumer {
	c.t.Helper()
	must(c.t, c.open(0, at, c))
	return c
}

func (c *consumer) expect(want ...string) {
	c.t.Helper()
	var got []string
	for range want {
		select {
		case line := <-c.lines:
			got = append(got, line)
		case <-time.After(patience):
			c.t.Fatalf("got only %q, want %q", got, want)
		}
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func (c *consumer) say(format string, args ...any) { c.lines <- fmt.Sprintf(format, args...) }

func (c *consumer) SnapshotMarker(m gocbcore.DcpSnapshotMarker) {
	c.say("%s %d-%d", map[bool]string{true: "disk", false: "memory"}[m.SnapshotType.HasOnDisk()], m.StartSeqNo, m.EndSeqNo)
}
func (c *consumer) Mutation(m gocbcore.DcpMutation)     { c.say("%d %s=%s", m.SeqNo, m.Key, m.Value) }
func (c *consumer) Deletion(d gocbcore.DcpDeletion)     { c.say("%d delete %s%s", d.SeqNo, d.Key, d.Value) }
func (c *consumer) Expiration(e gocbcore.DcpExpiration) { c.say("%d expire %s", e.SeqNo, e.Key) }
func (c *consumer) SeqNoAdvanced(a gocbcore.DcpSeqNoAdvanced) {
	c.say("%d advanced", a.SeqNo)
}
func (c *consumer) CreateScope(e gocbcore.DcpScopeCreation) { c.say("%d scope %s", e.SeqNo, e.Key) }
func (c *consumer) DeleteScope(e gocbcore.DcpScopeDeletion) { c.say("%d drop scope", e.SeqNo) }
func (c *consumer) CreateCollection(e gocbcore.DcpCollectionCreation) {
	c.say("%d collection %s", e.SeqNo, e.Key)
}
func (c *consumer) DeleteCollection(e gocbcore.DcpCollectionDeletion) {
	c.say("%d drop collection", e.SeqNo)
}

func (c *consumer) End(_ gocbcore.DcpStreamEnd, err error) {
	for name, known := range map[string]error{
		"socket": gocbcore.ErrSocketClosed, "state": gocbcore.ErrDCPStreamStateChanged,
		"filter": gocbcore.ErrDCPStreamFilterEmpty, "slow": gocbcore.ErrDCPStreamTooSlow,
	} {
		if errors.Is(err, known) {
			c.say("end %s", name)
			return
		}
	}
	c.say("end")
}
