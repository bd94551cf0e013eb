package mongodb

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/plugin"
)

// greeter is a server that gives the same answer to every handshake.
func greeter(t *testing.T, hello bson.M) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	doc, _ := bson.Marshal(hello)
	answer := func(conn net.Conn) {
		defer conn.Close()
		var header [16]byte
		if _, err := io.ReadFull(conn, header[:]); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(binary.LittleEndian.Uint32(header[:]))-16)
		// An OP_REPLY: length, id, request, opcode, flags, cursor, start and count.
		words := []uint32{uint32(36 + len(doc)), 1, binary.LittleEndian.Uint32(header[4:]), 1, 0, 0, 0, 0, 1}
		reply, _ := binary.Append(nil, binary.LittleEndian, words)
		_, _ = conn.Write(append(reply, doc...))
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answer(conn)
		}
	}()
	return listener.Addr().String()
}

func TestHopelessServersAreNamed(t *testing.T) {
	for want, hello := range map[string]bson.M{
		"older than MongoDB 4.4": {"ok": 1, "ismaster": true, "maxWireVersion": 7, "setName": "rs0"},
		"--replSet":              {"ok": 1, "ismaster": true, "maxWireVersion": 25},
		// A name with an empty label fails without a query to any resolver.
		"directConnection=true": {"ok": 1, "ismaster": true, "maxWireVersion": 25, "setName": "rs0", "hosts": bson.A{"member..invalid:27017"}},
	} {
		c := Connection{URI: ParseURI(plugin.NewOptions(nil), "uri", "mongodb://"+greeter(t, hello)+"/?replicaSet=rs0")}
		_, err := c.Connect(t.Context())
		if faults, _ := c.Faults(err); len(faults) != 1 || faults[0].Key != "uri" || !strings.Contains(faults[0].Message, want) {
			t.Errorf("got %v, want a fault with %q", err, want)
		}
	}
}

func TestURIFaults(t *testing.T) {
	for text, wrong := range map[string]bool{
		"mongodb://a:1,b:2/?replicaSet=rs0&uuidRepresentation=standard": false,
		"mongodb+srv://user:hunter2@cluster.example.com/":               false,
		"mongodb://user:hunter2%zz@host/":                               true,
		"mongodb://user:hunter2@host/?tlsSomethingElse=true":            true,
		"host:27017": true,
	} {
		o := plugin.NewOptions(nil)
		ParseURI(o, "uri", text)
		if faults, _ := o.Finish(); len(faults) > 0 != wrong || strings.Contains(faults.Error(), "hunter2") {
			t.Errorf("%s: %v", text, faults)
		}
	}
}

func TestProgressSurvivesAnOffset(t *testing.T) {
	kind, value, _ := bson.MarshalValue("m")
	p := progress{Current: Namespace{"db", "c"}, Bounds: bounds{{Type: kind, Value: value}}, Done: []byte{1, 0}}
	if got := decodeProgress(p.encode()); got.Current != p.Current || got.Bounds[0].StringValue() != "m" || got.Done[0] != 1 {
		t.Errorf("got %v", got)
	}
	if p.Done = nil; decodeProgress(p.encode()).Current == p.Current || decodeProgress("?").Done != nil {
		t.Error("damaged progress was trusted")
	}
}
