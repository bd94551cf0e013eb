package dcpserver

import (
	"fmt"
	"net"
	"slices"
)

const bucketUUID = "5f0c1d7be2a94c36b8d1e0a7c4935b62"

// publishMap gives the cluster map a new revision.
func (c *Cluster) publishMap() {
	c.revision++
	for _, n := range c.nodes {
		n.clusterMap = nil
	}
}

func (c *Cluster) members() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return !n.member })
}

// globalMap is what a connection gets before it selects a bucket.
func (c *Cluster) globalMap(asked *node) object {
	var nodes []object
	for _, n := range c.members() {
		services := object{"kv": port(n.kv), "mgmt": port(n.mgmt)}
		if n.kvTLS != nil {
			services["kvSSL"], services["mgmtSSL"] = port(n.kvTLS), port(n.mgmtTLS)
		}
		entry := object{"hostname": "127.0.0.1", "services": services}
		if n == asked {
			entry["thisNode"] = true
		}
		if c.options.External {
			entry["alternateAddresses"] = object{"external": object{"hostname": "localhost", "ports": services}}
		}
		nodes = append(nodes, entry)
	}
	return object{
		"rev": c.revision, "revEpoch": 1, "nodesExt": nodes,
		"clusterCapabilitiesVer": []int{1, 0}, "clusterCapabilities": object{},
	}
}

func (c *Cluster) bucketMap(asked *node) []byte {
	if asked.clusterMap != nil {
		return asked.clusterMap
	}
	members := c.members()
	var servers []string
	var nodes []object
	for _, n := range members {
		servers = append(servers, n.kv.Addr().String())
		nodes = append(nodes, object{"hostname": n.mgmt.Addr().String(), "ports": object{"direct": port(n.kv)}})
	}
	chains := make([][]int, len(c.vbuckets))
	for id, v := range c.vbuckets {
		for _, held := range v.copies {
			chains[id] = append(chains[id], slices.Index(members, held.node))
		}
	}
	m := c.globalMap(asked)
	m["name"], m["uuid"], m["nodeLocator"], m["nodes"] = c.options.Bucket, bucketUUID, "vbucket", nodes
	m["uri"] = fmt.Sprintf("/pools/default/buckets/%s?bucket_uuid=%s", c.options.Bucket, bucketUUID)
	m["streamingUri"] = fmt.Sprintf("/pools/default/bucketsStreaming/%s?bucket_uuid=%s", c.options.Bucket, bucketUUID)
	m["collectionsManifestUid"] = hex(c.manifest.uid)
	m["vBucketServerMap"] = object{"hashAlgorithm": "CRC", "numReplicas": c.options.Replicas, "serverList": servers, "vBucketMap": chains}

	capabilities := []string{"tombstonedUserXAttrs", "dcp", "cbhello", "touch", "cccp", "nodesExt", "xattr"}
	if !c.options.Before70 {
		capabilities = append(capabilities, "collections")
	}
	bucketType := "ephemeral"
	if !c.options.Ephemeral {
		capabilities, bucketType = append(capabilities, "couchapi"), "membase"
	}
	if !c.options.Before72 {
		capabilities = append(capabilities, "dcp.IgnorePurgedTombstones")
		m["bucketType"] = bucketType
	}
	m["bucketCapabilitiesVer"], m["bucketCapabilities"] = "", capabilities
	asked.clusterMap = mustJSON(m)
	return asked.clusterMap
}

func port(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }
