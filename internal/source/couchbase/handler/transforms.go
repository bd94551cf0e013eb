package handler

import (
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// Transforms returns the transforms that come with the Java connector.
func Transforms() []plugin.Plugin {
	transform := func(name, doc string, t plugin.Transform) plugin.Plugin {
		return plugin.TransformType{
			Info:  plugin.Info{Class: "com.couchbase.connect.kafka.transform." + name, Doc: doc},
			Keeps: plugin.AllParts, New: func(*plugin.Options) plugin.Transform { return t },
		}
	}
	return []plugin.Plugin{
		transform("DeserializeJson", "Parses a value of JSON bytes, so that later transforms can look inside.", deserializeJSON{[]data.Header{
			{Name: "couchbase.value.is.json.object", Schema: data.SchemaOf(data.TypeBoolean), Value: data.Bool(true)},
		}}),
		transform("DropIfNullValue", "Drops the records whose value is null.", dropIfNull{}),
	}
}

type dropIfNull struct{}

func (dropIfNull) Apply(out []data.Record, rec *data.Record, _ *data.Slab) ([]data.Record, error) {
	if rec.Value.IsNull() {
		return out, nil
	}
	return append(out, *rec), nil
}

type deserializeJSON struct{ objectMark []data.Header }

func (d deserializeJSON) Apply(out []data.Record, rec *data.Record, _ *data.Slab) (_ []data.Record, err error) {
	parsed := *rec
	switch rec.Value.Kind() {
	case data.KindNull:
	case data.KindBytes:
		if parsed.Value, err = data.ParseJSON(rec.Value.Bytes()); err != nil {
			return out, fmt.Errorf("the value: %w", err)
		}
	default:
		return out, fmt.Errorf("the value is of type %s, not bytes: use a handler or converter that gives bytes", rec.Value.Kind())
	}
	if parsed.Value.Kind() == data.KindMap {
		if parsed.Headers = d.objectMark; len(rec.Headers) > 0 {
			parsed.Headers = slices.Concat(rec.Headers, d.objectMark)
		}
	}
	return append(out, parsed), nil
}
