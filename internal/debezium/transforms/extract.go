package transforms

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/unwrap"
	"github.com/millrace-cdc/millrace/plugin"
)

type extractor struct {
	unwrap.Settings
	headers      unwrap.HeaderAdder
	routeField   string
	fillDefaults bool
	dropper      dropper
	plans        data.Plans[rowKey, rowPlan]
}

type rowKey struct{ envelope, row *data.Schema }

// rowPlan is a row's new schema, and those of add.fields that the envelope has.
type rowPlan struct {
	schema *data.Schema
	added  []unwrap.Reference
}

func newExtractor(o *plugin.Options) plugin.Transform {
	x := &extractor{Settings: unwrap.Declare(o), dropper: declareDropper(o)}
	x.headers.References = x.Headers
	x.routeField = o.String("route.by.field", "", "A column whose value, unless it is blank, becomes the topic.")
	x.fillDefaults = o.Bool("replace.null.with.default", false, "Whether, where deletes are rewritten, a null gives way to its column's default, as is Java's default.") && x.Rewrite
	return x
}

func (x *extractor) Apply(out []data.Record, rec *data.Record, slab *data.Slab) (_ []data.Record, err error) {
	tombstone := rec.Value.IsNull()
	switch {
	case tombstone && !x.KeepTombstones:
		return out, nil
	case !tombstone && !unwrap.IsEnvelope(rec.ValueSchema):
		return append(out, *rec), nil
	}
	next := *rec
	if next.Headers, err = x.headers.Add(rec); err != nil {
		return out, err
	}
	if tombstone {
		return append(out, next), nil
	}
	next.ValueSchema, next.Value = unwrap.Member(rec.ValueSchema, rec.Value, "after")
	schema, row := next.ValueSchema, next.Value
	deleted := row.IsNull()
	if deleted {
		schema, row = unwrap.Member(rec.ValueSchema, rec.Value, "before")
		if _, op := unwrap.Member(rec.ValueSchema, rec.Value, "op"); x.DropDeletes || row.IsNull() && op.Text() != debezium.OpDelete {
			return out, nil
		}
	}
	if !row.IsNull() && row.Kind() != data.KindStruct {
		return out, fmt.Errorf("the event's row is %s, not a struct: for MongoDB, use ExtractNewDocumentState", row.Kind())
	}
	switch {
	case deleted && x.BareDeletes:
		next.ValueSchema = nil
	case !row.IsNull() && (!deleted || x.Rewrite):
		if next.ValueSchema, next.Value, err = x.flatten(rec, schema, row, deleted, slab); err != nil {
			return out, err
		}
	}
	if !deleted {
		schema, row = next.ValueSchema, next.Value
	}
	if err := x.route(&next, schema, row); err != nil {
		return out, err
	}
	if err := x.dropper.apply(&next, slab); err != nil {
		return out, err
	}
	return append(out, next), nil
}

func (x *extractor) route(rec *data.Record, schema *data.Schema, row data.Value) error {
	if x.routeField == "" {
		return nil
	}
	s, topic := unwrap.Member(schema, row, x.routeField)
	if s == nil || s.Type() != data.TypeString {
		return fmt.Errorf("the row has no text column %q: correct route.by.field", x.routeField)
	}
	if strings.TrimSpace(topic.Text()) != "" {
		rec.Topic = topic.Text()
	}
	return nil
}

func (x *extractor) flatten(event *data.Record, schema *data.Schema, row data.Value, deleted bool, slab *data.Slab) (*data.Schema, data.Value, error) {
	plan, err := x.plans.Get(rowKey{event.ValueSchema, schema}, x.compile)
	if err != nil || len(plan.schema.Fields()) == len(schema.Fields()) {
		return plan.schema, row, err
	}
	fields := slab.Clone(row.Items(), len(plan.schema.Fields())-len(schema.Fields()))
	for i := 0; x.fillDefaults && i < len(fields); i++ {
		if fields[i].IsNull() {
			fields[i] = schema.Item(i).Default()
		}
	}
	if x.Rewrite {
		fields = append(fields, data.String(strconv.FormatBool(deleted)))
	}
	for _, reference := range plan.added {
		_, v := reference.Find(event.ValueSchema, event.Value)
		fields = append(fields, v)
	}
	return plan.schema, data.Struct(fields), nil
}

func (x *extractor) compile(k rowKey) (plan rowPlan, err error) {
	spec := k.row.Spec()
	spec.Optional, spec.Default = false, data.Value{}
	if x.Rewrite {
		spec.Fields = append(spec.Fields, debezium.OptionalField(unwrap.DeletedField, data.TypeString))
	}
	// Debezium passes over a field that this connector's events lack, so one config serves several connectors.
	plan.added = slices.DeleteFunc(slices.Clone(x.Fields), func(r unwrap.Reference) bool {
		s, _ := r.Find(k.envelope, data.Value{})
		return s == nil
	})
	added, err := (&unwrap.Settings{Fields: plan.added}).AddedFields(k.envelope)
	if err != nil {
		return plan, err
	}
	spec.Fields = append(spec.Fields, added...)
	plan.schema, err = data.NewSchema(spec)
	return plan, err
}
