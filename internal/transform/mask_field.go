package transform

import (
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

func newMaskField(o *plugin.Options, s side) editor {
	names := declareList(o, "fields", "The fields to mask. A null stays null.", plugin.Required)
	replacement := o.String("replacement", "", "The value for masked strings and numbers, in place of the empty string and zero.", plugin.NoDefault)
	m := &masker{masks: emptyMasks()}
	if o.Has("replacement") {
		if m.masks = masksOf(replacement); replacement == "" {
			o.Fault("replacement", "is empty: remove it to mask with each type's empty value")
		}
	}
	mask := &fieldwise{order: mapOrder{side: s}, nulls: declareNullRule(o)}
	mask.withDefault = func(source *data.Schema, _ *fieldwisePlan) (*data.Schema, error) { return source, nil }
	unchanged := func(field *data.Schema) (*data.Schema, error) { return field, nil }
	for _, name := range inHashOrder(names, max(java.DefaultCapacity, (4*len(names)+2)/3)) {
		mask.changes = append(mask.changes, fieldChange{name, m.convert, unchanged})
	}
	return mask
}

// masks holds the mask for each kind of value, or null if there is none.
type masks [data.KindStruct + 1]data.Value

func emptyMasks() *masks {
	m := masksOf("0")
	m[data.KindBool], m[data.KindString], m[data.KindInstant] = data.Bool(false), data.String(""), data.Instant(0)
	m[data.KindArray], m[data.KindMap] = data.Array(nil), data.Map(nil)
	return m
}

func masksOf(replacement string) *masks {
	m := &masks{data.KindString: data.String(replacement)}
	if number, err := data.ParseDecimal(replacement); err == nil {
		for t := data.TypeInt8; t <= data.TypeInt64; t++ {
			mask := castNumber(number.Value(), t)
			m[mask.Kind()] = mask
		}
		f := number.Float()
		m[data.KindFloat32], m[data.KindFloat64], m[data.KindNumber] = data.Float32(float32(f)), data.Float64(f), data.Float64(f)
		m[data.KindDecimal] = number.Value()
	}
	return m
}

// masker is the conversion that masks.
type masker struct {
	masks    *masks
	decimals data.Plans[*data.Schema, data.Value]
}

func (m *masker) convert(schema *data.Schema, v data.Value, _ *data.Slab) (data.Value, error) {
	switch mask := m.masks[v.Kind()]; {
	case mask.IsNull():
		return mask, fmt.Errorf("%s cannot be masked with this replacement: ReplaceField can drop the field instead", v.Kind())
	case mask.Kind() == data.KindDecimal && schema != nil:
		return m.decimals.Get(schema, m.decimalFor)
	default:
		return mask, nil
	}
}

// decimalFor gives the mask the schema's scale, which converters need, unless that would round it.
func (m *masker) decimalFor(schema *data.Schema) (data.Value, error) {
	mask := m.masks[data.KindDecimal]
	if rescaled, exact := mask.Decimal().Rescale(schema.Scale()); exact {
		return rescaled.Value(), nil
	}
	return mask, nil
}
