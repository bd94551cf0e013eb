package couchbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"
	"github.com/google/uuid"

	"github.com/millrace-cdc/millrace/plugin"
)

const userAgent = "millrace"

// includeDeletedUserXattrs is a flag of Server 6.6 that gocbcore has no name for. A staged insert is a deletion.
const includeDeletedUserXattrs memd.DcpOpenFlag = 0x100

// agents are a task's connections: two to each node, since the DCP agent cannot ask about persistence.
type agents struct {
	dcp *gocbcore.DCPAgent
	kv  *gocbcore.Agent
}

func (s *source) connect(ctx context.Context, b *bucket) (a *agents, err error) {
	// The gate is only as good as its list of copies, so the map is polled in step with it. 0 is the library's default.
	mapPeriod := min(25*s.polling, 2500*time.Millisecond)
	config := gocbcore.AgentConfig{
		UserAgent: userAgent, BucketName: s.cluster.bucket,
		SeedConfig:         gocbcore.SeedConfig{MemdAddrs: []string{b.node}},
		SecurityConfig:     s.cluster.security(),
		IoConfig:           gocbcore.IoConfig{NetworkType: s.cluster.network, UseCollections: true},
		ConfigPollerConfig: gocbcore.ConfigPollerConfig{CccpPollPeriod: mapPeriod},
		KVConfig:           gocbcore.KVConfig{ConnectTimeout: s.cluster.timeout, ServerWaitBackoff: mapPeriod, MaxQueueSize: 4 * b.vbuckets, ConnectionBufferSize: 16 << 10},
	}
	dcpConfig := gocbcore.DCPAgentConfig{
		UserAgent: userAgent, BucketName: config.BucketName, SeedConfig: config.SeedConfig, SecurityConfig: config.SecurityConfig,
		IoConfig: config.IoConfig, ConfigPollerConfig: config.ConfigPollerConfig, KVConfig: config.KVConfig, EnableCCCPPoller: true,
		// The library drops an item that it cannot decompress, and goes on.
		CompressionConfig: gocbcore.CompressionConfig{Enabled: s.compress, DisableDecompression: true},
		DCPConfig: gocbcore.DCPConfig{
			AgentPriority: gocbcore.DcpAgentPriorityMed, // the server's default, which Java gets
			BufferSize:    s.window, UseChangeStreams: b.history,
		},
	}
	dcpConfig.KVConfig.ConnectionBufferSize = 256 << 10
	// Only its attributes tell a staged write from a real one.
	flags := memd.DcpOpenFlagProducer | memd.DcpOpenFlagIncludeXattrs
	if b.can("tombstonedUserXAttrs") {
		flags |= includeDeletedUserXattrs
	}
	if s.noValue {
		flags |= memd.DcpOpenFlagNoValue
	}

	a = &agents{}
	if a.kv, err = gocbcore.CreateAgent(&config); err != nil {
		return nil, err
	}
	if a.dcp, err = gocbcore.CreateDcpAgent(&dcpConfig, connectionName(s.name), flags); err != nil {
		closeAll(a.kv.Close)
		return nil, err
	}
	deadline := time.Now().Add(s.cluster.timeout)
	ready := gocbcore.WaitUntilReadyOptions{ServiceTypes: []gocbcore.ServiceType{gocbcore.MemdService}, RetryStrategy: giveUp{}}
	for _, waitUntilReady := range []func(time.Time, gocbcore.WaitUntilReadyOptions, gocbcore.WaitUntilReadyCallback) (gocbcore.PendingOp, error){
		a.dcp.WaitUntilReady, a.kv.WaitUntilReady,
	} {
		_, err = await(ctx, func(done func(*gocbcore.WaitUntilReadyResult, error)) (gocbcore.PendingOp, error) {
			return waitUntilReady(deadline, ready, done)
		})
		if err != nil {
			a.close()
			return nil, explain("connecting to the nodes", err)
		}
	}
	return a, nil
}

// connectionName is unique, since a DCP connection displaces any other of its name.
func connectionName(purpose string) string {
	return fmt.Sprintf("%s/%.30s/%s", userAgent, purpose, uuid.New())
}

// giveUp leaves retrying to the worker, which shows the reason meanwhile.
type giveUp struct{}

func (giveUp) RetryAfter(gocbcore.RetryRequest, gocbcore.RetryReason) gocbcore.RetryAction {
	return &gocbcore.NoRetryRetryAction{}
}

// explain makes a readable outage of gocbcore's error, whose own text is a page of JSON.
func explain(doing string, err error) error {
	switch {
	case errors.Is(err, gocbcore.ErrAuthenticationFailure):
		err = errors.New("access is denied: give the user the role Data DCP Reader on all that the connector reads")
	case errors.Is(err, gocbcore.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
		err = errors.New("no answer in time")
	default:
		if detailed, ok := errors.AsType[*gocbcore.KeyValueError](err); ok {
			err = cmp.Or(detailed.InnerError, err)
		}
	}
	return plugin.Outage(fmt.Errorf("%s: %w", doing, err))
}

// closePatience bounds the wait for gocbcore. If a socket drops at the wrong moment of a login,
// its bootstrap never ends and neither does Close; the task must go on to its next run all the same.
const closePatience = 3 * time.Second

func (a *agents) close() { closeAll(a.dcp.Close, a.kv.Close) }

func closeAll(closers ...func() error) {
	closed := make(chan error, len(closers))
	for _, closeOne := range closers {
		go func() { closed <- closeOne() }()
	}
	giveUp := time.After(closePatience)
	for range closers {
		select {
		case <-closed:
		case <-giveUp:
			return
		}
	}
}

// nodes returns the addresses of the nodes that are connected.
func (a *agents) nodes() (addresses []string) {
	if report, err := a.kv.Diagnostics(gocbcore.DiagnosticsOptions{}); err == nil {
		for _, conn := range report.MemdConns {
			if conn.RemoteAddr != "" {
				addresses = append(addresses, conn.RemoteAddr)
			}
		}
	}
	return addresses
}

// await runs one of gocbcore's operations to its callback, or until ctx ends.
func await[T any](ctx context.Context, start func(done func(T, error)) (gocbcore.PendingOp, error)) (result T, err error) {
	type outcome struct {
		result T
		err    error
	}
	outcomes := make(chan outcome, 1)
	op, err := start(func(result T, err error) {
		select {
		case outcomes <- outcome{result, err}:
		default:
		}
	})
	if err != nil {
		return result, err
	}
	select {
	case o := <-outcomes:
		return o.result, o.err
	case <-ctx.Done():
		op.Cancel()
		return result, ctx.Err()
	}
}

// failoverLog returns the branches of a vBucket's history, the newest first.
func (a *agents) failoverLog(ctx context.Context, id uint16) ([]gocbcore.FailoverEntry, error) {
	log, err := await(ctx, func(done func([]gocbcore.FailoverEntry, error)) (gocbcore.PendingOp, error) {
		return a.dcp.GetFailoverLog(id, done)
	})
	if err == nil && len(log) == 0 {
		err = errNoFailoverLog
	}
	return log, err
}

var errNoFailoverLog = errors.New("the node gave no failover log")

// highSeqnos asks every node, on its DCP connection, how far its active vBuckets are, or one collection in them.
func (a *agents) highSeqnos(ctx context.Context, of *gocbcore.GetVbucketSeqnoFilterOptions) (map[uint16]uint64, error) {
	config, err := a.dcp.ConfigSnapshot()
	if err != nil {
		return nil, err
	}
	nodes, err := config.NumServers()
	if err != nil {
		return nil, err
	}
	seqnos := map[uint16]uint64{}
	for node := range nodes {
		entries, err := await(ctx, func(done func([]gocbcore.VbSeqNoEntry, error)) (gocbcore.PendingOp, error) {
			return a.dcp.GetVbucketSeqnos(node+1, memd.VbucketStateActive, gocbcore.GetVbucketSeqnoOptions{FilterOptions: of}, done)
		})
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			seqnos[entry.VbID] = uint64(entry.SeqNo)
		}
	}
	return seqnos, nil
}

// watch returns an outage once a node's DCP connection falls silent. gocbcore sets
// no read deadline, so a dead link looks like a quiet bucket until it is asked something.
func (a *agents) watch(ctx context.Context, timeout time.Duration) error {
	for sleep(ctx, timeout/4) {
		before := mapRevision(a.dcp.ConfigSnapshot())
		asking, cancel := context.WithTimeout(ctx, timeout)
		_, err := a.highSeqnos(asking, nil)
		cancel()
		// Any answer is a sign of life, and a node that has left the map owes none.
		if errors.Is(err, context.DeadlineExceeded) && mapRevision(a.dcp.ConfigSnapshot()) == before {
			return plugin.Outage(fmt.Errorf("a node has not answered on its DCP connection for %s", timeout))
		}
	}
	return nil
}

func mapRevision(config *gocbcore.ConfigSnapshot, err error) int64 {
	if err != nil {
		return -1
	}
	return config.RevID()
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
