package jdbc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// role is what the values of a schema are to Debezium's sink.
type role uint8

const (
	roleRow role = iota
	roleEnvelope
	roleCloudEvent
	roleSchemaChange
)

// outline is a schema's role and, for an envelope, the places of its fields or -1.
type outline struct {
	role              role
	op, before, after int
}

// envelopeReader opens Debezium's change events.
type envelopeReader struct {
	outlines            data.Plans[*data.Schema, outline]
	outer, data, source partReader
	// text is the last route's source, and next is where another is put together.
	text string
	next []byte
}

// open replaces a change that holds an envelope by the one inside, and drops those that the config passes over.
func (r *envelopeReader) open(c *config, topic string, ch *change) error {
	var outer part
	o := outline{role: roleRow}
	if !ch.row.IsNull() {
		var err error
		if outer, o, err = r.read(c, &r.outer, topic, ch.schema, ch.row); err != nil {
			return err
		}
	}

	byRoute := len(c.names.sourceFields) > 0
	switch {
	case o.role == roleEnvelope:
		return r.unwrap(c, topic, outer, o, outer.values[o.op].Text(), ch)
	case o.role == roleCloudEvent:
		return r.unwrapCloudEvent(c, topic, outer, ch)
	case o.role == roleSchemaChange:
		ch.action = actNothing
	case ch.action != actDelete && byRoute:
		return fmt.Errorf("%s names fields of source, and the record is not a change event: use ${topic}, or remove the transform that flattens it", c.terms.format)
	case ch.action != actDelete:
	case !c.deletes, byRoute, c.keyMode == keyHeader, c.keyMode == keyValue && ch.before.IsNull():
		ch.action = actNothing // a tombstone only repeats the event before it
	}
	return nil
}

func (r *envelopeReader) read(c *config, from *partReader, topic string, schema *data.Schema, v data.Value) (part, outline, error) {
	p, err := from.read(topic, schema, v)
	if err != nil {
		return p, outline{}, err
	}
	o, err := r.outlines.Get(p.schema, c.debezium.outlineOf)
	return p, o, err
}

func (d *debeziumConfig) outlineOf(s *data.Schema) (outline, error) {
	o := outline{op: s.FieldIndex("op"), before: s.FieldIndex("before"), after: s.FieldIndex("after")}
	has := func(name string) bool { return s.FieldIndex(name) >= 0 }
	cloudEvent, err := d.cloudEvents.Matches(s.Name())
	switch {
	case err != nil:
		return o, fmt.Errorf("cloud.events.schema.name.pattern: %w", err)
	case has("data") && (cloudEvent || isSchemaless(s) && has("specversion") && has("iodebeziumop")):
		o.role = roleCloudEvent
	case strings.Contains(s.Name(), "SchemaChangeValue"), isSchemaless(s) && has("source") && has("ddl") && has("tableChanges"):
		o.role = roleSchemaChange
	case o.op < 0:
	case strings.HasSuffix(s.Name(), ".Envelope"), o.before >= 0 && o.after >= 0, has("source") && (o.before >= 0 || o.after >= 0):
		o.role = roleEnvelope
	}
	return o, nil
}

func (r *envelopeReader) unwrap(c *config, topic string, envelope part, o outline, op string, ch *change) (err error) {
	row := func(i int) (*data.Schema, data.Value) {
		if i < 0 {
			return nil, data.Value{}
		}
		return envelope.schema.Fields()[i].Schema, envelope.values[i]
	}
	*ch = change{}
	switch op {
	case "c", "r", "u":
		ch.action = actWrite
		switch ch.schema, ch.row = row(o.after); ch.row.Kind() {
		case data.KindStruct, data.KindMap:
		case data.KindString:
			return errors.New("the event's row is a document in a string: make fields of it with the ExtractNewDocumentState transform")
		default:
			return errors.New("the event has no row in its field after")
		}
	case "d":
		if c.deletes {
			ch.action = actDelete
		}
	case "t":
		if c.debezium.truncates {
			ch.action = actClear
		}
	case "m": // a message that an application wrote to the log
	default:
		return errors.New("the event's op is none of c, r, u, d, t and m")
	}
	// When the record's key changes, the source sends a delete. It does not for a key that pk.fields picks.
	if c.keyMode == keyValue && c.deletes {
		ch.beforeSchema, ch.before = row(o.before)
	}
	if len(c.names.sourceFields) > 0 && ch.action != actNothing {
		ch.source, err = r.sourceOf(c, topic, envelope)
	}
	return err
}

// unwrapCloudEvent finds the rows in the data. The op is beside them, or in an attribute.
func (r *envelopeReader) unwrapCloudEvent(c *config, topic string, event part, ch *change) error {
	schema, v := event.get("data")
	if v.Kind() == data.KindString {
		schema = nil
		v, _ = data.ParseJSON(v.Bytes()) // what is not JSON has no rows, and is refused for that
	}
	if payload, wrapped := v.Get("payload"); wrapped {
		schema, v = nil, payload
	}
	inner, o, err := r.read(c, &r.data, topic, schema, v)
	if err != nil {
		return err
	}
	_, op := inner.get("op")
	if op.IsNull() {
		_, op = event.get("iodebeziumop")
	}
	if o.after < 0 && o.before < 0 {
		return errors.New("the CloudEvent's data is not a change event: write it as JSON, or correct cloud.events.schema.name.pattern")
	}
	return r.unwrap(c, topic, inner, o, op.Text(), ch)
}

func (r *envelopeReader) sourceOf(c *config, topic string, envelope part) (string, error) {
	schema, v := envelope.get("source")
	source, err := r.source.read(topic, schema, v)
	if err != nil {
		return "", err
	}
	r.next = r.next[:0]
	for _, name := range c.names.sourceFields {
		_, v := source.get(name)
		if v.Kind() != data.KindString || strings.ContainsRune(v.Text(), 0) {
			return "", fmt.Errorf("the event's source has no name in a field %q: correct %s", name, c.terms.format)
		}
		r.next = append(append(r.next, v.Bytes()...), 0)
	}
	if r.text != string(r.next) {
		r.text = string(r.next)
	}
	return r.text, nil
}
