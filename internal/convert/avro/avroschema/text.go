package avroschema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

// Name implements registry.Parsed: only a record has a name for a subject.
func (s *Schema) Name() string {
	if s.Kind != Record {
		return ""
	}
	return s.FullName
}

// Text implements registry.Parsed. It is the text of Java's Schema.toString;
// normalize sorts properties and aliases in it.
func (s *Schema) Text(normalize bool) string {
	p := printer{normalize: normalize, defined: map[*Schema]bool{}}
	p.schema(s, "")
	return string(p.out)
}

type printer struct {
	out       []byte
	normalize bool
	defined   map[*Schema]bool
}

func (p *printer) schema(s *Schema, enclosing string) {
	switch {
	case s.Kind == Union:
		p.list('[', len(s.Branches), func(i int) { p.schema(s.Branches[i], enclosing) }, ']')
		return
	case s.Kind.primitive() && len(s.Props) == 0:
		p.quote(string(s.Kind))
		return
	case s.imported || p.defined[s]:
		p.quote(relative(s.FullName, enclosing))
		return
	}
	p.out = append(p.out, `{"type":`...)
	p.quote(string(s.Kind))
	namespace, name := SplitName(s.FullName)
	if s.Kind.Named() {
		p.defined[s] = true
		p.member("name").quote(name)
		if namespace != enclosing {
			p.member("namespace").quote(namespace)
		}
		p.optional("doc", s.Doc)
	}
	switch s.Kind {
	case Record:
		p.member("fields").list('[', len(s.Fields), func(i int) { p.field(s.Fields[i], namespace) }, ']')
	case Enum:
		p.member("symbols").list('[', len(s.Symbols), func(i int) { p.quote(s.Symbols[i]) }, ']')
		p.optional("default", s.EnumDefault)
	case Fixed:
		p.member("size").json(data.Int64(int64(s.Size)))
	case Array:
		p.member("items").schema(s.Elem, enclosing)
	case Map:
		p.member("values").schema(s.Elem, enclosing)
	}
	p.props(s.Props)
	aliases := make([]string, len(s.Aliases))
	for i, alias := range s.Aliases {
		if aliases[i] = relative(alias, namespace); namespace != "" && !strings.Contains(alias, ".") {
			aliases[i] = "." + alias
		}
	}
	p.aliases(aliases)
	p.out = append(p.out, '}')
}

func relative(full, enclosing string) string {
	if namespace, name := SplitName(full); namespace == enclosing && !isPrimitive(name) {
		return name
	}
	return full
}

func (p *printer) field(f *Field, namespace string) {
	p.out = append(p.out, `{"name":`...)
	p.quote(f.Name)
	p.member("type").schema(f.Schema, namespace)
	p.optional("doc", f.Doc)
	if f.HasDefault {
		p.member("default").json(f.Default)
	}
	if f.Order != "" {
		p.member("order").quote(f.Order)
	}
	p.aliases(f.Aliases)
	p.props(f.Props)
	p.out = append(p.out, '}')
}

func (p *printer) aliases(aliases []string) {
	if p.normalize {
		aliases = slices.Sorted(slices.Values(aliases))
	}
	if len(aliases) > 0 {
		p.member("aliases").list('[', len(aliases), func(i int) { p.quote(aliases[i]) }, ']')
	}
}

// props leaves the order inside each value, which in connect.parameters is that of an enum's symbols.
func (p *printer) props(props Props) {
	if p.normalize {
		props = slices.SortedFunc(slices.Values(props), func(a, b Prop) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, prop := range props {
		p.member(prop.Name).json(prop.Value)
	}
}

func (p *printer) optional(name string, text data.Optional[string]) {
	if text, ok := text.Get(); ok {
		p.member(name).quote(text)
	}
}

func (p *printer) member(name string) *printer {
	p.out = append(p.out, ',')
	p.quote(name)
	p.out = append(p.out, ':')
	return p
}

func (p *printer) list(open byte, n int, item func(i int), end byte) {
	p.out = append(p.out, open)
	for i := range n {
		if i > 0 {
			p.out = append(p.out, ',')
		}
		item(i)
	}
	p.out = append(p.out, end)
}

func (p *printer) json(v data.Value) {
	switch kind, items := v.Kind(), v.Items(); {
	case kind == data.KindArray:
		p.list('[', len(items), func(i int) { p.json(items[i]) }, ']')
	case kind == data.KindMap:
		p.list('{', len(items)/2, func(i int) {
			p.json(items[2*i])
			p.out = append(p.out, ':')
			p.json(items[2*i+1])
		}, '}')
	case kind == data.KindString:
		p.quote(v.Text())
	case kind == data.KindBool:
		p.out = strconv.AppendBool(p.out, v.Bool())
	case kind.IsInt():
		p.out = strconv.AppendInt(p.out, v.Int(), 10)
	case kind == data.KindNumber && !strings.ContainsAny(v.Text(), ".eE"):
		p.out = append(p.out, v.Text()...)
	case kind.IsFloat():
		p.float(v)
	default:
		p.out = append(p.out, "null"...)
	}
}

func (p *printer) float(v data.Value) {
	text := java.AppendDouble(nil, v.Float())
	if v.Kind() == data.KindFloat32 {
		text = java.AppendFloat(nil, float32(v.Float()))
	}
	if last := text[len(text)-1]; last < '0' || last > '9' { // NaN or an infinity
		p.quote(string(text))
	} else {
		p.out = append(p.out, text...)
	}
}

// quote escapes as Jackson does when it writes characters, not bytes: all beyond ASCII stays as it is.
func (p *printer) quote(text string) {
	p.out = append(p.out, '"')
	for _, c := range []byte(strings.ToValidUTF8(text, "\uFFFD")) {
		if i := strings.IndexByte("\"\\\b\t\n\f\r", c); i >= 0 {
			p.out = append(p.out, '\\', `"\btnfr`[i])
		} else if c < ' ' {
			p.out = fmt.Appendf(p.out, `\u%04X`, c)
		} else {
			p.out = append(p.out, c)
		}
	}
	p.out = append(p.out, '"')
}
