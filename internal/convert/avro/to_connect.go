package avro

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/java"
)

// ToConnect returns the Connect schema of an Avro schema: nil for the one that holds
// schemaless data. The version is used unless the schema states its own.
func (m Mapping) ToConnect(a *avroschema.Schema, version data.Optional[int32]) (*data.Schema, error) {
	if isAnything(a) {
		return nil, nil
	}
	b := connectBuilder{Mapping: m, open: map[*avroschema.Schema]bool{}, readers: m.newReaders()}
	return b.schema(a, use{version: version})
}

type connectBuilder struct {
	Mapping
	open          map[*avroschema.Schema]bool // the types being built, outermost to innermost
	nodes, unions int
	readers       *readers // for defaults
}

// use is what the place of a type adds to it.
type use struct {
	optional bool
	version  data.Optional[int32]
	doc      data.Optional[string]
	// defaultOf is the field whose default the type takes.
	defaultOf *avroschema.Field
}

// draft is a schema in the making.
type draft struct{ data.Spec }

func (d *draft) set(name, value string) {
	if i := slices.IndexFunc(d.Parameters, func(p data.Parameter) bool { return p.Name == name }); i >= 0 {
		d.Parameters[i].Value = value
	} else {
		d.add(name, value)
	}
}

func (d *draft) add(name, value string) {
	d.Parameters = append(d.Parameters, data.Parameter{Name: name, Value: value})
}

func (d *draft) addIf(wanted bool, name string, text data.Optional[string]) {
	if value, ok := text.Get(); ok && wanted {
		d.add(name, value)
	}
}

// setAll takes in a connect.parameters property.
func (d *draft) setAll(object data.Value) error {
	if object.Kind() != data.KindMap && !object.IsNull() {
		return errors.New(propParameters + " is not a JSON object")
	}
	for pair := range slices.Chunk(object.Items(), 2) {
		if pair[1].Kind() != data.KindString {
			return fmt.Errorf("%q in %s is not a string", pair[0].Text(), propParameters)
		}
		d.set(pair[0].Text(), pair[1].Text())
	}
	return nil
}

func (b *connectBuilder) schema(a *avroschema.Schema, u use) (*data.Schema, error) {
	switch b.nodes += 1 + len(a.Symbols)/8; {
	case b.open[a] && a.Kind == avroschema.Record:
		return data.NewSchema(data.Spec{Type: data.TypeString, Name: jsonconv.TextName, Optional: u.optional})
	case b.open[a]:
		return nil, errors.New("a map's entry holds itself, which is not supported")
	case b.nodes > maxNodes || len(b.open) > data.MaxDepth:
		return nil, fmt.Errorf("written out in full, the schema has more than %d types or %d levels", maxNodes, data.MaxDepth)
	}
	b.open[a] = true
	defer delete(b.open, a)
	if a.Kind == avroschema.Union {
		if member := b.soleMember(a); member != nil {
			return b.schema(member, use{optional: len(a.Branches) == 2, doc: u.doc})
		}
	}
	d := new(draft)
	if err := b.shape(d, a); err != nil {
		return nil, err
	}
	if err := b.annotate(d, a, u); err != nil {
		return nil, err
	}
	json := a.Props.Get(propDefault)
	if f := u.defaultOf; f != nil && f.HasDefault {
		if json.IsNull() && !b.DiscardTypeDoc && !b.NoMetadata {
			d.set(paramFieldDefault, "true")
		}
		json = f.Default
	}
	s, err := data.NewSchema(d.Spec)
	if err != nil || json.IsNull() {
		return s, err
	}
	// Like Java, go on without a default that is not valid: the data does not depend on it.
	if d.Default, err = b.readers.constant(a, s, json); err != nil {
		return s, nil
	}
	return data.NewSchema(d.Spec)
}

func (b *connectBuilder) shape(d *draft, a *avroschema.Schema) (err error) {
	logical := strings.ToLower(a.LogicalType())
	switch a.Kind {
	case avroschema.Null:
		return errors.New("an Avro null outside a union has no type in Connect")
	case avroschema.Boolean:
		d.Type = data.TypeBoolean
	case avroschema.Int:
		d.Spec, err = intSpec(logical, a.Props.Get(propType).Text())
	case avroschema.Long:
		if d.Type = data.TypeInt64; logical == "timestamp-millis" {
			d.Spec = data.TimestampSpec()
		}
	case avroschema.Float:
		d.Type = data.TypeFloat32
	case avroschema.Double:
		d.Type = data.TypeFloat64
	case avroschema.String:
		d.Type = data.TypeString
	case avroschema.Bytes, avroschema.Fixed:
		if d.Type = data.TypeBytes; logical == "decimal" {
			scale, _ := scaleOf(a)
			d.Spec = data.DecimalSpec(scale)
			if precision := a.Props.Get("precision"); precision.Kind().IsInt() && precision.Int() != defaultPrecision {
				d.add(paramPrecision, strconv.FormatInt(precision.Int(), 10))
			}
		}
		d.addIf(a.Kind == avroschema.Fixed, paramFixedSize, data.Some(strconv.Itoa(a.Size)))
	case avroschema.Enum:
		b.enum(d, a)
	case avroschema.Array, avroschema.Map:
		return b.container(d, a)
	case avroschema.Record:
		return b.record(d, a)
	case avroschema.Union:
		return b.union(d, a)
	}
	return err
}

