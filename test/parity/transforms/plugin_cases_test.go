//go:build integration

package transforms

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/transform"
	"github.com/millrace-cdc/millrace/plugin"
)

type config = map[string]string

// pluginCases returns each plugin's wrong configs, and then rounds of one generated case for each plugin.
func (g *generator) pluginCases(rounds, records int) (cases []Case) {
	for _, p := range transform.Types() {
		for _, wrong := range wrongConfigs()[shortName(p)] {
			cases = append(cases, Case{Subject: p.Describe().Class, Config: wrong, Inputs: g.records(1, shape{}, p)})
		}
	}
	for range rounds {
		for _, p := range transform.Types() {
			cfg, s := g.scenario(shortName(p))
			o := plugin.NewOptions(nil)
			p.Declare(o)
			// Java's Flatten lacks the option, and always fills in defaults.
			if slices.ContainsFunc(o.Definitions(), func(d plugin.Definition) bool { return d.Key == nullOption }) && shortName(p) != "Flatten" && !g.oneIn(3) {
				cfg[nullOption] = pick(g, "false", "false", "true")
			}
			s.fillsDefaults = cfg[nullOption] != "false"
			cases = append(cases, Case{Subject: p.Describe().Class, Config: cfg, Inputs: g.records(records, s, p)})
		}
	}
	return cases
}

func shortName(p plugin.Plugin) string {
	class, _, _ := strings.Cut(p.Describe().Class, "$")
	return class[strings.LastIndex(class, ".")+1:]
}

func wrongConfigs() map[string][]config {
	return map[string][]config{
		"Cast":               {{}, {"spec": ""}, {"spec": "a:int"}, {"spec": "a:bytes"}, {"spec": "a:b:int8"}, {"spec": "int8,a:int8"}, {"spec": "a:"}, {"spec": "a:int8,"}, {"spec": "int8", nullOption: "no"}},
		"ExtractField":       {{}, {"field": "a", "field.syntax.version": "V3"}, {"field": "`a.b", "field.syntax.version": "V2"}, {"field": "`a\\`", "field.syntax.version": "V2"}, {"field": "`a`b", "field.syntax.version": "V2"}},
		"HeaderFrom":         {{}, {"fields": "a", "headers": "a"}, {"fields": "a,b", "headers": "a", "operation": "copy"}, {"fields": "a", "headers": "a", "operation": "swap"}, {"fields": "", "headers": "", "operation": "copy"}},
		"HoistField":         {{}},
		"InsertField":        {{}, {"static.field": "a"}, {"static.value": "a"}},
		"MaskField":          {{}, {"fields": ""}, {"fields": "a,,b"}, {"fields": "a", "replacement": ""}},
		"ReplaceField":       {{"renames": "a"}, {"renames": "a:"}, {"renames": "a:b:c"}, {"exclude": "a,"}, {"include": ",a"}},
		"SetSchemaMetadata":  {{}, {"schema.version": "one"}, {"schema.version": "3000000000"}, {"schema.version": ""}},
		"TimestampConverter": {{}, {"target.type": "long"}, {"target.type": "string"}, {"target.type": "unix", "format": "bad"}, {"target.type": "unix", "unix.precision": "days"}},
		"DropHeaders":        {{}, {"headers": ""}},
		"InsertHeader":       {{}, {"header": "a"}, {"value.literal": "a"}},
		"RegexRouter":        {{}, {"regex": "a"}, {"replacement": "a"}, {"regex": "(", "replacement": "a"}},
		"ValueToKey":         {{}, {"fields": ""}, {"fields": "`a", "field.syntax.version": "V2"}},
		"HasHeaderKey":       {{}, {"name": ""}},
		"TopicNameMatches":   {{}, {"pattern": ""}, {"pattern": "*"}},
	}
}

