package transform_test

import (
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/transform"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/parity/transforms"
)

func TestRecordedAnswersOfJava(t *testing.T) {
	transforms.CheckGolden(t, "testdata/java.json.gz")
}

func typeNamed(t testing.TB, name string) plugin.TransformType {
	t.Helper()
	for _, p := range transform.Types() {
		if strings.HasSuffix(p.Describe().Class, "."+name) {
			return p.(plugin.TransformType)
		}
	}
	t.Fatalf("no transform %s", name)
	return plugin.TransformType{}
}

// options reads a transform's name and its key=value settings, all separated by spaces.
func options(description string) (name string, o *plugin.Options) {
	words, config := strings.Fields(description), map[string]string{}
	for _, setting := range words[1:] {
		key, value, _ := strings.Cut(setting, "=")
		config[key] = value
	}
	return words[0], plugin.NewOptions(config)
}

func configured(t testing.TB, description string) plugin.Transform {
	t.Helper()
	name, o := options(description)
	made := typeNamed(t, name).New(o)
	if faults, notices := o.Finish(); len(faults)+len(notices) > 0 {
		t.Fatalf("%s: %v %v", description, faults, notices)
	}
	return made
}

func apply(t *testing.T, description string, rec data.Record) (data.Record, error) {
	t.Helper()
	out, err := configured(t, description).Apply(nil, &rec, new(data.Slab))
	if err != nil {
		if len(out) > 0 {
			t.Errorf("%s gave a record beside its error", description)
		}
		return rec, err
	}
	return out[0], nil
}

func fromJSON(t testing.TB, text string) data.Record {
	t.Helper()
	v, err := data.ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data.Record{Topic: "shop.public.orders", Key: v, Value: v}
}

type column struct {
	name  string
	spec  data.Spec
	value data.Value
}

func row(columns ...column) data.Record {
	spec, values := data.Spec{Type: data.TypeStruct}, []data.Value{}
	for _, c := range columns {
		spec.Fields, values = append(spec.Fields, data.Field{Name: c.name, Schema: data.MustSchema(c.spec)}), append(values, c.value)
	}
	return data.Record{Topic: "shop.public.orders", ValueSchema: data.MustSchema(spec), Value: data.Struct(values)}
}

func text(name, value string) column {
	return column{name, data.Spec{Type: data.TypeString}, data.String(value)}
}

// These are the cases that generated records leave out: raw JSON, and each difference from Java.
func TestResults(t *testing.T) {
	withDefault := data.Spec{Type: data.TypeInt32, Optional: true, Default: data.Int32(7)}
	withDefaultRequired := data.Spec{Type: data.TypeInt32, Default: data.Int32(7)}
	micros := data.Spec{Type: data.TypeInt64, Name: "io.debezium.time.MicroTimestamp"}
	for _, c := range []struct {
		transform string
		in        data.Record
		want      string
	}{
		{"MaskField$Value fields=ssn", fromJSON(t, `{"ssn":"1","n":1.50,"\u0073sn":"2"}`), "{ssn=, n=1.5, ssn=}"},
		{"MaskField$Value fields=n", row(column{"n", data.DecimalSpec(2), data.NewDecimal(995, 2).Value()}), "Struct{n=0.00}"},
		{"ReplaceField$Value blacklist=b whitelist=a,b", fromJSON(t, `{"b":1,"a":2,"b":3,"c":4}`), "{a=2}"},
		{"ReplaceField$Value exclude=secret renames=secret:b", row(text("secret", "1"), text("b", "2")), "Struct{b=2}"},
		{"ReplaceField$Value renames=a:x,b:x", row(text("a", "1")), "Struct{x=1}"},
		{"ReplaceField$Value exclude=b renames=a:b", fromJSON(t, `{"a":1,"b":2}`), "{b=1}"},
		{"Flatten$Value", row(column{"n", withDefault, data.Value{}}, column{"m", withDefaultRequired, data.Value{}}), "Struct{m=7}"},
		{"Flatten$Value replace.null.with.default=true", row(column{"n", withDefault, data.Value{}}), "Struct{n=7}"},
		{"ExtractField$Value field.syntax.version=V2 field=`a\\`.b`.`c`d`.", fromJSON(t, "{\"a`.b\":{\"c`d\":{\"\":5}}}"), "5"},
		{"Cast$Value spec=a:string,b:string", fromJSON(t, `{"a":1.50,"b":12345678901234567890.5}`), "{a=1.5, b=12345678901234567890.5}"},
		{"Cast$Value spec=d:string,t:string", row(column{"d", data.DateSpec(), data.Instant(-data.MillisPerDay)}, column{"t", data.TimestampSpec(), data.Instant(5)}),
			"Struct{d=1969-12-31,t=1970-01-01T00:00:00.005Z}"},
		{"TimestampConverter$Value field=t target.type=string format=yyyy", row(column{"t", micros, data.Int64(1_718_409_600_000_000)}), "Struct{t=2024}"},
		{"TimestampConverter$Value field=t target.type=string format=yyyy unix.precision=seconds", row(column{"t", micros, data.Int64(1_718_409_600)}), "Struct{t=2024}"},
	} {
		out, err := apply(t, c.transform, c.in)
		if got := string(java.AppendText(nil, out.ValueSchema, out.Value)); got != c.want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", c.transform, got, err, c.want)
		}
	}
}

