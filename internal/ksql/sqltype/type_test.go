package sqltype

import (
	"encoding/json"
	"testing"
)

func TestTextAndStoredForm(t *testing.T) {
	const text = "STRUCT<`a``b` MAP<STRING, ARRAY<DECIMAL(4, 2)>>, `E` STRUCT< >>"
	const stored = `{"kind":"STRUCT","fields":[{"name":"a` + "`" + `b","type":{"kind":"MAP","key":{"kind":"STRING"},` +
		`"elem":{"kind":"ARRAY","elem":{"kind":"DECIMAL","precision":4,"scale":2}}}},{"name":"E","type":{"kind":"STRUCT"}}]}`
	want := StructOf(Field{"a`b", MapOf(StringType, ArrayOf(DecimalOf(4, 2)))}, Field{"E", StructOf()})
	if written, err := json.Marshal(want); err != nil || string(written) != stored || want.String() != text {
		t.Errorf("%s is stored as %s, %v", want, written, err)
	}
	var got *Type
	if err := json.Unmarshal([]byte(stored), &got); err != nil || !got.Equal(want) || !got.Contains(Decimal) || got.Contains(Int) {
		t.Errorf("got %s, %v", got, err)
	}
	for _, damaged := range []string{`{"kind":"ARRAY"}`, `{"kind":"DECIMAL"}`, `{"kind":"BLOB"}`, `{"kind":"STRUCT","fields":[{"name":"A"}]}`} {
		if json.Unmarshal([]byte(damaged), new(Type)) == nil {
			t.Errorf("%s was read", damaged)
		}
	}
}

func TestCommon(t *testing.T) {
	for _, c := range [][3]*Type{
		{IntType, BigIntType, BigIntType},
		{IntType, DecimalOf(4, 3), DecimalOf(13, 3)},
		{DecimalOf(4, 3), DoubleType, DoubleType},
		{NullType, DateType, DateType},
		{MapOf(StringType, IntType), MapOf(DateType, DoubleType), MapOf(DateType, DoubleType)},
		{IntType, StringType, nil},
		{DateType, TimestampType, nil},
		{ArrayOf(IntType), ArrayOf(BooleanType), nil},
		{StructOf(Field{"A", IntType}), StructOf(Field{"A", BooleanType}), nil},
	} {
		if got, reverse := Common(c[0], c[1]), Common(c[1], c[0]); !got.Equal(c[2]) || !reverse.Equal(c[2]) {
			t.Errorf("%s and %s: got %v and %v", c[0], c[1], got, reverse)
		}
	}
}
