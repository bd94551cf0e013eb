package mongokafka

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsondata"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// The kinds of format.
const (
	formatJSON   = "json"
	formatBSON   = "bson"
	formatSchema = "schema"
)

// format is how one side of a record is made from a document.
type format struct {
	kind string
	// schema is nil if it is to be inferred.
	schema *data.Schema
}

type output struct {
	key, value format
	style      bsonjson.Style
}

const (
	defaultKeySchema   = `{"type":"record","name":"keySchema","fields":[{"name":"_id","type":"string"}]}`
	defaultValueSchema = `{"type":"record","name":"ChangeStream","fields":[{"name":"_id","type":"string"},` +
		`{"name":"operationType",` + optionalText + `,{"name":"fullDocumentBeforeChange",` + optionalText + `,{"name":"fullDocument",` + optionalText + `,` +
		`{"name":"ns","type":[{"name":"ns",` + namespaceRecord + `,{"name":"to","type":[{"name":"to",` + namespaceRecord + `,{"name":"documentKey",` + optionalText + `,` +
		`{"name":"updateDescription","type":[{"name":"updateDescription","type":"record","fields":[{"name":"updatedFields",` + optionalText + `,` +
		`{"name":"removedFields","type":[{"type":"array","items":"string"},"null"]},{"name":"truncatedArrays","type":[{"type":"array","items":` +
		`{"name":"truncatedArray","type":"record","fields":[{"name":"field","type":"string"},{"name":"newSize","type":"int"}]}},"null"]},` +
		`{"name":"disambiguatedPaths",` + optionalText + `]},"null"]},{"name":"clusterTime",` + optionalText + `,` +
		`{"name":"wallTime","type":["long","null"]},{"name":"txnNumber","type":["long","null"]},` +
		`{"name":"lsid","type":[{"name":"lsid","type":"record","fields":[{"name":"id","type":"string"},{"name":"uid","type":"string"}]},"null"]}]}`
	optionalText    = `"type":["string","null"]}`
	namespaceRecord = `"type":"record","fields":[{"name":"db","type":"string"},{"name":"coll",` + optionalText + `]},"null"]}`
)

func declareOutput(o *plugin.Options) (out output) {
	out.key = declareFormat(o, "key", defaultKeySchema, " It is applied to the whole event.")
	out.value = declareFormat(o, "value", defaultValueSchema, "")
	if o.Bool("output.schema.infer.value", false, "Whether a value in schema format takes its schema from its own document, and not from output.schema.value.") && out.value.kind == formatSchema {
		out.value.schema = nil
	}
	const formatters = javaPackage + "source.json.formatter."
	styles := map[string]bsonjson.Style{formatters + "DefaultJson": bsonjson.Legacy, formatters + "ExtendedJson": bsonjson.Canonical, formatters + "SimplifiedJson": bsonjson.Simplified}
	out.style = bsonjson.PlusExponent | styles[o.Choice("output.json.formatter", formatters+"DefaultJson",
		[]string{formatters + "DefaultJson", formatters + "ExtendedJson", formatters + "SimplifiedJson"},
		"The dialect of JSON text: legacy, canonical Extended JSON, or plain strings for ids, dates, decimals and binary data.")]
	return out
}

func declareFormat(o *plugin.Options, side, byDefault, remark string) format {
	f := format{kind: o.Choice("output.format."+side, formatJSON, []string{formatJSON, formatBSON, formatSchema}, "Whether the "+side+" is JSON text, BSON bytes or a struct.")}
	var err error
	if f.schema, err = parseSchema(o.String("output.schema."+side, byDefault, "The Avro schema of a "+side+" in schema format. A field's name may be a dotted path."+remark)); err != nil {
		o.Fault("output.schema."+side, "is not an Avro schema that can be used: %v", err)
	}
	switch f.kind {
	case formatJSON:
		f.schema = data.SchemaOf(data.TypeString)
	case formatBSON:
		f.schema = data.SchemaOf(data.TypeBytes)
	}
	return f
}

