package transform

import (
	"errors"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

const castTypes = "int8, int16, int32, int64, float32, float64, boolean and string"

func newCast(o *plugin.Options, s side) editor {
	items := declareList(o, "spec", "Fields and their new types, as in `price:float64,id:string`, or one type for the whole. "+
		"The types are "+castTypes+". Bytes can become a string only, in Base64.", plugin.Required)
	cast := &fieldwise{order: mapOrder{side: s}, nulls: declareNullRule(o)}
	cast.withDefault = func(*data.Schema, *fieldwisePlan) (*data.Schema, error) {
		return nil, errors.New("the fields of a struct with a default of its own cannot be cast")
	}
	var names []string
	targets := map[string]*castTarget{}
	for _, item := range items {
		parts := splitAtColons(item)
		target := castTargetNamed(strings.TrimSpace(parts[len(parts)-1]))
		switch name := strings.TrimSpace(parts[0]); {
		case target == nil || len(parts) > 2:
			o.Fault("spec", "%q is neither a type nor field:type. The types are %s", item, castTypes)
		case len(parts) == 2:
			names, targets[name] = append(names, name), target
		case len(items) > 1:
			o.Fault("spec", "%q casts the whole %s, so it must stand alone", item, s)
		default:
			return passingNull{&wholesale{convert: target.convert, retype: target.wholeSchema}}
		}
	}
	for _, name := range inHashOrder(names, java.DefaultCapacity) {
		cast.changes = append(cast.changes, fieldChange{name, targets[name].convert, targets[name].fieldSchema})
	}
	return passingNull{cast}
}

// castTarget is a type that values can be cast to.
type castTarget struct {
	to                    data.Type
	date, time, timestamp *java.DatePattern
	scratch               []byte
}

// castTargetNamed returns nil if there is none of that name.
func castTargetNamed(name string) *castTarget {
	for t := data.TypeInt8; t <= data.TypeString; t++ {
		if strings.EqualFold(t.String(), name) {
			return &castTarget{
				to: t, date: java.MustDatePattern(java.ConnectDate), time: java.MustDatePattern(java.ConnectTime),
				timestamp: java.MustDatePattern(java.ConnectTimestamp),
			}
		}
	}
	return nil
}

func (t *castTarget) fieldSchema(source *data.Schema) (*data.Schema, error) {
	return t.schema(data.Spec{}, source)
}

// wholeSchema keeps the source's name and the like, unless they mark a logical type that the value no longer has.
func (t *castTarget) wholeSchema(source *data.Schema) (*data.Schema, error) {
	if source.Logical() != data.NotLogical {
		return t.fieldSchema(source)
	}
	return t.schema(basicsOf(source), source)
}

func (t *castTarget) schema(spec data.Spec, source *data.Schema) (_ *data.Schema, err error) {
	spec.Type, spec.Optional = t.to, source.Optional()
	if spec.Default, err = conversion(t.convert).orNull(source, source.Default(), new(data.Slab)); err != nil {
		return nil, err
	}
	return data.NewSchema(spec)
}