// scenario generates a config, and the shape of the records that suit it.
func (g *generator) scenario(plugin string) (config, shape) {
	names := g.names(1, 4)
	list := strings.Join(names, pick(g, ",", ", "))
	switch plugin {
	case "Cast":
		return g.cast(names)
	case "ExtractField":
		return g.paths("field", names[:1])
	case "ValueToKey":
		return g.paths("fields", g.names(1, pick(g, 3, 3, 8)))
	case "Flatten":
		return pick(g, config{}, config{"delimiter": "_"}, config{"delimiter": "→"}), shape{other: g.nested}
	case "HeaderFrom":
		headers := g.headerName() + g.repeat(len(names)-1, len(names)-1, func() string { return "," + g.headerName() })
		return config{"fields": list, "headers": headers, "operation": pick(g, "move", "copy")}, shape{fields: each(names, g.anything)}
	case "HoistField":
		return config{"field": names[0]}, shape{whole: g.anything}
	case "InsertField":
		return g.insertField()
	case "MaskField":
		return g.maskField(names)
	case "ReplaceField":
		return g.replaceField(names)
	case "SetSchemaMetadata":
		return pick(g, config{"schema.name": "a.B"}, config{"schema.version": "7"}, config{"schema.name": "C", "schema.version": "-1"}), shape{needsSchema: true}
	case "TimestampConverter":
		return g.timestampConverter(names[0])
	case "DropHeaders":
		return config{"headers": g.headerName() + "," + g.headerName()}, shape{}
	case "InsertHeader":
		return config{"header": g.headerName(), "value.literal": pick(g, "app", "", "true", "7", "300", "70000", "5000000000", "1.5", "1.2.3",
			"2024-01-02", "10:00:00.000Z", "2024-01-02T10:00:00.000Z", "[1,2]", `{"a":1}`, "two words")}, shape{}
	case "RegexRouter":
		route := pick(g, [2]string{"(.*)", "$1_x"}, [2]string{"(.*?)", "p-$1-s"}, [2]string{`([^.]+)\.([^.]+)\.([^.]+)`, "$3"}, [2]string{"ord", "x"},
			[2]string{`shop\.(?!tmp)(?<rest>.*)`, "${rest}"}, [2]string{"(?i)APP.*?", ""}, [2]string{"^(.*)$", `\$1`})
		return config{"regex": route[0], "replacement": route[1]}, shape{}
	case "TimestampRouter":
		return pick(g, config{}, config{"topic.format": "${timestamp}$1${topic}${topic}-${timestamp}${other}", "timestamp.format": g.datePattern()},
			config{"topic.format": "fixed"}, config{"timestamp.format": "YYYY.ww"}), shape{}
	case "HasHeaderKey":
		return config{"name": g.headerName()}, shape{}
	case "TopicNameMatches":
		return config{"pattern": pick(g, "orders", ".*orders", `shop\..*(?<!users)`, "(?i)APP.*", "ord|orders")}, shape{}
	default:
		return config{}, shape{}
	}
}

func (g *generator) anything() datum { return g.datum(pick(g, 0, 0, 1, 2), nil) }

func each(names []string, generate func() datum) map[string]func() datum {
	fields := map[string]func() datum{}
	for _, name := range names {
		fields[name] = generate
	}
	return fields
}

func (g *generator) nested() datum {
	switch g.IntN(40) {
	case 0:
		return g.anything()
	case 1, 2, 3, 4:
		row := g.row(shape{other: g.nested})
		spec := row.schema.Spec()
		if g.oneIn(3) {
			spec.Default = row.value
		}
		return g.holding(spec, row.value)
	default:
		return g.datum(pick(g, 0, 0, 0, 1), func(s *data.Schema) bool { return s.Type() != data.TypeMap })
	}
}

func (g *generator) paths(key string, names []string) (config, shape) {
	if g.oneIn(2) {
		return config{key: strings.Join(names, ",")}, shape{fields: each(names, g.anything)}
	}
	var paths []string
	fields := map[string]func() datum{}
	for _, name := range names {
		steps, generate := []string{name}, g.anything
		for range g.IntN(3) {
			inner := shape{fields: each(g.names(1, 1), generate), other: g.anything}
			steps = slices.Insert(steps, 1, slices.Collect(maps.Keys(inner.fields))...)
			generate = func() datum { row := g.row(inner); return g.holding(row.schema.Spec(), row.value) }
		}
		for i, step := range steps {
			if strings.Contains(step, ".") || g.oneIn(5) {
				steps[i] = "`" + step + "`"
			}
		}
		paths, fields[name] = append(paths, strings.Join(steps, ".")), generate
	}
	return config{key: strings.Join(paths, ","), "field.syntax.version": pick(g, "V2", "v2")}, shape{fields: fields}
}

func (g *generator) cast(names []string) (config, shape) {
	target := func() string {
		return pick(g, "int8", "int16", "int32", "INT64", "float32", "float64", "boolean", "string", "string")
	}
	if g.oneIn(3) { // Java leaves a logical type's name on the result, which no converter then takes
		return config{"spec": target()}, shape{whole: func() datum { return g.castable(false) }}
	}
	var spec []string
	for _, name := range names[:1+g.IntN(len(names))] {
		spec = append(spec, name+pick(g, ":", " : ")+target())
	}
	return config{"spec": strings.Join(spec, ",")}, shape{fields: each(names, func() datum { return g.castable(true) }), other: func() datum { return g.castable(true) }}
}