func intSpec(logical, connectType string) (data.Spec, error) {
	switch {
	case logical == "date":
		return data.DateSpec(), nil
	case logical == "time-millis":
		return data.TimeSpec(), nil
	case logical != "" || connectType == "":
		return data.Spec{Type: data.TypeInt32}, nil
	case connectType == "int8":
		return data.Spec{Type: data.TypeInt8}, nil
	case connectType == "int16":
		return data.Spec{Type: data.TypeInt16}, nil
	default:
		return data.Spec{}, fmt.Errorf("an int has %s %q, not int8 or int16", propType, connectType)
	}
}

func (b *connectBuilder) enum(d *draft, a *avroschema.Schema) {
	d.Type = data.TypeString
	d.addIf(!b.NoMetadata && b.DiscardTypeDoc, paramPlainEnumDoc, a.Doc)
	d.addIf(!b.NoMetadata && !b.DiscardTypeDoc, paramEnumDoc+a.ShortName(), a.Doc)
	d.addIf(!b.NoMetadata && !b.DiscardTypeDoc, paramEnumDefault+a.ShortName(), a.EnumDefault)
	marker := paramEnum
	if b.Generalized {
		marker = paramGeneralEnum
	}
	d.add(marker, a.FullName)
	for i, symbol := range a.Symbols {
		value := symbol
		if b.Generalized {
			value = strconv.Itoa(i)
		}
		d.add(marker+"."+symbol, value)
	}
}

func (b *connectBuilder) container(d *draft, a *avroschema.Schema) (err error) {
	key, elem := &avroschema.Schema{Kind: avroschema.String}, a.Elem
	if a.Kind == avroschema.Array {
		if !isEntry(a.Elem) {
			d.Type = data.TypeArray
			d.Elem, err = b.schema(elem, use{})
			return err
		}
		k, v, ok := entryFields(a.Elem)
		if !ok {
			return fmt.Errorf("%s is marked as a map's entry, but its fields are not key and value", a.Elem)
		}
		key, elem = a.Elem.Fields[k].Schema, a.Elem.Fields[v].Schema
	}
	d.Type = data.TypeMap
	if d.Key, err = b.schema(key, use{}); err == nil {
		d.Elem, err = b.schema(elem, use{})
	}
	return err
}

// entryFields returns the positions of the key and the value in a record of just those two.
func entryFields(a *avroschema.Schema) (key, value int, ok bool) {
	if len(a.Fields) != 2 {
		return 0, 0, false
	}
	if a.Fields[0].Name != "key" {
		key = 1
	}
	return key, 1 - key, a.Fields[key].Name == "key" && a.Fields[1-key].Name == "value"
}

func (b *connectBuilder) record(d *draft, a *avroschema.Schema) error {
	d.Type = data.TypeStruct
	docs := !b.DiscardTypeDoc && !b.NoMetadata
	d.addIf(docs, paramRecordDoc, a.Doc)
	for _, f := range a.Fields {
		d.addIf(docs, paramFieldDoc+f.Name, f.Doc)
		s, err := b.schema(f.Schema, use{doc: f.Doc, defaultOf: f})
		if own := f.Props.Get(propParameters); err == nil && !b.NoMetadata && own.Kind() == data.KindMap {
			amended := draft{s.Spec()}
			if err = amended.setAll(own); err == nil {
				s, err = data.NewSchema(amended.Spec)
			}
		}
		if err != nil {
			return inField(f.Name, err)
		}
		d.Fields = append(d.Fields, data.Field{Name: f.Name, Schema: s})
	}
	return nil
}

func (b *connectBuilder) union(d *draft, a *avroschema.Schema) error {
	d.Type, d.Name = data.TypeStruct, unionName
	if b.Generalized {
		d.Name = "connect_union_" + strconv.Itoa(b.unions)
		d.add(paramGeneralUnion, d.Name)
		b.unions++
	}
	for i, branch := range a.Branches {
		if branch.Kind == avroschema.Null {
			d.Optional = true
			continue
		}
		name := b.memberName(branch, i)
		if slices.ContainsFunc(d.Fields, func(f data.Field) bool { return f.Name == name }) {
			return fmt.Errorf("two branches of a union are named %q: set enhanced.avro.schema.support=true to use their full names", name)
		}
		s, err := b.schema(branch, use{optional: true})
		if err != nil {
			return err
		}
		d.Fields = append(d.Fields, data.Field{Name: name, Schema: s})
	}
	return nil
}

// annotate adds what the type's properties and its place say, but for the default.
func (b *connectBuilder) annotate(d *draft, a *avroschema.Schema, u use) error {
	d.Optional = d.Optional || u.optional
	if b.DiscardTypeDoc {
		doc, _ := cmp.Or(u.doc, a.Doc).Get()
		d.Doc = cmp.Or(doc, a.Props.Get(propDoc).Text())
		d.addIf(!b.NoMetadata, paramPlainRecordDoc, a.Doc)
	} else if !b.NoMetadata {
		d.Doc = a.Props.Get(propDoc).Text()
	}
	if own := a.Props.Get(propVersion); own.Kind().IsInt() && own.Int() >= 0 {
		d.Version = data.Some(int32(own.Int()))
	}
	d.Version = cmp.Or(d.Version, u.version)
	if !b.NoMetadata {
		if err := d.setAll(a.Props.Get(propParameters)); err != nil {
			return err
		}
	}
	for _, p := range a.Props {
		if strings.HasPrefix(p.Name, "avro") {
			d.set(p.Name, string(java.AppendText(nil, nil, p.Value)))
		}
	}
	name := a.Props.Get(propName).Text()
	switch {
	case d.Name == "":
		if name = cmp.Or(name, a.FullName); !strings.HasPrefix(name, defaultName) {
			d.Name = name
		}
	case name != "" && name != d.Name:
		return fmt.Errorf("%s has the %s %q, but its logical type means %s", a, propName, name, d.Name)
	}
	return nil
}
