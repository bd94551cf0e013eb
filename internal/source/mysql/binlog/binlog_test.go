package binlog

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
	"pgregory.net/rapid"
)

func drawSet(t *rapid.T) (set GTIDSet, members map[GTID]bool) {
	members = map[GTID]bool{}
	for range rapid.IntRange(0, 30).Draw(t, "size") {
		g := GTID{
			Source: Source{uuid.UUID{byte(rapid.IntRange(1, 2).Draw(t, "server"))}, rapid.SampledFrom([]string{"", "", "tag"}).Draw(t, "tag")},
			Number: rapid.Int64Range(1, 9).Draw(t, "number"),
		}
		set.Add(g)
		members[g] = true
	}
	return set, members
}

func TestGTIDSets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, inA := drawSet(t)
		b, inB := drawSet(t)
		var minus, union GTIDSet
		for g := range inA {
			if union.Add(g); !inB[g] {
				minus.Add(g)
			}
		}
		for g := range inB {
			union.Add(g)
		}
		if !slices.Equal(a.Minus(b), minus) || !slices.Equal(a.Union(b), union) {
			t.Fatalf("%s and %s give %s and %s", a, b, a.Minus(b), a.Union(b))
		}
		parsed, err := ParseGTIDSet(a.String())
		decoded, _ := (&Event{Body: a.encode()}).Previous()
		theirs, _ := wire.ParseMysqlGTIDSet(a.String())
		if err != nil || !slices.Equal(parsed, a) || !slices.Equal(decoded, a) || !bytes.Equal(a.encode(), theirs.Encode()) {
			t.Fatalf("%s comes back as %s and %s, and is sent as %x, want %x: %v", a, parsed, decoded, a.encode(), theirs.Encode(), err)
		}
	})
	for _, wrong := range []string{"x:1", uuid.Nil.String() + ":2-1", uuid.Nil.String() + ":0", uuid.Nil.String() + ":"} {
		if _, err := ParseGTIDSet(wrong); err == nil {
			t.Errorf("%s passes", wrong)
		}
	}
}

// Servers of today write these only for tables from before MySQL 5.6.
func TestOldTimes(t *testing.T) {
	moment := (&Field{Type: wire.MYSQL_TYPE_DATETIME}).Moment(wire.Uint64ToBytes(20240229_235958))
	duration := (&Field{Type: wire.MYSQL_TYPE_TIME}).Duration(wire.Uint64ToBytes(uint64(1<<24 - 8385959))[:3])
	if moment != (Moment{2024, 2, 29, 86398e6}) || duration != -3020399e6 {
		t.Errorf("%v and %d", moment, duration)
	}
}

func TestDamagedEventsAreErrors(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := rapid.OneOf(rapid.ByteRange(0, 20), rapid.Byte())
		for range 30 {
			e := &Event{Type: Type(rapid.IntRange(0, int(lastKnown)).Draw(t, "type")), Body: rapid.SliceOfN(small, 0, 60).Draw(t, "body")}
			_, _ = e.GTID()
			_, _ = e.Previous()
			_, _ = e.Rows()
			_, _, _ = e.Prepared()
			_, _ = e.TableMap(func(string, string) bool { return true })
			q, _ := e.Statement()
			q.Session()
			if text, err := AppendJSON(nil, e.Body); err == nil && !json.Valid(text) {
				t.Fatalf("%x is written as %s", e.Body, text)
			}
		}
	})
}

type readOnly struct {
	net.Conn
	io.Reader
}

func (c readOnly) Read(p []byte) (int, error) { return c.Reader.Read(p) }

func TestPacketsOfAnySize(t *testing.T) {
	sizes := []int{0, 1, blockSize - packetHead - 9, 7, blockSize, fullPacket, 3, fullPacket + 1}
	var sent []byte
	for i, size := range sizes {
		for left, more := size, true; more; left -= fullPacket {
			part := min(left, fullPacket)
			sent = append(append(sent, byte(part), byte(part>>8), byte(part>>16), 0), bytes.Repeat([]byte{byte(i)}, part)...)
			more = part == fullPacket
		}
	}
	from, block := &socket{conn: readOnly{Reader: iotest.HalfReader(bytes.NewReader(sent))}}, []byte(nil)
	for i, size := range sizes {
		if packet, err := cutPacket(&block, from.block); err != nil || len(packet) != size || bytes.Count(packet, []byte{byte(i)}) != size {
			t.Fatalf("packet %d has %d bytes: %v", i, len(packet), err)
		}
	}
}
