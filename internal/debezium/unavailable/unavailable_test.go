package unavailable

import (
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

func TestForms(t *testing.T) {
	const key = "millrace.unavailable.value.placeholder"
	for _, c := range []struct {
		config  map[string]string
		are, no []string
	}{
		{nil, []string{
			`"__debezium_unavailable_value"`, `["__debezium_unavailable_value"]`, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`,
			`["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]`, `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`,
			`{"__debezium_unavailable_value":"__debezium_unavailable_value"}`, `"{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}"`,
			`[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]`,
		}, []string{`null`, `""`, `[]`, `{}`, `[null]`, `[95]`, `"__debezium_unavailable_value "`, `["__debezium_unavailable_value","x"]`, `{"__debezium_unavailable_value":"x"}`}},
		{map[string]string{key: "hex:01ff"}, []string{`[1,-1]`, `"Af8="`, `"01ff"`}, []string{`[1,255]`, `"__debezium_unavailable_value"`}},
		{map[string]string{key: ""}, nil, []string{`""`, `[]`, `[""]`, `"__debezium_unavailable_value"`}},
	} {
		p := Declare(plugin.NewOptions(c.config))
		for want, texts := range map[bool][]string{true: c.are, false: c.no} {
			for _, text := range texts {
				if v, err := data.ParseJSON([]byte(text)); err != nil || p.Is(v) != want {
					t.Errorf("%v, %s: want %v (%v)", c.config, text, want, err)
				}
			}
		}
	}
	if p := New(Default); !p.Is(data.Bytes([]byte(Default))) || !p.Is(data.Array([]data.Value{data.Bytes([]byte(Default))})) {
		t.Error("the placeholder's bytes pass for a value")
	}
}
