package couchbase

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"github.com/couchbase/gocbcore/v10"
)

// followOtherCollections moves positions past the writes that the streams' filter leaves out. A
// node sends nothing for those that it meets in memory, so the position of a quiet collection
// would fall behind the purge seqno, and a reconnection would then look like a gap.
func (t *task) followOtherCollections() {
	for sleep(t.ctx, t.cluster.timeout) {
		began := time.Now()
		ends, newest, err := t.survey()
		if err != nil {
			t.host.Logger().Debug("cannot tell how far the collections are", "cause", err)
			continue
		}
		t.inbox.post(func() error {
			for _, vb := range t.vbuckets {
				// The answers may be of another branch than that of a later stream.
				if vb.stream == nil || vb.openedAt.After(began) || len(vb.held) > 0 {
					continue
				}
				if seqno, known := newest[vb.id]; known && seqno <= vb.position.seqno && ends[vb.id] > vb.position.snapEnd {
					if err := t.advance(vb.stream, vb.position.at(ends[vb.id])); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
}

// survey returns where each vBucket ended, and the newest seqno that the selected collections
// had in it afterwards. So nothing of theirs lies after the second and up to the first.
func (t *task) survey() (ends, newest map[uint16]uint64, err error) {
	ctx, cancel := context.WithTimeout(t.ctx, t.cluster.timeout)
	defer cancel()
	if ends, err = t.agents.highSeqnos(ctx, nil); err != nil {
		return nil, nil, err
	}
	// A node counts a write for its collection a moment after its vBucket, and learns of a collection after another node.
	sleep(ctx, t.cluster.timeout/4)
	collections, err := t.selectedCollections(ctx)
	if err != nil {
		return nil, nil, err
	}
	newest = map[uint16]uint64{}
	for id := range ends {
		newest[id] = 0
	}
	for _, collection := range collections {
		seqnos, err := t.agents.highSeqnos(ctx, &gocbcore.GetVbucketSeqnoFilterOptions{CollectionID: collection})
		if err != nil {
			return nil, nil, err
		}
		maps.DeleteFunc(newest, func(id uint16, _ uint64) bool { _, answered := seqnos[id]; return !answered })
		for id, seqno := range newest {
			newest[id] = max(seqno, seqnos[id])
		}
	}
	return ends, newest, nil
}

// selectedCollections asks for a scope's members anew, since its streams take in those made later.
func (t *task) selectedCollections(ctx context.Context) ([]uint32, error) {
	if len(t.selection.CollectionIDs) > 0 {
		return t.selection.CollectionIDs, nil
	}
	result, err := await(ctx, func(done func(*gocbcore.GetCollectionManifestResult, error)) (gocbcore.PendingOp, error) {
		return t.agents.kv.GetCollectionManifest(gocbcore.GetCollectionManifestOptions{}, done)
	})
	if err != nil {
		return nil, err
	}
	var manifest gocbcore.Manifest
	if err := json.Unmarshal(result.Manifest, &manifest); err != nil {
		return nil, err
	}
	for _, scope := range manifest.Scopes {
		if scope.UID == t.selection.ScopeID {
			var ids []uint32
			for _, c := range scope.Collections {
				ids = append(ids, c.UID)
			}
			return ids, nil
		}
	}
	return nil, gocbcore.ErrScopeNotFound
}
