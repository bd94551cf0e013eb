package protobuf

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
)

// NewReader compiles the reading of a message. The version, if any, goes into its Connect schema.
func (m Mapping) NewReader(message protoreflect.MessageDescriptor, version data.Optional[int32]) (*Reader, error) {
	c := compiler{Mapping: m}
	r := new(Reader)
	spec, err := c.message(message, !m.KeepRootWrappers, &r.root)
	if err != nil {
		return nil, err
	}
	spec.Version = version
	r.Schema, err = data.NewSchema(spec)
	return r, err
}

// compiler makes the Connect schema of a message, and with it the plan to read it.
type compiler struct {
	Mapping
	open  []protoreflect.MessageDescriptor
	nodes int
}

func (c *compiler) nameOf(d protoreflect.Descriptor) string {
	if c.Enhanced {
		return string(d.FullName())
	}
	return string(d.Name())
}

func (c *compiler) message(message protoreflect.MessageDescriptor, unwrap bool, v *valueReader) (data.Spec, error) {
	if slices.Contains(c.open, message) {
		return data.Spec{}, fmt.Errorf("the message %s contains itself, and recursive schemas are not supported: "+
			"use the ByteArrayConverter to carry such records unread", message.FullName())
	}
	if c.nodes += message.Fields().Len(); c.nodes > maxNodes || len(c.open) > protoschema.MaxDepth {
		return data.Spec{}, errTooLarge
	}
	c.open = append(c.open, message)
	defer func() { c.open = c.open[:len(c.open)-1] }()

	r := &messageReader{skipUnknown: c.SkipUnknown, byNumber: map[protowire.Number]*fieldReader{}}
	spec := data.Spec{Type: data.TypeStruct, Name: c.nameOf(message)}
	for _, oneof := range protoschema.Slice(message.Oneofs()) {
		if !oneof.IsSynthetic() {
			if err := c.oneof(oneof, r, &spec); err != nil {
				return spec, err
			}
		}
	}
	for _, field := range protoschema.Slice(message.Fields()) {
		if protoschema.RealOneof(field) == nil {
			if _, err := c.add(field, r, &spec); err != nil {
				return spec, err
			}
		}
	}
	r.width, v.form, v.message = len(spec.Fields), formStruct, r
	if inner := wrapped(message); unwrap && inner != nil {
		v.form = formWrapper
		return data.Spec{Type: spec.Fields[0].Schema.Type()}, nil
	}
	return spec, nil
}

func (c *compiler) oneof(oneof protoreflect.OneofDescriptor, r *messageReader, parent *data.Spec) error {
	name := string(oneof.Name())
	union, into := data.Spec{Type: data.TypeStruct, Optional: true, Name: unionPrefix + c.nameOf(oneof)}, parent
	if c.Generalized {
		union.Name, union.Parameters = name, []data.Parameter{{Name: paramGeneralUnion, Value: name}}
	}
	if !c.FlattenUnions {
		into = &union
	}
	rivals := make([]*fieldReader, oneof.Fields().Len())
	for i := range rivals {
		f, err := c.add(oneof.Fields().Get(i), r, into)
		if err != nil {
			return err
		}
		if rivals[i], f.rivals = f, rivals; !c.FlattenUnions {
			f.slot, f.member = len(parent.Fields), i
		}
	}
	if c.FlattenUnions {
		return nil
	}
	if !c.PlainUnionNames {
		name += "_" + strconv.Itoa(oneof.Index())
	}
	schema, err := data.NewSchema(union)
	parent.Fields = append(parent.Fields, data.Field{Name: name, Schema: schema})
	return err
}

// add compiles a field into its message's reader and into a struct.
func (c *compiler) add(field protoreflect.FieldDescriptor, r *messageReader, into *data.Spec) (*fieldReader, error) {
	f := &fieldReader{name: field.Name(), number: field.Number(), slot: len(into.Fields), member: -1}
	schema, err := c.field(field, f)
	if err != nil {
		return nil, inField(field.Name(), err)
	}
	into.Fields = append(into.Fields, data.Field{Name: string(field.Name()), Schema: schema})
	r.add(f)
	return f, nil
}

