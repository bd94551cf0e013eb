// Package outbox turns the inserts into an outbox table or collection into the
// messages that they describe. It is what Debezium's outbox routers share.
package outbox

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/unwrap"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

// The places of an additional field.
const (
	inHeader    = "header"
	inEnvelope  = "envelope"
	asPartition = "partition"
)

type additional struct{ field, place, alias string }

// Router routes the events of one task.
type Router struct {
	// PayloadField and TimestampField name fields of the event. The second may be "".
	PayloadField, TimestampField string

	idField, keyField, versionField, routeField string
	additional                                  []additional
	skipMissing, tombstoneOnEmpty, wraps        bool
	onUpdate                                    string
	regex                                       *java.Regex
	replacement                                 string

	topics    data.Plans[string, string]
	envelopes data.Plans[envelopeKey, *data.Schema]
}

// Declare reads the options, many of which start with noun: "table" or "collection".
func Declare(o *plugin.Options, noun, defaultID string) *Router {
	event, placementKey := noun+".field.event.", noun+".fields.additional.placement"
	r := &Router{
		idField:        o.String(event+"id", defaultID, "The field whose value becomes the id header."),
		keyField:       o.String(event+"key", "aggregateid", "The field whose value becomes the key.", plugin.Important),
		PayloadField:   o.String(event+"payload", "payload", "The field whose value becomes the value.", plugin.Important),
		TimestampField: o.String(event+"timestamp", "", "The field whose value becomes the record's timestamp. Empty means the envelope's ts_ms."),
		versionField:   o.String(event+"schema.version", "", "The int32 field that gives the version of the value's schema, if additional fields go in the envelope."),
		routeField:     o.String("route.by.field", "aggregatetype", "The field whose value names the topic.", plugin.Important),
		replacement:    o.String("route.topic.replacement", "outbox.event.${routedByValue}", "The topic, in which $1 and ${name} stand for groups of route.topic.regex."),
		skipMissing: o.Choice(noun+".field.additional.missing", "error", []string{"error", "ignore"},
			"Whether an event that lacks an additional field is a bad record.") == "ignore",
		tombstoneOnEmpty: o.Bool("route.tombstone.on.empty.payload", false, "Whether a null or blank payload gives a tombstone."),
	}
	var otherKeys []string
	if noun != "table" {
		otherKeys = []string{noun + ".op.invalid.behavior"} // the name in Debezium's manual, which its code does not read
	}
	r.onUpdate = o.Choice("table.op.invalid.behavior", "warn", []string{"warn", "error", "fatal"},
		"Whether an update of the outbox is dropped and logged at that level, or is a bad record.", plugin.Formerly(otherKeys...))
	var err error
	if r.regex, err = java.CompileRegex(o.String("route.topic.regex", "(?<routedByValue>.*)", "The Java regular expression for the value of route.by.field. A value that does not match is itself the topic.")); err != nil {
		o.Fault("route.topic.regex", "%v", err)
	} else if err := r.regex.CheckReplacement(r.replacement); err != nil {
		o.Fault("route.topic.replacement", "%v", err)
	}
	for _, item := range o.List(placementKey, "", "More fields to publish, each as field:place or field:place:new_name. A place is header, envelope or partition.") {
		parts := strings.Split(item, ":")
		for i := range parts {
			parts[i] = strings.TrimSpace(parts[i])
		}
		if len(parts) == 2 {
			parts = append(parts, parts[0])
		}
		if len(parts) != 3 || !slices.Contains([]string{inHeader, inEnvelope, asPartition}, strings.ToLower(parts[1])) {
			o.Fault(placementKey, "%q is not field:place or field:place:new_name, with header, envelope or partition as the place", item)
			continue
		}
		r.additional = append(r.additional, additional{parts[0], strings.ToLower(parts[1]), parts[2]})
		r.wraps = r.wraps || strings.EqualFold(parts[1], inEnvelope)
	}
	o.Ignore("Debezium does not use it either; to publish the type, list it in "+placementKey, event+"type")
	o.Ignore("there is no tracing", "tracing.span.context.field", "tracing.operation.name", "tracing.with.context.field.only")
	return r
}

// Reads reports whether the router looks at a field of the event.
func (r *Router) Reads(field string) bool {
	return slices.Contains([]string{r.idField, r.keyField, r.PayloadField, r.TimestampField, r.versionField, r.routeField}, field) ||
		slices.ContainsFunc(r.additional, func(a additional) bool { return a.field == field })
}

// Expand gives the event, as a struct, that the after field of an envelope holds.
type Expand func(schema *data.Schema, after data.Value, slab *data.Slab) (*data.Schema, data.Value, error)

// Apply is [plugin.Transform.Apply]. Records that are not change events pass, and deletes and updates are dropped.
func (r *Router) Apply(out []data.Record, rec *data.Record, slab *data.Slab, expand Expand) ([]data.Record, error) {
	_, op := unwrap.Member(rec.ValueSchema, rec.Value, "op")
	const update = "An event in the outbox was updated, which publishes nothing"
	switch {
	case rec.Value.IsNull():
		return out, nil
	case !unwrap.IsEnvelope(rec.ValueSchema):
		return append(out, *rec), nil
	case op.Text() == "d":
		return out, nil
	case op.Text() == "u" && r.onUpdate == "fatal":
		return out, errors.New("an event in the outbox was updated: only insert and delete there, or set table.op.invalid.behavior=warn")
	case op.Text() == "u" && r.onUpdate == "error":
		slog.Error(update, "topic", rec.Topic)
		return out, nil
	case op.Text() == "u":
		slog.Warn(update, "topic", rec.Topic)
		return out, nil
	}
	schema, after := unwrap.Member(rec.ValueSchema, rec.Value, "after")
	schema, after, err := expand(schema, after, slab)
	if err != nil {
		return out, err
	}
	routed, err := r.route(*rec, &event{schema: schema, value: after}, slab)
	if err != nil {
		return out, err
	}
	return append(out, routed), nil
}

