package sqltype

import "slices"

// Widens reports whether a value of kind k is taken where one of another kind is needed, without a CAST:
// a number as a wider one, and a STRING as a time or as base64 BYTES.
func (k Kind) Widens(to Kind) bool {
	return k.IsNumber() && to.IsNumber() && k < to || k == String && (to.IsTemporal() || to == Bytes)
}

// AsDecimal returns the DECIMAL that holds every value of an INTEGER or a BIGINT, and any other type as it is.
func (t *Type) AsDecimal() *Type {
	switch t.Kind {
	case Int:
		return DecimalOf(10, 0)
	case BigInt:
		return DecimalOf(19, 0)
	default:
		return t
	}
}

// Common returns the type that values of both t and u are converted to when they stand together, or nil.
// STRUCTs have the fields of both. The type of NULL gives way to any other.
func Common(t, u *Type) *Type {
	switch {
	case t.Kind == Null:
		return u
	case u.Kind == Null:
		return t
	case t.Kind.IsNumber() && u.Kind.IsNumber() && max(t.Kind, u.Kind) == Decimal:
		t, u = t.AsDecimal(), u.AsDecimal()
		scale := max(t.Scale, u.Scale)
		return DecimalOf(max(t.Precision-t.Scale, u.Precision-u.Scale)+scale, scale)
	case t.Kind.Widens(u.Kind):
		return u
	case u.Kind.Widens(t.Kind):
		return t
	case t.Kind != u.Kind:
		return nil
	case t.Kind == Struct:
		return commonStruct(t, u)
	case t.Kind.IsContainer():
		both := &Type{Kind: t.Kind, Elem: Common(t.Elem, u.Elem)}
		if t.Kind == Map {
			both.Key = Common(t.Key, u.Key)
		}
		if both.Elem == nil || t.Kind == Map && both.Key == nil {
			return nil
		}
		return both
	default:
		return t
	}
}

func commonStruct(t, u *Type) *Type {
	fields := slices.Clone(t.Fields)
	for _, f := range u.Fields {
		i := t.FieldIndex(f.Name)
		if i < 0 {
			fields = append(fields, f)
		} else if fields[i].Type = Common(fields[i].Type, f.Type); fields[i].Type == nil {
			return nil
		}
	}
	return StructOf(fields...)
}
