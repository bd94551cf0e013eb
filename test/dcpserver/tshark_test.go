//go:build tshark

package dcpserver_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/couchbase/gocbcore/v10"

	"github.com/millrace-cdc/millrace/test/dcpserver"
)

// capture builds a pcap file of raw IP packets, with the server on port 11210.
type capture struct {
	sync.Mutex
	file []byte
	// sent counts the bytes so far from one port to another.
	sent map[[2]uint16]uint32
}

func newCapture() *capture {
	const rawIP = 101
	c := &capture{sent: map[[2]uint16]uint32{}}
	c.put(uint32(0xa1b2c3d4), uint16(2), uint16(4), uint64(0), uint32(1<<16), uint32(rawIP))
	return c
}

func (c *capture) put(fields ...any) {
	for _, field := range fields {
		c.file, _ = binary.Append(c.file, binary.BigEndian, field)
	}
}

func (c *capture) tap(client net.Addr, fromClient bool, payload []byte) {
	const tcp, pushAck = 6, 0x18
	c.Lock()
	defer c.Unlock()
	from, to := uint16(11210), uint16(client.(*net.TCPAddr).Port)
	if fromClient {
		from, to = to, from
	}
	size, loopback := uint32(40+len(payload)), []byte{127, 0, 0, 1}
	c.put(uint64(0), size, size)
	c.put([]byte{0x45, 0}, uint16(size), uint32(0), []byte{64, tcp, 0, 0}, loopback, loopback)
	c.put(from, to, c.sent[[2]uint16{from, to}], c.sent[[2]uint16{to, from}], []byte{5 << 4, pushAck}, uint16(0xffff), uint32(0))
	c.put(payload)
	c.sent[[2]uint16{from, to}] += uint32(len(payload))
}

func TestWiresharkDissectsASession(t *testing.T) {
	session := newCapture()
	cluster := single(t, dcpserver.Options{Tap: session.tap})
	writeOneOfEach(cluster)
	c := consume(t, cluster, dcpserver.OpenXattrs, gocbcore.DCPConfig{UseExpiryOpcode: true})
	if c.open(0, position{uuid: 2, seqno: 5, first: 5, last: 5}, c) == nil {
		t.Fatal("no rollback")
	}
	c.stream(position{filter: &gocbcore.OpenStreamFilterOptions{CollectionIDs: []uint32{0, 0x80}}})
	eventually(t, "the snapshot's end", func() bool { return <-c.lines == "9 advanced" })
	cluster.EndStreams(dcpserver.EndTooSlow)
	c.expect("end slow")

	session.Lock()
	defer session.Unlock()
	tshark := exec.Command("tshark", "-n", "-r", "-", "-O", "couchbase", "-Y", "tcp.srcport == 11210")
	tshark.Stdin = bytes.NewReader(session.file)
	out, err := tshark.Output()
	must(t, err)
	if bytes.Contains(out, []byte("Malformed")) {
		t.Errorf("tshark found a malformed packet:\n%s", out)
	}
	for _, want := range []string{
		"Status: Rollback", fmt.Sprintf("VBucket UUID: %#016x", currentUUID(cluster)),
		"End Sequence Number: 9", "Flags: 0x00000006, Disk, Chk", "system_event_id: CreateCollection",
		"Collection ID: 0x00000080", "Collection Logical Key: kept", "Flags: 0x00000007", "Expiration: 2000000000",
		"Key: _sync", `Value: {"n":1}`, "by_seqno: 7", "by_seqno: 8", "delete_time: 1750000000", "by_seqno: 9", "DCP Stream End",
	} {
		if !strings.Contains(string(out), want) {
			t.Errorf("tshark did not find %q", want)
		}
	}
}
