package couchbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"

	"github.com/millrace-cdc/millrace/plugin"
)

// ignorePurgedTombstones is a flag of Server 7.2 that gocbcore has no name for.
const ignorePurgedTombstones memd.DcpStreamAddFlag = 0x80

// request is one way to ask for a stream.
type request struct {
	from position
	// whole passes from off as the end of its snapshot.
	whole bool
	// ignorePurged goes on although deletions are lost.
	ignorePurged bool
	// replay reads the first snapshot again.
	replay bool
}

// open asks for a stream until the node grants one. It runs beside the task, and reads only vb.id.
func (t *task) open(vb *vbucket, r request) error {
	ctx, cancel := context.WithTimeout(t.ctx, t.cluster.timeout)
	defer cancel()
	var trouble error
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		from, flags := r.from, memd.DcpStreamAddFlagActiveOnly
		if r.whole {
			from = from.at(from.seqno)
		}
		if r.ignorePurged {
			flags |= ignorePurgedTombstones
		}
		s, asked := &stream{task: t, vb: vb, last: from.seqno, manifest: from.manifest}, r
		if from.seqno > 0 {
			s.resumedEnd = from.snapEnd
		}
		err := t.ask(ctx, s, flags, from, math.MaxUint64, func() error { return t.opened(s, asked) })
		if rollback, ok := errors.AsType[gocbcore.DCPRollbackError](err); ok {
			if r, err = t.rollBack(ctx, vb, r, uint64(rollback.SeqNo)); err == nil {
				err = rollback
			}
		}
		switch {
		case err == nil:
			return nil
		case plugin.ClassOf(err, plugin.ClassOutage) == plugin.ClassFatal:
			return err
		case ctx.Err() == nil:
			trouble = err
		}
		// Such causes last, and the next run explains a collection that is gone.
		lasting := errors.Is(err, gocbcore.ErrAuthenticationFailure) || errors.Is(err, gocbcore.ErrCollectionNotFound) || errors.Is(err, gocbcore.ErrScopeNotFound)
		if lasting || !sleep(ctx, pause) {
			return explain(fmt.Sprint("opening vBucket ", vb.id), cmp.Or(trouble, err))
		}
	}
}

// ask sends one stream request. If it is granted, granted is posted ahead of the stream's events.
func (t *task) ask(ctx context.Context, s *stream, flags memd.DcpStreamAddFlag, from position, to uint64, granted func() error) error {
	_, err := await(ctx, func(done func(struct{}, error)) (gocbcore.PendingOp, error) {
		return t.agents.dcp.OpenStream(s.vb.id, flags, gocbcore.VbUUID(from.uuid),
			gocbcore.SeqNo(from.seqno), gocbcore.SeqNo(to), gocbcore.SeqNo(from.snapStart), gocbcore.SeqNo(from.snapEnd),
			s, gocbcore.OpenStreamOptions{FilterOptions: t.selection}, func(log []gocbcore.FailoverEntry, err error) {
				if err == nil && len(log) == 0 {
					err = errNoFailoverLog
				}
				if err == nil {
					s.uuid = uint64(log[0].VbUUID)
					t.inbox.post(granted)
				}
				done(struct{}{}, err)
			})
	})
	return err
}

// rollBack returns what to ask for once the node has refused r and named the seqno
// to go back to. After an error that is r again.
//
// The node names 0 for three reasons, and does not say which: history has forked
// that early, deletions after the start of the position's snapshot are purged, or
// the position's branch is unknown. Only the first is harmless by itself.
func (t *task) rollBack(ctx context.Context, vb *vbucket, r request, to uint64) (request, error) {
	log, err := t.agents.failoverLog(ctx, vb.id)
	if err != nil {
		return r, err
	}
	from := r.from
	backTo := func(seqno uint64) request {
		branch := slices.IndexFunc(log, func(e gocbcore.FailoverEntry) bool { return uint64(e.SeqNo) <= seqno })
		if branch < 0 {
			branch = len(log) - 1
		}
		return request{from: position{uuid: uint64(log[branch].VbUUID), manifest: from.manifest}.at(seqno)}
	}
	// shared is the last seqno that the position's branch has in common with the node's.
	shared := uint64(math.MaxUint64)
	branch := slices.IndexFunc(log, func(e gocbcore.FailoverEntry) bool { return uint64(e.VbUUID) == from.uuid })
	if branch > 0 {
		shared = uint64(log[branch-1].SeqNo)
	} else if to > 0 {
		shared = to
	}
	if shared < from.seqno {
		t.host.Logger().Warn("the cluster has lost changes; any of them that were published stay in the topic", "vbucket", vb.id, "position", from.seqno, "kept", shared)
	}
	switch {
	case to == grownStart && from.snapStart == grownStart && from.withinSnapshot():
		return backTo(0), nil
	case to > 0 || shared == 0:
		return backTo(to), nil
	case branch < 0:
		return t.gap(vb, r, backTo(0), "the cluster no longer has its history, as after a flush or a new bucket of the same name")
	case from.withinSnapshot() && from.snapEnd <= shared && !r.whole:
		// The node weighs the snapshot's start, but the deletions up to the position are handled.
		r.whole = true
		return r, nil
	case from.snapStart == 0:
		// All that was published is of one snapshot, so only a deletion after that snapshot can matter.
		end := min(from.snapEnd, shared)
		err := t.ask(ctx, &stream{task: t, vb: vb}, memd.DcpStreamAddFlagActiveOnly, from.at(end), end, func() error { return nil })
		if err == nil {
			again := backTo(0)
			again.replay = true
			return again, nil
		}
		if _, refused := errors.AsType[gocbcore.DCPRollbackError](err); !refused {
			return r, err
		}
	}
	if t.onGap == gapSkip && !r.ignorePurged && t.bucket.can("dcp.IgnorePurgedTombstones") {
		t.host.Logger().Warn("going on past purged deletions, which are never published", "vbucket", vb.id, "position", from.seqno)
		r.ignorePurged = true
		return r, nil
	}
	return t.gap(vb, r, backTo(0), "the server has purged deletions that came after it")
}

func (t *task) gap(vb *vbucket, r, replay request, cause string) (request, error) {
	gap := fmt.Sprintf("gap in bucket %s: vBucket %d stands at seqno %d, and %s, so the topic may hold documents that are gone", t.cluster.bucket, vb.id, r.from.seqno, cause)
	if t.onGap == gapStop {
		return r, plugin.Fatal(fmt.Errorf("%s. To accept that and publish every such vBucket again: "+
			`curl -X PATCH -H 'Content-Type: application/json' -d '{"%s":"%s"}' WORKER/connectors/%s/config`, gap, gapKey, gapReplay, url.PathEscape(t.name)))
	}
	t.host.Logger().Warn(gap + ". It is published again")
	return replay, nil
}