func TestKeysFromRawJSONTakeJavasOrder(t *testing.T) {
	for description, want := range map[string]string{
		"ValueToKey fields=m":      "{m={a=2, b=1}}",
		"Flatten$Key":              "{c=3, m.a=2, m.b=1}",
		"ExtractField$Key field=m": "{a=2, b=1}",
	} {
		out, err := apply(t, description, fromJSON(t, `{"m":{"b":1,"a":2},"c":3}`))
		if got := string(java.AppendText(nil, nil, out.Key)); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", description, got, err, want)
		}
	}
}

func TestCastOfAWholeLogicalValueFitsItsSchema(t *testing.T) {
	out, err := apply(t, "Cast$Value spec=int64", data.Record{ValueSchema: data.MustSchema(data.TimestampSpec()), Value: data.Instant(5)})
	if err != nil || out.ValueSchema != data.SchemaOf(data.TypeInt64) || !out.Value.Equal(data.Int64(5)) {
		t.Errorf("got %s %s, %v", out.ValueSchema, out.Value, err)
	}
}

func TestErrorsNameTheCauseButNoContents(t *testing.T) {
	const secret = "4111111111111111"
	loose := fromJSON(t, `{"a":"`+secret+`","b":{"c":`+secret+`},"b.c":`+secret+`}`)
	for _, c := range []struct {
		transform string
		in        data.Record
		want      string
	}{
		{"ReplaceField$Value renames=a:b", loose, `would both be named "b"`},
		{"ReplaceField$Value renames=a:x,b:x", loose, `would both be named "x"`},
		{"ReplaceField$Value renames=a:b", row(text("a", secret), text("b", secret)), `two fields named "b"`},
		{"Flatten$Value", loose, `two fields would be named "b.c"`},
		{"Cast$Key spec=a:int32", loose, `key: field "a": the text is no number that fits INT32`},
		{"TimestampConverter$Value field=a target.type=unix format=yyyy-MM", loose, "does not fit date pattern"},
		{"TimestampConverter$Value field=b.c target.type=Date unix.precision=seconds", fromJSON(t, `{"b.c":`+secret+`00}`), "out of range"},
		{"ExtractField$Value field=emial", row(text("email", secret)), `did you mean "email"`},
		{"ExtractField$Value field=a.b", row(text("a", secret)), "field.syntax.version"},
		{"MaskField$Value fields=a", data.Record{}, "RecordIsTombstone"},
		{"TimestampRouter", loose, "no timestamp"},
	} {
		if _, err := apply(t, c.transform, c.in); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want %s", c.transform, err, c.want)
		}
	}
}

func TestWhatJavaFindsAtTheFirstRecordIsAConfigFault(t *testing.T) {
	for description, key := range map[string]string{
		"RegexRouter regex=(.*) replacement=$2": "replacement", "TimestampRouter timestamp.format=yyyyTHH": "timestamp.format",
	} {
		name, o := options(description)
		typeNamed(t, name).Declare(o)
		if faults, _ := o.Finish(); len(faults) != 1 || faults[0].Key != key {
			t.Errorf("%s: got %v", description, faults)
		}
	}
}

func TestTransformsThatRemoveOrMaskDoNotClaimToKeep(t *testing.T) {
	for name, cut := range map[string]plugin.Parts{
		"MaskField$Key": plugin.KeyPart, "MaskField$Value": plugin.ValuePart, "ReplaceField$Value": plugin.ValuePart, "ExtractField$Key": plugin.KeyPart,
		"HeaderFrom$Value": plugin.ValuePart, "ValueToKey": plugin.KeyPart, "DropHeaders": plugin.HeaderPart, "Filter": plugin.AllParts, "InsertField$Value": 0,
	} {
		if keeps := typeNamed(t, name).Keeps; keeps != plugin.AllParts&^cut {
			t.Errorf("%s keeps %03b", name, keeps)
		}
	}
}
