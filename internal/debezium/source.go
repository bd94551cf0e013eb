package debezium

import (
	"time"

	"github.com/millrace-cdc/millrace/data"
)

// The values of a source block's snapshot field.
const (
	SnapshotTrue                  = "true"
	SnapshotFirst                 = "first"
	SnapshotFirstInDataCollection = "first_in_data_collection"
	SnapshotLastInDataCollection  = "last_in_data_collection"
	SnapshotLast                  = "last"
	SnapshotFalse                 = "false"
	SnapshotIncremental           = "incremental"
)

// Field returns a required field of a primitive type.
func Field(name string, t data.Type) data.Field {
	return data.Field{Name: name, Schema: data.SchemaOf(t)}
}

// OptionalField returns an optional field of a primitive type.
func OptionalField(name string, t data.Type) data.Field {
	return data.Field{Name: name, Schema: data.MustSchema(data.Spec{Type: t, Optional: true})}
}

// JSONField returns an optional field of JSON text.
func JSONField(name string) data.Field {
	return data.Field{Name: name, Schema: data.MustSchema(data.Spec{Type: data.TypeString, Optional: true, Name: "io.debezium.data.Json", Version: data.Some[int32](1)})}
}

// ArrayField returns an optional field that holds an array.
func ArrayField(name string, items *data.Schema) data.Field {
	return data.Field{Name: name, Schema: data.MustSchema(data.Spec{Type: data.TypeArray, Optional: true, Elem: items})}
}

// Struct returns a required struct schema at version 1, as most of Debezium's own are.
func Struct(name string, fields ...data.Field) *data.Schema {
	return data.MustSchema(data.Spec{Type: data.TypeStruct, Name: name, Version: data.Some[int32](1), Fields: fields})
}

// The places in a source block. A connector's own fields start at SourceFields.
const (
	SourceSnapshot = 4
	SourceSequence = 6
	SourceFields   = 9
)

// SourceSchema returns the schema of a source block: the common fields, then the connector's own.
func (s *Settings) SourceSchema(name string, own ...data.Field) *data.Schema {
	snapshot := data.MustSchema(data.Spec{
		Type: data.TypeString, Optional: true, Name: "io.debezium.data.Enum", Version: data.Some[int32](1), Default: data.String(SnapshotFalse),
		Parameters: []data.Parameter{{Name: "allowed", Value: SnapshotTrue + "," + SnapshotFirst + "," + SnapshotFirstInDataCollection + "," +
			SnapshotLastInDataCollection + "," + SnapshotLast + "," + SnapshotFalse + "," + SnapshotIncremental}},
	})
	return Struct(s.SchemaName(name), append([]data.Field{
		Field("version", data.TypeString), Field("connector", data.TypeString), Field("name", data.TypeString), Field("ts_ms", data.TypeInt64),
		{Name: "snapshot", Schema: snapshot}, Field("db", data.TypeString), OptionalField("sequence", data.TypeString),
		OptionalField("ts_us", data.TypeInt64), OptionalField("ts_ns", data.TypeInt64),
	}, own...)...)
}

// FillSource sets the common fields of a source block.
//
// For a streamed change Java leaves snapshot null, and its converters write the
// schema's default. Ours keep a null, so the block holds [SnapshotFalse] itself.
func (s *Settings) FillSource(block []data.Value, database string, at time.Time, snapshot string) {
	block[0], block[1], block[2] = data.String(s.connector.Version), data.String(s.connector.Name), data.String(s.Prefix)
	block[3], block[SourceSnapshot], block[5] = data.Int64(at.UnixMilli()), data.String(snapshot), data.String(database)
	block[7], block[8] = data.Int64(at.UnixMicro()), data.Int64(at.UnixNano())
}

// Heartbeat makes the records of the heartbeat topic.
type Heartbeat struct {
	every  time.Duration
	last   time.Time
	record data.Record
}

// NewHeartbeat starts the clock.
func (s *Settings) NewHeartbeat() *Heartbeat {
	return &Heartbeat{every: s.heartbeatEvery, last: time.Now(), record: data.Record{
		Topic:       s.heartbeatTopic,
		KeySchema:   Struct(s.SchemaName("io.debezium.connector.common.ServerNameKey"), Field("serverName", data.TypeString)),
		Key:         data.Struct([]data.Value{data.String(s.Prefix)}),
		ValueSchema: Struct(s.SchemaName("io.debezium.connector.common.Heartbeat"), Field("ts_ms", data.TypeInt64)),
	}}
}

// Due reports whether Append would add a heartbeat.
func (h *Heartbeat) Due(now time.Time) bool { return h.every > 0 && now.Sub(h.last) >= h.every }

// Append adds a heartbeat to records if one is due.
func (h *Heartbeat) Append(records []data.Record, now time.Time) []data.Record {
	if !h.Due(now) {
		return records
	}
	h.last, h.record.Value = now, data.Struct([]data.Value{data.Int64(now.UnixMilli())})
	return append(records, h.record)
}