func (c *compiler) field(field protoreflect.FieldDescriptor, f *fieldReader) (*data.Schema, error) {
	spec, err := c.value(field, &f.valueReader)
	if err != nil {
		return nil, err
	}
	inOneof := protoschema.RealOneof(field) != nil
	spec.Optional = field.Message() != nil || field.Enum() != nil || inOneof || field.IsList() ||
		c.Labels && field.HasOptionalKeyword() || !c.Labels && (!c.Wrappers || c.NullAsZero)
	f.repeated, f.required = field.Cardinality() == protoreflect.Repeated, field.Cardinality() == protoreflect.Required
	switch nullable := field.HasPresence() && !field.ContainingMessage().IsMapEntry(); {
	case isEntries(field):
		f.form, f.absent = formEntry, data.Map(nil)
		spec = data.Spec{Type: data.TypeMap, Optional: true, Name: mapName(spec.Name), Key: spec.Fields[0].Schema, Elem: spec.Fields[1].Schema}
	case f.repeated:
		f.absent = data.Array(nil)
		elem, err := data.NewSchema(spec)
		if err != nil {
			return nil, err
		}
		spec = data.Spec{Type: data.TypeArray, Optional: true, Elem: elem}
	case inOneof:
		if f.form == formWrapper {
			spec.Parameters = append(spec.Parameters, data.Parameter{Name: paramWrapper, Value: "true"})
		}
	case !nullable || c.ZeroForAbsent || c.Proto2Defaults && field.Syntax() == protoreflect.Proto2 && field.Message() == nil:
		// A message that has no zero, such as a date, stays null.
		f.absent, _ = f.read(defaultOf(field), &decoding{budget: maxNodes})
	case !f.required:
		spec.Optional = true
	}
	spec.Parameters = append(spec.Parameters, data.Parameter{Name: paramTag, Value: strconv.Itoa(int(field.Number()))})
	return data.NewSchema(spec)
}

// mapName turns the name of an entry, such as a.MyMapEntry, into that of its map, a.my_map.
func mapName(entry string) string {
	start := strings.LastIndexByte(entry, '.') + 1
	name := []rune(entry[:start])
	for i, c := range strings.TrimSuffix(entry[start:], "Entry") {
		if i > 0 && unicode.IsUpper(c) {
			name = append(name, '_')
		}
		name = append(name, unicode.ToLower(c))
	}
	return string(name)
}

// value compiles one value of a field.
func (c *compiler) value(field protoreflect.FieldDescriptor, v *valueReader) (spec data.Spec, err error) {
	kind := field.Kind()
	v.wire, v.zigzag = wireTypeOf(kind), isZigZag(kind)
	v.low, v.high = rangeOf(kind)
	switch kind {
	case protoreflect.MessageKind:
		if v.logical = logicalOf(field.Message()); v.logical != data.NotLogical {
			v.form = formLogical
			return logicalSpec(field, v.logical), nil
		}
		return c.message(field.Message(), c.Wrappers, v)
	case protoreflect.EnumKind:
		return c.enum(field.Enum(), v), nil
	case protoreflect.BoolKind:
		v.form, spec.Type = formBool, data.TypeBoolean
	case protoreflect.FloatKind:
		v.form, spec.Type = formFloat, data.TypeFloat32
	case protoreflect.DoubleKind:
		v.form, spec.Type = formDouble, data.TypeFloat64
	case protoreflect.StringKind:
		v.form, spec.Type = formString, data.TypeString
	case protoreflect.BytesKind:
		v.form, spec.Type = formBytes, data.TypeBytes
	default:
		spec.Type = v.integer(protoschema.Param(field, metaType))
		if kind != protoreflect.Int32Kind && kind != protoreflect.Int64Kind && spec.Type >= data.TypeInt32 {
			spec.Parameters = []data.Parameter{{Name: paramType, Value: kind.String()}}
		}
	}
	return spec, nil
}

func logicalSpec(field protoreflect.FieldDescriptor, logical data.Logical) data.Spec {
	scale, _ := strconv.ParseInt(protoschema.Param(field, "scale"), 10, 32)
	decimal := data.DecimalSpec(int32(scale))
	if precision, err := strconv.Atoi(protoschema.Param(field, "precision")); err == nil {
		decimal.Parameters = append(decimal.Parameters, data.Parameter{Name: paramPrecision, Value: strconv.Itoa(precision)})
	}
	return [...]data.Spec{
		data.LogicalDecimal: decimal, data.LogicalDate: data.DateSpec(), data.LogicalTime: data.TimeSpec(), data.LogicalTimestamp: data.TimestampSpec(),
	}[logical]
}

func (c *compiler) enum(enum protoreflect.EnumDescriptor, v *valueReader) data.Spec {
	key := paramEnum
	if c.Generalized {
		key = paramGeneralEnum
	}
	spec := data.Spec{Type: data.TypeString, Name: c.nameOf(enum), Parameters: []data.Parameter{{Name: key, Value: string(enum.Name())}}}
	for _, symbol := range protoschema.Slice(enum.Values()) {
		spec.Parameters = append(spec.Parameters, data.Parameter{Name: key + "." + string(symbol.Name()), Value: strconv.Itoa(int(symbol.Number()))})
	}
	c.nodes += enum.Values().Len() / 16 // symbols are cheaper than fields, but not free
	v.form, v.enum = formSymbol, enum
	if c.IntEnums {
		spec.Type = v.integer("")
	}
	return spec
}