func (g *generator) castable(logicalToo bool) datum {
	switch g.IntN(8) {
	case 0, 1:
		return g.holding(data.Spec{Type: data.TypeString}, data.String(pick(g, "0", "12", "-128", "+7", "007", "1", "100", "99", "128", "70000", "3000000000", "TRUE", "yes",
			"1.5", " 2.5e3 ", "1e400", "1.f", ".5D", "0x1.8p1", "NaN", "-Infinity", "inf", "1_0", "1.00000017881393421514957253748434595763683319091796875001", "")))
	case 2:
		return g.holding(data.Spec{Type: data.TypeFloat64}, data.Float64(pick(g, 0.5, -1.9, 300.7, 3e9, -3e9, 1e19, math.NaN(), math.Inf(-1))))
	case 3:
		if logicalToo {
			return g.holding(pick(g, data.DateSpec(), data.TimestampSpec()), data.Instant((1+g.Int64N(40_000))*data.MillisPerDay))
		}
	}
	for {
		// Java writes any time before 1970-01-02 as a time of day.
		d := g.datum(pick(g, 0, 0, 0, 0, 0, 1), func(s *data.Schema) bool { return logicalToo || s.Logical() == data.NotLogical })
		early := func(v data.Value) bool { return v.Kind() == data.KindInstant && v.Int() < data.MillisPerDay }
		if d.schema.Logical() == data.LogicalTime || !early(d.value) && !early(d.schema.Default()) {
			return d
		}
	}
}

func (g *generator) insertField() (config, shape) {
	cfg := config{"static.value": pick(g, "fixed", "")}
	keys := []string{"topic.field", "partition.field", "offset.field", "timestamp.field", "static.field"}
	for range 1 + g.IntN(5) {
		key := pick(g, keys...)
		cfg[key] = pick(g, "_"+key, "kafka "+key, key, g.names(1, 1)[0]) + pick(g, "", "?", "!")
	}
	return cfg, shape{needsSink: cfg["offset.field"] != ""}
}

func (g *generator) maskField(names []string) (config, shape) {
	cfg := config{"fields": strings.Join(names, ",") + pick(g, "", "", ","+names[0])}
	fits := func(s *data.Schema) bool { return s.Kind() != data.KindBytes && s.Kind() != data.KindStruct }
	switch g.IntN(5) {
	case 0:
		cfg["replacement"] = "***"
		fits = func(s *data.Schema) bool { return s.Kind() == data.KindString }
	case 1:
		cfg["replacement"] = pick(g, "-1", "300", "1.5", "1e3", "+99999999999999999999")
		fits = func(s *data.Schema) bool {
			return s.Kind() >= data.KindInt8 && s.Kind() <= data.KindDecimal && s.Kind() != data.KindBytes
		}
	}
	return cfg, shape{fields: each(names, func() datum { return g.datum(1, func(s *data.Schema) bool { return fits(s) || g.oneIn(300) }) })}
}

func (g *generator) replaceField(names []string) (config, shape) {
	cfg := config{}
	if g.oneIn(2) {
		cfg["exclude"] = strings.Join(g.names(0, 6), ",")
	}
	if g.oneIn(2) {
		cfg["include"] = strings.Join(g.names(0, 14), ", ")
	}
	var renames []string
	for i, name := range names {
		renames = append(renames, fmt.Sprint(name, ":new", i))
	}
	cfg["renames"] = pick(g, strings.Join(renames, ","), strings.Join(renames, ","), "id:name,name:id", "")
	return cfg, shape{fields: each(names, g.anything)}
}

func (g *generator) timestampConverter(field string) (config, shape) {
	format := pick(g, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "yyyy-MM-dd", "HH:mm:ss", "yyyyMMddHHmmss", "EEE, d MMM yyyy h:mm a z")
	cfg := config{"target.type": pick(g, "string", "unix", "Date", "Time", "Timestamp")}
	if cfg["target.type"] == "string" || !g.oneIn(6) {
		cfg["format"] = format
	}
	unit := pick(g, "", "seconds", "milliseconds", "microseconds", "nanoseconds")
	if unit != "" {
		cfg["unix.precision"] = unit
	}
	pattern, err := java.CompileDatePattern(format)
	must(g.t, err)
	moment := func() datum {
		millis := g.millis()
		if unit == "nanoseconds" { // where Java would cap a time, we fail
			millis %= math.MaxInt64 / 2_000_000
		}
		switch g.IntN(12) {
		case 0:
			return g.holding(data.Spec{Type: data.TypeInt32}, data.Int32(1))
		case 1, 2, 3:
			return g.holding(data.Spec{Type: data.TypeString}, data.String(string(pattern.Append(nil, millis))+pick(g, "", "", " ", "x")))
		case 4, 5, 6:
			return g.holding(data.Spec{Type: data.TypeInt64}, data.Int64(millis))
		case 7:
			return g.holding(data.DateSpec(), data.Instant(millis-millis%data.MillisPerDay))
		case 8:
			return g.holding(data.TimeSpec(), data.Instant(g.Int64N(data.MillisPerDay)))
		default:
			return g.holding(data.TimestampSpec(), data.Instant(millis))
		}
	}
	if g.oneIn(3) {
		return cfg, shape{whole: moment}
	}
	cfg["field"] = field
	return cfg, shape{fields: each([]string{field}, moment)}
}
