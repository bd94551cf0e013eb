package postgres

import (
	"encoding/binary"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

func configure(more map[string]string) (*source, plugin.Faults) {
	config := map[string]string{"database.hostname": "db.example.com", "database.user": "capture", "database.dbname": "shop", "topic.prefix": "shop"}
	maps.Copy(config, more)
	o := plugin.NewOptions(config)
	s := declare(o)
	faults, _ := o.Finish()
	return s, faults
}

func TestOptions(t *testing.T) {
	if _, faults := configure(map[string]string{
		"plugin.name": "PGOUTPUT", "snapshot.mode": "never", "database.server.name": "shop", "schema.whitelist": "public", "database.tcpKeepAlive": "true",
		"driver.connectTimeout": "5", "slot.stream.params": "origin=none", "read.only": "true", "database.hostname": "a:5433, [::1]:5434",
	}); len(faults) > 0 {
		t.Errorf("a good config has faults:\n%v", faults)
	}
	for key, value := range map[string]string{
		"plugin.name": "decoderbufs", "slot.name": "My-slot", "slot.stream.params": "binary=true", "database.hostname": "db/shop", "database.sslmode": "maybe",
		"database.sslfactory": "com.example.Factory", "driver.gssEncMode": "require", "replica.identity.autoset.values": "public.a:HALF", "signal.enabled.channels": "jmx",
		"message.key.columns": "public.a", "column.mask.with.many.chars": "public.a.b", "column.mask.hash.CRC.with.salt.s": "public.a.b", "converters": "isbn",
		"unavailable.value.placeholder": "hex:f", "snapshot.select.statement.overrides": "public.a", "table.inclde.filter": "a",
	} {
		if _, faults := configure(map[string]string{key: value}); len(faults) != 1 || faults[0].Key != key {
			t.Errorf("%s=%s gives:\n%v", key, value, faults)
		}
	}
}

func TestOffsets(t *testing.T) {
	ours := position{safe: 1 << 60, lastCommit: 7, open: part{xid: 1 << 31, last: 5, changes: 3, partly: true}, micros: 9, furthest: 1 << 60, entry: 1 << 31}
	if got, err := parseOffset(data.Map(ours.offset())); got != ours || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, want := range map[string]position{
		`{"lsn": 9, "txId": 4, "snapshot": true}`:                                                                   {safe: 9, furthest: 9},
		`{"lsn": 9, "lsn_proc": 9, "lsn_commit": 9, "messageType": "COMMIT"}`:                                       {safe: 9, lastCommit: 9, furthest: 9},
		`{"lsn": 3, "lsn_proc": 3, "lsn_commit": 8, "txId": 4, "messageType": "INSERT", "lsn_events_processed": 2}`: {safe: 8, lastCommit: 8, furthest: 8, open: part{4, 3, 2, true}},
		`{"lsn": "0/9"}`: {}, `{"lsn": -1}`: {}, `{"txId": 4}`: {},
	} {
		offset, _ := data.ParseJSON([]byte(text))
		if got, err := parseOffset(offset); (err != nil) != (want == position{}) || err == nil && got != want {
			t.Errorf("%s is %+v, %v", text, got, err)
		}
	}
}

func TestFramesOfAnySize(t *testing.T) {
	s, _ := configure(nil)
	near, far := net.Pipe()
	defer near.Close()
	sizes := []int{0, 1, linkBuffer - frameHeader, 3, 3 * linkBuffer, 70_000, 2}
	go func() {
		defer far.Close()
		var stream []byte
		for i, size := range sizes {
			stream = append(binary.BigEndian.AppendUint32(append(stream, 'd'), uint32(size+4)), strings.Repeat(string(rune('a'+i)), size)...)
		}
		for piece := range slices.Chunk(stream, 40_001) {
			_, _ = far.Write(piece)
		}
	}()
	l := &link{server: s.server, conn: near, buffer: make([]byte, linkBuffer)}
	for i := 0; i < len(sizes); {
		if kind, body := l.frame(); kind == 0 {
			if err := l.fill(time.Minute); err != nil {
				t.Fatal(err)
			}
		} else if i++; string(body) != strings.Repeat(string(rune('a'+i-1)), sizes[i-1]) {
			t.Fatalf("frame %d has %d bytes, or others", i, len(body))
		}
	}
	if err := l.fill(time.Minute); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage || len(l.buffer) != linkBuffer {
		t.Errorf("at the end there is %v, and a buffer of %d", err, len(l.buffer))
	}
}
