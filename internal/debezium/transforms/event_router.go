package transforms

import (
	"fmt"
	"log/slog"
	"sync"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/outbox"
	"github.com/millrace-cdc/millrace/plugin"
)

type eventRouter struct {
	*outbox.Router
	expands bool
	payload payloadRules
	events  data.Plans[expandedEvent, *data.Schema]
	warn    sync.Once
}

type expandedEvent struct{ event, payload *data.Schema }

func newEventRouter(o *plugin.Options) plugin.Transform {
	return &eventRouter{
		Router:  outbox.Declare(o, "table", "id"),
		expands: o.Bool("table.expand.json.payload", false, "Whether a payload of JSON text becomes a struct. One that cannot stays text."),
		payload: payloadRules{
			keepNulls: o.Choice("table.json.payload.null.behavior", "ignore", []string{"ignore", "optional_bytes"},
				"Whether an expanded payload leaves out a null member, or has it as optional bytes.") != "ignore",
			keepEmptyArrays: o.Choice("table.json.payload.empty.array.behavior", "ignore", []string{"ignore", "optional_string"},
				"Whether an expanded payload leaves out an empty array, or has it as one of strings.") != "ignore",
			adjust: debezium.DeclareAdjustment(o, "field").FieldName,
		},
	}
}

func (r *eventRouter) Apply(out []data.Record, rec *data.Record, slab *data.Slab) ([]data.Record, error) {
	return r.Router.Apply(out, rec, slab, r.expand)
}

func (r *eventRouter) expand(schema *data.Schema, row data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	if row.Kind() != data.KindStruct {
		return nil, row, fmt.Errorf("the event's row is %s, not a struct: for MongoDB, use MongoEventRouter", row.Kind())
	}
	at := schema.FieldIndex(r.PayloadField)
	if !r.expands || at < 0 || row.Items()[at].Kind() != data.KindString {
		return schema, row, nil
	}
	payloadSchema, payload, err := r.payload.expand(r.PayloadField, row.Items()[at].Bytes(), slab)
	if err != nil {
		r.warn.Do(func() {
			slog.Warn("A payload of the outbox cannot be expanded; such payloads are published as text", "reason", err)
		})
		return schema, row, nil
	}
	fields := slab.Clone(row.Items(), 0)
	fields[at] = payload
	schema, err = r.events.Get(expandedEvent{schema, payloadSchema}, func(k expandedEvent) (*data.Schema, error) {
		spec := k.event.Spec()
		spec.Fields[at].Schema, spec.Default, spec.Basis = k.payload, data.Value{}, data.Inferred
		return data.NewSchema(spec)
	})
	return schema, data.Struct(fields), err
}
