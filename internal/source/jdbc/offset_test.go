package jdbc_test

import (
	"testing"

	. "github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest" //nolint:revive // these tests continue that package's
	"github.com/millrace-cdc/millrace/plugin"
)

const v1, v0 = `{"protocol":"1","table":"t"}`, `{"table":"t"}`

func TestJavaOffsets(t *testing.T) {
	db := newSQLite(t)
	db.Exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, at TIMESTAMP NOT NULL); INSERT INTO t VALUES
		(1, '1970-01-01 00:00:01.123'), (2, '1970-01-01 00:00:01.123456'), (3, '1970-01-01 00:00:01.123456')`)
	both := Config{"mode": "timestamp+incrementing", "timestamp.column.name": "at"}
	Expect(t, db.Start(nil, Position(t, v0, `{"incrementing":1}`)), 2, 3)
	Expect(t, db.Start(nil, Position(t, v0, `{"incrementing":1}`), Position(t, v1, `{"incrementing":2}`)), 3)
	Expect(t, db.Start(both, Position(t, v1, `{"timestamp":1123,"incrementing":1}`)), 2, 3)
	Expect(t, db.Start(both, Position(t, v1, `{"incrementing":2}`)), 1, 2, 3)
	Mentions(t, db.Start(nil, Position(t, v1, `{"incrementing":"2"}`)).AwaitFailure(), "table t", "stored offset", "whole number")

	run := db.Start(both, Position(t, v0, `{"timestamp":1123,"timestamp_nanos":123456000,"incrementing":2}`))
	Expect(t, run, 3)
	want := Position(t, v1, `{"timestamp_nanos":123456000,"incrementing":3,"timestamp":1123}`)
	if got := run.Stored()[plugin.PartitionID(want.Partition)]; !got.Partition.Equal(want.Partition) || !got.Offset.Equal(want.Offset) {
		t.Errorf("stored %v, want %v", got, want)
	}
}

func TestCheckPosition(t *testing.T) {
	db := newSQLite(t)
	stamped, query := Config{"mode": "timestamp", "timestamp.column.name": "at"}, Config{"query": "SELECT 1", "topic.prefix": "q"}
	for _, c := range []struct {
		config                     Config
		partition, offset, refusal string
	}{
		{nil, v1, `{"incrementing":-5}`, ""},
		{nil, v0, `{"incrementing":5}`, ""},
		{nil, `{"stray":1}`, `null`, ""},
		{stamped, v1, `{"timestamp":5}`, ""},
		{query, `{"query":"query"}`, `{"incrementing":5}`, ""},
		{query, v1, `{"incrementing":5}`, `{"query":"query"}`},
		{nil, `{"protocol":1,"table":"t"}`, `{"incrementing":5}`, "partition"},
		{nil, v1, `{"incremental":5}`, "incremental"},
		{nil, v1, `{"incrementing":1.5}`, "whole number"},
		{nil, v1, `{"timestamp":5}`, `needs a member "incrementing"`},
		{stamped, v1, `{"incrementing":5}`, `needs a member "timestamp"`},
		{stamped, v1, `{"timestamp":5,"timestamp_nanos":1000000000}`, "outside"},
		{Config{"mode": "bulk"}, v1, `{"incrementing":5}`, "bulk"},
	} {
		err := db.Source(c.config).(plugin.PositionChecker).CheckPosition(Position(t, c.partition, c.offset))
		if c.refusal != "" {
			Mentions(t, err, c.refusal)
		} else if err != nil {
			t.Errorf("%s at %s: %v", c.partition, c.offset, err)
		}
	}
}
