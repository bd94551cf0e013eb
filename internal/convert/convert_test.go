package convert

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// test/parity/convert holds the comparisons with Java. These tests are for what Java does not define.

func configure(t testing.TB, name string, config map[string]string) (plugin.Converter, plugin.Faults) {
	for _, p := range Types() {
		if strings.HasSuffix(p.Describe().Class, "."+name) {
			o := plugin.NewOptions(config)
			c := p.(plugin.ConverterType).New(o, plugin.HeaderPart)
			faults, _ := o.Finish()
			return c, faults
		}
	}
	t.Fatalf("there is no %s", name)
	return nil, nil
}

func TestStringOptionFaults(t *testing.T) {
	for key, value := range map[string]string{"converter.encoding": "UTF-32", "value.serializer.encoding": "UTF-16"} {
		if _, faults := configure(t, "StringConverter", map[string]string{key: value}); len(faults) != 1 || faults[0].Key != key {
			t.Errorf("%s=%s gives the faults %v", key, value, faults)
		}
	}
}

func TestErrorsNameTheWayOutAndNoContents(t *testing.T) {
	for _, c := range []struct{ name, encoding, reading, writing string }{
		{"LongConverter", "", "use StringConverter", "choose another converter"},
		{"BooleanConverter", "", "use StringConverter", "choose another converter"},
		{"StringConverter", "US-ASCII", "use ByteArrayConverter", "set converter.encoding=UTF-8"},
		{"StringConverter", "UTF-16", "use ByteArrayConverter", "set converter.encoding=UTF-8"},
	} {
		const text = "secret\xff"
		converter, _ := configure(t, c.name, map[string]string{"converter.encoding": c.encoding})
		_, _, readErr := converter.Decode(t.Context(), nil, []byte(text), nil)
		encode, err := converter.Encoder(t.Context(), "", nil)
		if err != nil {
			t.Fatal(err)
		}
		_, writeErr := encode([]byte{}, data.String(text))
		for want, err := range map[string]error{c.reading: readErr, c.writing: writeErr} {
			if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "secret") {
				t.Errorf("%s %s: got %s, want %s", c.name, c.encoding, message, want)
			}
		}
	}
}

// FuzzHeaderRoundTrip holds that any header fits the schema that it is given, and is written back as it was.
func FuzzHeaderRoundTrip(f *testing.F) {
	for _, text := range []string{
		"", "007", "1.0", "1E+999999999", "-0", `{"a":[1,300],"b":[2024-02-29]}`, `["\\\"",null,1]`, "12:30:00.000Z", "0000-00-00", "\xff",
		strings.Repeat("9", 1_000_000), strings.Repeat("[", 1_000_000), strings.Repeat("[", 1000) + "1" + strings.Repeat("]", 1000),
	} {
		f.Add([]byte(text))
	}
	c, _ := configure(f, "SimpleHeaderConverter", nil)
	f.Fuzz(func(t *testing.T, header []byte) {
		s, v, err := c.Decode(t.Context(), nil, append([]byte{}, header...), nil)
		if err == nil && s != nil {
			err = s.Validate(v)
		}
		if err != nil {
			t.Fatal(err)
		}
		encode, err := c.Encoder(t.Context(), "", s)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := encode([]byte{}, v); err != nil || again == nil || !bytes.Equal(again, header) {
			t.Fatalf("%.100q is written back as %.100q, %v", header, again, err)
		}
	})
}

func TestOnlyAKeyDropsMilliseconds(t *testing.T) {
	times := data.Array([]data.Value{data.Instant(1_700_000_000_050), data.Instant(0), data.Instant(-1)})
	const exact = "[Tue Nov 14 22:13:20.050 UTC 2023, Thu Jan 01 00:00:00 UTC 1970, Wed Dec 31 23:59:59.999 UTC 1969]"
	for part, want := range map[plugin.Parts]string{
		plugin.ValuePart: exact, plugin.HeaderPart: exact,
		plugin.KeyPart: "[Tue Nov 14 22:13:20 UTC 2023, Thu Jan 01 00:00:00 UTC 1970, Wed Dec 31 23:59:59 UTC 1969]",
	} {
		for _, encoding := range []string{"UTF-8", "ISO-8859-1"} {
			c := stringType().New(plugin.NewOptions(map[string]string{"converter.encoding": encoding}), part)
			encode, err := c.Encoder(t.Context(), "", nil)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := encode([]byte{}, times); string(got) != want {
				t.Errorf("%v in %s: got %s, %v", part, encoding, got, err)
			}
		}
	}
}
