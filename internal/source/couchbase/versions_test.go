package couchbase_test

import (
	"testing"

	"github.com/millrace-cdc/millrace/test/dcpserver"
)

func TestAServerWithoutCollections(t *testing.T) {
	t.Parallel()
	// One node leaves the replica unassigned, as in most trial clusters.
	s := newShop(t, dcpserver.Options{Replicas: 1, VBuckets: 1, Before70: true}, props{from: "SAVED_OFFSET_OR_NOW", "couchbase.collections": "_default._default"})
	mention(t, s.faults(props{"couchbase.collections": "app.orders"}), "no collection app.orders")
	s.set("old")
	stored := s.readAll(nil).Stored()
	s.set("new")
	s.Delete("", "old")
	records := s.readAll(stored).Records()
	expect(t, append(keys(records), records[0].Topic), "new", "-old", "shop._default._default")
}
