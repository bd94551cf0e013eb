package data_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"weak"

	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/data/datatest"
)

func TestOnlyEqualSchemasAreOnePointer(t *testing.T) {
	text, number := data.SchemaOf(data.TypeString), data.SchemaOf(data.TypeInt32)
	specs := []data.Spec{
		{Type: data.TypeString}, {Type: data.TypeBytes}, {Type: data.TypeString, Optional: true},
		{Type: data.TypeString, Name: "a"}, {Type: data.TypeString, Doc: "a"}, {Type: data.TypeString, Default: data.String("a")},
		{Type: data.TypeString, Default: data.String("")}, {Type: data.TypeString, Version: data.Some[int32](0)},
		{Type: data.TypeString, Parameters: []data.Parameter{{Name: "a"}}}, {Type: data.TypeString, Parameters: []data.Parameter{{Value: "a"}}},
		{Type: data.TypeString, Parameters: []data.Parameter{{Name: "a"}, {Name: "b"}}}, {Type: data.TypeString, Parameters: []data.Parameter{{Name: "b"}, {Name: "a"}}},
		{Type: data.TypeArray, Elem: text}, {Type: data.TypeArray, Elem: number},
		{Type: data.TypeMap, Key: text, Elem: number}, {Type: data.TypeMap, Key: number, Elem: text},
		{Type: data.TypeStruct}, {Type: data.TypeStruct, Fields: []data.Field{{Name: "a", Schema: text}}},
		{Type: data.TypeStruct, Fields: []data.Field{{Name: "b", Schema: text}}}, {Type: data.TypeStruct, Fields: []data.Field{{Name: "a", Schema: number}}},
	}
	var built [4][]*data.Schema
	var wg sync.WaitGroup
	for i := range built {
		wg.Go(func() {
			for _, spec := range specs {
				built[i] = append(built[i], data.MustSchema(spec))
			}
		})
	}
	wg.Wait()
	for _, others := range built[1:] {
		for i, a := range built[0] {
			for j, b := range others {
				if (a == b) != (i == j) {
					t.Errorf("specs %d and %d: same pointer is %v", i, j, a == b)
				}
			}
		}
	}
}

func TestSchemaKeepsNothingOfItsSpec(t *testing.T) {
	spec := data.Spec{Type: data.TypeStruct, Fields: []data.Field{{Name: "kept", Schema: data.SchemaOf(data.TypeInt8)}}}
	s := data.MustSchema(spec)
	spec.Fields[0].Name = "changed"
	s.Spec().Fields[0].Name = "changed"
	if s.Fields()[0].Name != "kept" || s.FieldIndex("kept") != 0 || s.FieldIndex("changed") != -1 {
		t.Errorf("the fields are %v", s.Fields())
	}
}

func TestUnusedSchemasAreFreed(t *testing.T) {
	spec := data.Spec{Type: data.TypeInt8, Name: t.Name()}
	unused := weak.Make(data.MustSchema(spec))
	runtime.GC()
	if unused.Value() != nil {
		t.Error("an unused schema is kept")
	}
	// The old schema's cleanup must not forget the one that took its place.
	again := data.MustSchema(spec)
	for range 3 {
		runtime.GC()
		if data.MustSchema(spec) != again {
			t.Fatal("a schema in use has a twin")
		}
	}
}

func TestWrongSpecs(t *testing.T) {
	text := data.SchemaOf(data.TypeString)
	for want, spec := range map[string]data.Spec{
		"has no type":           {},
		"do not fit type ARRAY": {Type: data.TypeArray},
		"do not fit type MAP":   {Type: data.TypeMap, Elem: text},
		"do not fit type INT8":  {Type: data.TypeInt8, Fields: []data.Field{{Name: "a", Schema: text}}},
		"has no schema":         {Type: data.TypeStruct, Fields: []data.Field{{Name: "a"}}},
		"two fields":            {Type: data.TypeStruct, Fields: []data.Field{{Name: "a", Schema: text}, {Name: "a", Schema: text}}},
		"invalid default":       {Type: data.TypeInt8, Default: data.Int16(1)},
		"scale parameter":       {Type: data.TypeBytes, Name: data.DecimalName},
		"within ±150000":        data.DecimalSpec(data.MaxDecimalDigits + 1),
	} {
		if _, err := data.NewSchema(spec); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestGeneratedValuesAreValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := datatest.Schema(2).Draw(t, "schema")
		v := datatest.Value(s).Draw(t, "value")
		if err := s.Validate(v); err != nil || data.MustSchema(s.Spec()) != s {
			t.Fatalf("%s, %v: %v", s, v, err)
		}
		for i, item := range v.Items() {
			if err := s.Item(i).Validate(item); err != nil {
				t.Fatalf("item %d of %v: %v", i, v, err)
			}
		}
	})
}

func TestValidateNamesThePlace(t *testing.T) {
	tags := data.MustSchema(data.Spec{Type: data.TypeMap, Key: data.SchemaOf(data.TypeString), Elem: data.MustSchema(data.DateSpec())})
	s := data.MustSchema(data.Spec{Type: data.TypeStruct, Fields: []data.Field{{Name: "tags", Schema: tags}}})
	row := func(pair ...data.Value) data.Value { return data.Struct([]data.Value{data.Map(pair)}) }
	for want, v := range map[string]data.Value{
		"null where a required STRUCT":         {},
		"a struct of 0 fields":                 data.Struct(nil),
		`field "tags": map key: int8 where`:    row(data.Int8(1), data.Instant(0)),
		`field "tags": element: int32 where o`: row(data.String("a"), data.Int32(0)),
	} {
		if err := s.Validate(v); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
