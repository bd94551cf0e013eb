package transform

import (
	"context"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert"
	"github.com/millrace-cdc/millrace/plugin"
)

// headerSlab is to headers what a data.Slab is to values.
type headerSlab []data.Header

// empty returns no headers, with room for n.
func (s *headerSlab) empty(n int) []data.Header {
	const block = 256
	if n > len(*s) {
		*s = make(headerSlab, max(n, block))
	}
	carved := (*s)[:0:n]
	*s = (*s)[n:]
	return carved
}

// extend returns a copy of headers with room for n more.
func (s *headerSlab) extend(headers []data.Header, n int) []data.Header {
	return append(s.empty(len(headers)+n), headers...)
}

func newInsertHeader(o *plugin.Options) plugin.Transform {
	header := data.Header{Name: declareGiven(o, "header", "The header's name.")}
	literal := declareGiven(o, "value.literal", "The header's value. Text that reads as a number, boolean, date, array or map becomes one.")
	var err error
	if header.Schema, header.Value, err = readAsHeader(literal); err != nil {
		o.Fault("value.literal", "%v", err)
	}
	var headers headerSlab
	return rewrite(func(rec *data.Record, _ *data.Slab) error {
		rec.Headers = append(headers.extend(rec.Headers, 1), header)
		return nil
	})
}

// readAsHeader gives text the type that the default header converter finds for it.
func readAsHeader(text string) (*data.Schema, data.Value, error) {
	types := convert.Types()
	i := slices.IndexFunc(types, func(p plugin.Plugin) bool { return strings.HasSuffix(p.Describe().Class, ".SimpleHeaderConverter") })
	converter := types[i].(plugin.ConverterType).New(plugin.NewOptions(nil), plugin.HeaderPart)
	return converter.Decode(context.Background(), new(data.Origin), []byte(text), new(data.Slab))
}

func newDropHeaders(o *plugin.Options) plugin.Transform {
	names := declareList(o, "headers", "The names of the headers to remove.", plugin.Required)
	dropped := func(h data.Header) bool { return slices.Contains(names, h.Name) }
	var headers headerSlab
	return rewrite(func(rec *data.Record, _ *data.Slab) error {
		rec.Headers = slices.DeleteFunc(headers.extend(rec.Headers, 0), dropped)
		return nil
	})
}

type headerFrom struct {
	fieldReader
	order           mapOrder
	fields, headers []string
	moves           bool
	routes          data.Plans[*data.Schema, []route]
	remainders      layouts
	slab            headerSlab
}

func newHeaderFrom(o *plugin.Options, s side) editor {
	h := &headerFrom{
		order:   mapOrder{side: s},
		fields:  declareList(o, "fields", "The fields to take.", plugin.Required),
		headers: declareList(o, "headers", "The header's name for each of the fields.", plugin.Required),
		moves:   o.Choice("operation", "", []string{"move", "copy"}, "Whether the fields leave the "+s.String()+" or stay in it.", plugin.Required) == "move",
	}
	h.nulls = declareNullRule(o)
	if len(h.fields) != len(h.headers) {
		o.Fault("headers", "has %d names and %s has %d: give one header for each field", len(h.headers), o.Key("fields"), len(h.fields))
	}
	for _, name := range h.fields {
		h.paths = append(h.paths, fieldPath{name, []string{name}})
	}
	h.remainders.compile = func(schema *data.Schema) (*layout, error) { return layoutOf(schema, h.nulls, h.stays, nil) }
	return h
}

func (h *headerFrom) stays(name string) bool { return !h.moves || !slices.Contains(h.fields, name) }

func (h *headerFrom) edit(rec *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	items, err := itemsOf(schema, v)
	if err != nil {
		return nil, v, err
	}
	rec.Headers = h.slab.extend(rec.Headers, len(h.headers))
	if schema == nil {
		for i, name := range h.headers {
			rec.Headers = append(rec.Headers, data.Header{Name: name, Value: members(items).get(h.fields[i])})
		}
		pairs, rest := h.order.apply(items, copyCapacity(items), slab), copyMembers(nil, len(items)/2, slab)
		for pair := range slices.Chunk(pairs, 2) {
			if pair[0].Kind() != data.KindString || h.stays(pair[0].Text()) {
				rest = append(rest, pair...)
			}
		}
		return nil, data.Map(rest), nil
	}
	routes, err := h.routes.Get(schema, h.routesIn)
	if err != nil {
		return nil, v, err
	}
	for i, r := range routes {
		rec.Headers = append(rec.Headers, data.Header{Name: h.headers[i], Schema: r.schema(), Value: r.follow(v, h.nulls)})
	}
	if !h.moves {
		return schema, v, nil
	}
	schema, fields, err := h.remainders.copy(schema, items, slab)
	return schema, data.Struct(fields), err
}
