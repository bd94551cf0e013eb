// Package dcpserver is a Couchbase cluster for tests: one bucket on several
// nodes that speak the memcached binary protocol and DCP on loopback. It is
// written from the protocol's documents and shares no packet code with any
// client.
//
//	cluster := dcpserver.Start(t, dcpserver.Options{Nodes: 3, Replicas: 1})
//	// Connect to cluster.Seeds() as Username with Password, and open Bucket.
//	cluster.Set("kept", `{"n":1}`)
//	cluster.HoldPersistence()
//	change := cluster.Set("lost", `{"n":2}`)
//	cluster.Failover(cluster.ActiveNode(change.VBucket))
//	cluster.ReleasePersistence()
//	// cluster.Contents() has "kept" alone, and cluster.Lost() has the change.
//
// Nothing happens by the clock except noops: documents expire, tombstones are
// purged and copies lag when the test says so. Every method is safe for
// concurrent use. Misuse, such as writing to an unknown collection, panics.
//
// It leaves out what a change-capture client does not need: durable writes,
// out-of-order snapshots, stream IDs, version 2 markers, pushed cluster maps
// and sub-document commands. It refuses to negotiate them.
package dcpserver