// event reads the fields of an event, and keeps the first error.
type event struct {
	schema *data.Schema
	value  data.Value
	err    error
}

func (e *event) fail(format string, args ...any) {
	if e.err == nil {
		e.err = fmt.Errorf(format, args...)
	}
}

func (e *event) field(name string) (*data.Schema, data.Value) {
	s, v := unwrap.Member(e.schema, e.value, name)
	if s == nil {
		e.fail("the event has no field %q", name)
	}
	return s, v
}

// number reads an int32 field, which may be null.
func (e *event) number(name string) (n data.Optional[int32]) {
	switch _, v := e.field(name); v.Kind() {
	case data.KindInt32:
		return data.Some(int32(v.Int()))
	case data.KindNull:
	default:
		e.fail("the event's field %q is %s, not int32", name, v.Kind())
	}
	return n
}

// millis reads a time, which may be null.
func (e *event) millis(name string) data.Value {
	s, v := e.field(name)
	if v.IsNull() {
		return v
	}
	switch s.Name() {
	case data.TimestampName, "io.debezium.time.Timestamp":
		return v
	case "io.debezium.time.MicroTimestamp":
		return data.Int64(v.Int() / 1e3)
	case "io.debezium.time.NanoTimestamp":
		return data.Int64(v.Int() / 1e6)
	default:
		e.fail("the event's field %q is %s, not a timestamp", name, s)
		return v
	}
}

func (r *Router) route(rec data.Record, e *event, slab *data.Slab) (_ data.Record, err error) {
	_, at := unwrap.Member(rec.ValueSchema, rec.Value, "ts_ms")
	if r.TimestampField != "" {
		if own := e.millis(r.TimestampField); !own.IsNull() {
			at = own
		}
	}
	if rec.Partition, rec.Timestamp = (data.Optional[int32]{}), (data.Optional[int64]{}); !at.IsNull() {
		rec.Timestamp = data.Some(at.Int())
	}
	id := data.Header{Name: "id"}
	id.Schema, id.Value = e.field(r.idField)
	rec.Headers = append(slices.Clip(rec.Headers), id)
	rec.KeySchema, rec.Key = e.field(r.keyField)
	rec.ValueSchema, rec.Value = e.field(r.PayloadField)
	empty := rec.Value.IsNull() || rec.Value.Kind() == data.KindString && strings.TrimFunc(rec.Value.Text(), func(c rune) bool { return c <= ' ' }) == ""
	_, route := e.field(r.routeField)
	if route.Kind() != data.KindString {
		e.fail("the event's field %q is %s, not a string to name the topic by", r.routeField, route.Kind())
	}

	wrapped := slab.Values(1 + len(r.additional))[:1]
	wrapped[0] = rec.Value
	for _, a := range r.additional {
		if r.skipMissing && e.schema.FieldIndex(a.field) < 0 {
			continue
		}
		switch s, v := e.field(a.field); a.place {
		case inHeader:
			rec.Headers = append(rec.Headers, data.Header{Name: a.alias, Schema: s, Value: v})
		case inEnvelope:
			wrapped = append(wrapped, v)
		default:
			rec.Partition = e.number(a.field)
		}
	}
	key := envelopeKey{event: e.schema, route: route.Text()}
	if r.wraps && r.versionField != "" {
		key.version = e.number(r.versionField)
	}
	switch {
	case e.err != nil:
		return rec, e.err
	case empty && r.tombstoneOnEmpty:
		rec.ValueSchema, rec.Value = nil, data.Value{}
	case r.wraps:
		if rec.ValueSchema, err = r.envelopes.Get(key, r.envelope); err != nil {
			return rec, err
		}
		rec.Value = data.Struct(wrapped)
	}
	rec.Topic, err = r.topics.Get(key.route, r.topic)
	return rec, err
}

func (r *Router) topic(route string) (string, error) {
	if matches, err := r.regex.Matches(route); !matches {
		return route, err
	}
	return r.regex.ReplaceFirst(route, r.replacement)
}

type envelopeKey struct {
	event   *data.Schema
	route   string
	version data.Optional[int32]
}

// envelope returns the schema of a payload with its additional fields.
func (r *Router) envelope(k envelopeKey) (*data.Schema, error) {
	name := k.event.Name()
	dot := strings.LastIndexByte(name, '.') + 1
	spec := data.Spec{Type: data.TypeStruct, Name: name[:dot] + k.route + "." + name[dot:], Version: k.version, Basis: k.event.Basis()}
	for _, a := range append([]additional{{r.PayloadField, inEnvelope, "payload"}}, r.additional...) {
		if s, _ := unwrap.Member(k.event, data.Value{}, a.field); s != nil && a.place == inEnvelope {
			spec.Fields = append(spec.Fields, data.Field{Name: a.alias, Schema: s})
		}
	}
	return data.NewSchema(spec)
}
