package dbz

import (
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
)

// event is the parts of a change event. Those that it lacks are zero.
type event struct {
	operation                       []byte
	ns, to, key                     bson.RawValue
	before, after, update           bson.RawValue
	session, txnNumber, wall, clock bson.RawValue
}

func (e *event) parse(raw bson.Raw) error {
	*e = event{}
	m := bsonjson.Members(raw)
	for m.Next() {
		switch string(m.Name) {
		case "operationType":
			if m.Value.Type == bson.TypeString {
				e.operation = bsonjson.Text(m.Value)
			}
		case "ns":
			e.ns = m.Value
		case "to":
			e.to = m.Value
		case "documentKey":
			e.key = m.Value
		case "fullDocumentBeforeChange":
			e.before = m.Value
		case "fullDocument":
			e.after = m.Value
		case "updateDescription":
			e.update = m.Value
		case "lsid":
			e.session = m.Value
		case "txnNumber":
			e.txnNumber = m.Value
		case "wallTime":
			e.wall = m.Value
		case "clusterTime":
			e.clock = m.Value
		}
	}
	return m.Err()
}

// time is the server's clock, which MongoDB gives from 6.0 on, or else the whole second of the oplog entry.
func (e *event) time() time.Time {
	if millis, ok := e.wall.DateTimeOK(); ok {
		return time.UnixMilli(millis)
	}
	seconds, _, _ := e.clock.TimestampOK()
	return time.Unix(int64(seconds), 0)
}

// hasShardKey reports whether the document's key is more than its _id.
func (e *event) hasShardKey() bool {
	m := bsonjson.Members(e.key.Value)
	m.Next()
	return m.Next()
}

// operationOf returns the envelope's op, or "" for an event that makes no record.
func operationOf(operationType []byte) string {
	switch string(operationType) {
	case "insert":
		return debezium.OpCreate
	case "update", "replace":
		return debezium.OpUpdate
	case "delete":
		return debezium.OpDelete
	default:
		return ""
	}
}