// parseSchema reads the part of Avro's grammar that the connector takes. An Avro
// parser would not do, since a name here may be a path.
func parseSchema(text string) (*data.Schema, error) {
	tree, err := data.ParseJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	s, err := records{}.schema(tree, "")
	if err == nil && (s.Type() != data.TypeStruct || s.Optional()) {
		err = errors.New("it must be a record")
	}
	return s, err
}

// records has the complete records so far, by full name.
type records map[string]*data.Schema

func member(object data.Value, name string) data.Value {
	v, _ := object.Get(name)
	return v
}

func (r records) schema(tree data.Value, namespace string) (_ *data.Schema, err error) {
	if tree.Kind() == data.KindArray {
		return r.optional(tree.Items(), namespace)
	}
	kind := tree.Text()
	if tree.Kind() == data.KindMap {
		kind = member(tree, "type").Text()
	}
	var spec data.Spec
	switch kind {
	case "record":
		return r.record(tree, namespace)
	case "array":
		spec.Type = data.TypeArray
		spec.Elem, err = r.schema(member(tree, "items"), namespace)
	case "map":
		spec.Type, spec.Key = data.TypeMap, data.SchemaOf(data.TypeString)
		spec.Elem, err = r.schema(member(tree, "values"), namespace)
	default:
		spec.Type = map[string]data.Type{"string": data.TypeString, "bytes": data.TypeBytes, "boolean": data.TypeBoolean,
			"int": data.TypeInt32, "long": data.TypeInt64, "float": data.TypeFloat32, "double": data.TypeFloat64}[kind]
	}
	switch {
	case err != nil:
		return nil, err
	case spec.Type != 0:
		return data.NewSchema(spec)
	case r[fullName(kind, namespace)] != nil:
		return r[fullName(kind, namespace)], nil
	default:
		return nil, fmt.Errorf("the type %q is not supported: use string for an enum, bytes for a fixed, and no record within itself", kind)
	}
}

func (r records) optional(branches []data.Value, namespace string) (*data.Schema, error) {
	for i, branch := range branches {
		if len(branches) == 2 && (branch.Text() == "null" || member(branch, "type").Text() == "null") {
			s, err := r.schema(branches[1-i], namespace)
			if err != nil {
				return nil, err
			}
			return s.WithOptional(true), nil
		}
	}
	return nil, errors.New("a union must be of null and one other type")
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (r records) record(tree data.Value, namespace string) (s *data.Schema, err error) {
	if given, ok := tree.Get("namespace"); ok {
		namespace = given.Text()
	}
	name, fields := member(tree, "name").Text(), member(tree, "fields")
	if name == "" || fields.Kind() != data.KindArray {
		return nil, errors.New("a record needs a name and fields")
	}
	spec := data.Spec{Type: data.TypeStruct, Name: fullName(name, namespace)}
	namespace = spec.Name[:max(strings.LastIndexByte(spec.Name, '.'), 0)]
	for _, f := range fields.Items() {
		field := data.Field{Name: member(f, "name").Text()}
		field.Schema, err = r.schema(member(f, "type"), namespace)
		// Java passes over the default of a union.
		if byDefault, ok := f.Get("default"); ok && err == nil && !field.Schema.Optional() {
			field.Schema, err = withDefault(field.Schema, byDefault)
		}
		if err != nil {
			return nil, bsondata.InField(field.Name, err)
		}
		spec.Fields = append(spec.Fields, field)
	}
	r[spec.Name], err = data.NewSchema(spec)
	return r[spec.Name], err
}

func withDefault(s *data.Schema, byDefault data.Value) (*data.Schema, error) {
	text := byDefault.RawJSON()
	switch {
	case byDefault.Kind() == data.KindString:
		text = bsonjson.AppendString(nil, byDefault.Bytes())
	case text == nil:
		text = java.AppendText(nil, nil, byDefault)
	}
	v, err := bsonjson.Parse(nil, text)
	spec := s.Spec()
	if err == nil {
		spec.Default, err = new(converter).to(s, v)
	}
	if err != nil {
		return nil, fmt.Errorf("its default: %w", err)
	}
	return data.NewSchema(spec)
}
