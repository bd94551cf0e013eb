package expr

import (
	"slices"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/function"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// unify converts the items of an IN or of a constructor to one type. The first item sets it, and later ones may widen it.
func (c *compiler) unify(items []item) (*sqltype.Type, []operand, error) {
	t, err := c.admit(sqltype.NullType, items...)
	if err != nil {
		return nil, nil, err
	}
	operands := make([]operand, len(items))
	for i, it := range items {
		if operands[i], err = c.conform(it, t); err != nil {
			return nil, nil, err
		}
	}
	return t, operands, nil
}

func (c *compiler) conform(it item, t *sqltype.Type) (operand, error) {
	_, isLiteral := it.source.(*syntax.Literal)
	switch {
	case it.Type.Equal(t):
		return it.operand, nil
	case sqlvalue.Explicit.Conversion(it.Type, t) == nil:
		return operand{}, mismatch(it, t)
	case !isLiteral || sqlvalue.Literal.Conversion(it.Type, t) == nil:
		return c.convert(it, t).Guarded(), nil
	}
	v, err := sqlvalue.Literal.Conversion(it.Type, t).Apply(nil, it.Value)
	if err != nil {
		return operand{}, unreadable(it, t)
	}
	return function.Constant(t, v), nil
}

func mismatch(it item, t *sqltype.Type) error {
	return reject(it.source, reason.NoCommonType, "%s is %s, and the others in its list are %s: add a CAST", brief(it.source), it.Type, t)
}

func unreadable(it item, t *sqltype.Type) error {
	return reject(it.source, reason.BadLiteral, "%s cannot be read as %s, the type of the others in its list", brief(it.source), t)
}

// admit returns the type that holds both t and the items.
func (c *compiler) admit(t *sqltype.Type, items ...item) (_ *sqltype.Type, err error) {
	for _, it := range items {
		parts, isConstructor := c.items[it.source]
		_, isLiteral := it.source.(*syntax.Literal)
		common := sqltype.Common(t, it.Type)
		switch {
		case isConstructor && t.Kind == it.Type.Kind:
			if common, err = c.admitParts(t, it.Type, parts); reason.Of(err) == reason.NoCommonType {
				err = mismatch(it, t)
			}
		case isStringLiteral(it.source) && t.Kind.IsNumber():
			common, err = admitNumberText(t, it)
		case isStringLiteral(it.source) && t.Kind == sqltype.Boolean:
			_, err = c.conform(it, t)
			common = t
		case common == nil && isLiteral && t.Kind == sqltype.String:
			common = t
		case common == nil:
			err = mismatch(it, t)
		}
		if err != nil {
			return nil, err
		}
		t = common
	}
	return t, nil
}

// admitParts looks inside a constructor, so that the literals in it count as literals.
func (c *compiler) admitParts(t, own *sqltype.Type, parts []item) (_ *sqltype.Type, err error) {
	both := *t
	switch t.Kind {
	case sqltype.Array:
		both.Elem, err = c.admit(t.Elem, parts...)
	case sqltype.Map:
		if both.Key, err = c.admit(t.Key, parts[:len(parts)/2]...); err == nil {
			both.Elem, err = c.admit(t.Elem, parts[len(parts)/2:]...)
		}
	default:
		both.Fields = slices.Clone(own.Fields)
		for _, f := range t.Fields {
			if i := own.FieldIndex(f.Name); i < 0 {
				both.Fields = append(both.Fields, f)
			} else if both.Fields[i].Type, err = c.admit(f.Type, parts[i]); err != nil {
				break
			}
		}
	}
	return &both, err
}

// admitNumberText takes a string among numbers for the narrowest number that it spells.
func admitNumberText(t *sqltype.Type, it item) (*sqltype.Type, error) {
	text := java.Trim(it.Value.Text())
	d, err := data.ParseDecimal(text)
	if err != nil || sqlvalue.DecimalType(d).Precision > sqltype.MaxPrecision {
		return nil, unreadable(it, t)
	}
	switch n, err := strconv.ParseInt(text, 10, 64); {
	case err != nil:
		return sqltype.Common(t, sqlvalue.DecimalType(d)), nil
	case n == int64(int32(n)):
		return sqltype.Common(t, sqltype.IntType), nil
	default:
		return sqltype.Common(t, sqltype.BigIntType), nil
	}
}
