package transforms

import (
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/unwrap"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

type tableRouter struct {
	topic, origin renaming
	// originField is the field that a key gains, or "".
	originField string
	adjust      func(string) string

	routes          data.Plans[string, route]
	keys, envelopes data.Plans[routedSchema, *data.Schema]
}

// route is where a topic's records go, if anywhere, and what their keys say of where they came from.
type route struct{ topic, origin string }

type routedSchema struct {
	schema *data.Schema
	topic  string
}

// renaming is a pattern and its replacement. Without a pattern it matches nothing.
type renaming struct {
	pattern     *java.Regex
	replacement string
}

func declareRenaming(o *plugin.Options, name, patternDoc, replacementDoc string, traits ...plugin.Trait) (r renaming) {
	pattern := o.String(name+".regex", "", patternDoc, traits...)
	r.replacement = o.String(name+".replacement", "", replacementDoc+", in which $1 and ${name} stand for groups.", traits...)
	if strings.TrimSpace(pattern) == "" {
		return r
	}
	var err error
	if r.pattern, err = java.CompileRegex(pattern); err != nil {
		o.Fault(name+".regex", "%v", err)
	} else if r.replacement == "" {
		o.Fault(name+".replacement", "is needed with %s", o.Key(name+".regex"))
	} else if err := r.pattern.CheckReplacement(r.replacement); err != nil {
		o.Fault(name+".replacement", "%v", err)
	}
	return r
}

func (r renaming) apply(name, otherwise string) (string, error) {
	if r.pattern == nil {
		return otherwise, nil
	}
	if matches, err := r.pattern.Matches(name); !matches {
		return otherwise, err
	}
	return r.pattern.ReplaceFirst(name, r.replacement)
}

func newTableRouter(o *plugin.Options, defaultField string) plugin.Transform {
	r := &tableRouter{
		topic:       declareRenaming(o, "topic", "The Java regular expression for the topics to reroute.", "Their new topic", plugin.Required),
		origin:      declareRenaming(o, "key.field", "A Java regular expression for the old topic, to shorten what the key says of it.", "What the key says of the old topic"),
		originField: o.String("key.field.name", defaultField, "The field of the key that names the old topic."),
		adjust:      debezium.DeclareAdjustment(o, "schema").SchemaName,
	}
	if !o.Bool("key.enforce.uniqueness", true, "Whether keys gain that field. Turn it off only if no two tables can have the same key.") {
		r.originField = ""
	}
	o.Ignore("caches size themselves", "logical.table.cache.size", "logical.destination.cache.size")
	return r
}

func (r *tableRouter) Apply(out []data.Record, rec *data.Record, slab *data.Slab) ([]data.Record, error) {
	to, err := r.routes.Get(rec.Topic, r.route)
	if err != nil {
		return out, err
	}
	if to.topic == "" {
		return append(out, *rec), nil
	}
	next := *rec
	next.Topic, next.KeySchema = to.topic, nil
	if !rec.Key.IsNull() {
		if rec.Key.Kind() != data.KindStruct {
			return out, fmt.Errorf("the key is %s, not a struct: to rename only the topic, use RegexRouter", rec.Key.Kind())
		}
		if next.KeySchema, err = r.keys.Get(routedSchema{rec.KeySchema, to.topic}, r.keySchema); err != nil {
			return out, err
		}
		if fields := rec.Key.Items(); r.originField != "" {
			next.Key = data.Struct(append(slab.Clone(fields, 1), data.String(to.origin)))
		}
	}
	if !rec.Value.IsNull() && unwrap.IsEnvelope(rec.ValueSchema) {
		if next.ValueSchema, err = r.envelopes.Get(routedSchema{rec.ValueSchema, to.topic}, r.envelopeSchema); err != nil {
			return out, err
		}
	}
	return append(out, next), nil
}

func (r *tableRouter) route(topic string) (to route, err error) {
	if to.topic, err = r.topic.apply(topic, ""); err == nil {
		to.origin, err = r.origin.apply(topic, topic)
	}
	return to, err
}

func (r *tableRouter) renamed(s *data.Schema, name string) data.Spec {
	spec := s.Spec()
	spec.Name = r.adjust(name)
	return spec
}

func (r *tableRouter) keySchema(k routedSchema) (*data.Schema, error) {
	spec := r.renamed(k.schema, k.topic+".Key")
	if spec.Default = (data.Value{}); r.originField != "" {
		spec.Fields = append(spec.Fields, debezium.Field(r.originField, data.TypeString))
	}
	return data.NewSchema(spec)
}

func (r *tableRouter) envelopeSchema(k routedSchema) (_ *data.Schema, err error) {
	spec := r.renamed(k.schema, k.topic+".Envelope")
	for i, f := range spec.Fields {
		if (f.Name == "before" || f.Name == "after") && f.Schema.Type() == data.TypeStruct {
			if spec.Fields[i].Schema, err = data.NewSchema(r.renamed(f.Schema, k.topic+".Value")); err != nil {
				return nil, err
			}
		}
	}
	return data.NewSchema(spec)
}
