package sqltype

import (
	"encoding/json"
	"fmt"
	"slices"
)

// MarshalText returns the kind's name, so that stored types do not depend on the order of the kinds.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("%q is no SQL type", text)
	}
	*k = Kind(i)
	return nil
}

// UnmarshalJSON reads a stored type, and refuses one that lacks a part.
func (t *Type) UnmarshalJSON(text []byte) error {
	type plain Type
	if err := json.Unmarshal(text, (*plain)(t)); err != nil {
		return err
	}
	if (t.Key != nil) != (t.Kind == Map) || (t.Elem != nil) != (t.Kind == Map || t.Kind == Array) ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type == nil }) {
		return fmt.Errorf("the parts of a stored %s type do not fit it", t.Kind)
	}
	if t.Kind == Decimal {
		return CheckDecimal(t.Precision, t.Scale)
	}
	return nil
}
