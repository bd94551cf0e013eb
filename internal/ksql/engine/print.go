package engine

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// maxPrintSchemas bounds the look-ups for bytes that only seem to start with a schema id.
const maxPrintSchemas = 64

func (c *Cursor) openPrint(s *syntax.Print) error {
	r := c.request
	if err := r.checkReadable(s.Topic); err != nil {
		return err
	}
	if c.Kind, c.remaining = Print, plan.NoLimit; s.Limit != nil {
		c.remaining = *s.Limit
	}
	key := &printer{label: "Key", part: format.Part{Topic: s.Topic, Key: true}, registry: r.settings.registry, schemas: map[int]*printSchema{}}
	value := &printer{label: "Value", part: format.Part{Topic: s.Topic}, registry: r.settings.registry, schemas: map[int]*printSchema{}}
	seen := 0
	c.rows = func(records []data.Origin) (lines [][]byte, _ error) {
		for i := 0; i < len(records) && c.remaining != 0; i, seen = i+1, seen+1 {
			if seen%s.Interval != 0 {
				continue
			}
			o, when := &records[i], "N/A"
			if o.Timestamp >= 0 {
				when = time.UnixMilli(o.Timestamp).UTC().Format("2006/01/02 15:04:05.000 Z")
			}
			keyText, valueText := key.show(c.ctx, o, o.Key, &lines), value.show(c.ctx, o, o.Value, &lines)
			lines = append(lines, fmt.Appendf(nil, "rowtime: %s, key: %s, value: %s, partition: %d", when, keyText, valueText, o.Partition))
			c.took(1)
		}
		return lines, nil
	}
	return c.start(s.Topic, s.Topic, s.FromBeginning || r.session.fromBeginning())
}

// printer shows the keys or the values of a topic whose format nobody has declared.
type printer struct {
	label    string
	part     format.Part
	registry *format.Registry
	schemas  map[int]*printSchema // nil for an id that the registry does not know
	// announced is the format that the last such line named.
	announced string
}

type printSchema struct {
	part    format.Part
	decoder format.Decoder
}

// show returns b as one line of text. It first adds a line that names the format, if that is news.
func (p *printer) show(ctx context.Context, from *data.Origin, b []byte, lines *[][]byte) string {
	if b == nil {
		return "<null>"
	}
	name, text := p.guess(ctx, from, b)
	if name != p.announced {
		p.announced, *lines = name, append(*lines, []byte(p.label+" format: "+name))
	}
	return entity.Printable(text)
}

func (p *printer) guess(ctx context.Context, from *data.Origin, b []byte) (name, text string) {
	if name, text, known := p.registered(ctx, from, b); known {
		return name, text
	}
	var compact bytes.Buffer
	switch {
	case json.Compact(&compact, b) == nil:
		return "JSON or KAFKA_STRING", compact.String()
	case utf8.Valid(b) && !bytes.ContainsFunc(b, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }):
		return "KAFKA_STRING", string(b)
	case len(b) == 4:
		return "KAFKA_INT", strconv.Itoa(int(int32(binary.BigEndian.Uint32(b))))
	case len(b) == 8:
		return "KAFKA_BIGINT or KAFKA_DOUBLE", strconv.FormatInt(int64(binary.BigEndian.Uint64(b)), 10)
	default:
		return "unknown", strconv.Quote(string(b))
	}
}

// registered reads bytes that start with the id of a schema in the registry.
func (p *printer) registered(ctx context.Context, from *data.Origin, b []byte) (name, text string, known bool) {
	if p.registry == nil || len(b) < 5 || b[0] != 0 {
		return "", "", false
	}
	id := int(binary.BigEndian.Uint32(b[1:]))
	s, asked := p.schemas[id]
	if !asked && id > 0 && len(p.schemas) < maxPrintSchemas {
		s = p.lookUp(ctx, id)
		p.schemas[id] = s
	}
	if s == nil {
		return "", "", false
	}
	var slab data.Slab
	_, err := s.decoder.Open(ctx, from, b, &slab)
	values := make([]data.Value, len(s.part.Columns))
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = s.decoder.Column(i, &slab)
	}
	switch {
	case err != nil:
		return "", "", false
	case s.part.Unwrapped:
		return string(s.part.Name), string(appendValue(nil, s.part.Columns[0].Type, values[0])), true
	default:
		return string(s.part.Name), string(appendValue(nil, sqltype.StructOf(s.part.Columns...), data.Struct(values))), true
	}
}

func (p *printer) lookUp(ctx context.Context, id int) *printSchema {
	for _, spec := range []format.Spec{
		{Name: format.Avro}, {Name: format.Protobuf}, {Name: format.JSONSchema}, {Name: format.Avro, Unwrapped: true}, {Name: format.JSONSchema, Unwrapped: true},
	} {
		part := p.part
		part.Spec = spec
		part.SchemaID = id
		inferred, err := p.registry.Infer(ctx, part)
		if err != nil {
			continue
		}
		part.Columns = inferred.Columns
		if decoder, err := format.NewDecoder(part, p.registry); err == nil {
			return &printSchema{part, decoder}
		}
	}
	return nil
}
