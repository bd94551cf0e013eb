package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

func (p *Planner) create(ctx context.Context, s *syntax.Create) (*Effect, error) {
	if s.Kind == syntax.Table {
		return nil, unsupported("CREATE TABLE")
	}
	name, old := syntax.Quote(s.Name), p.Catalog.Sources[s.Name]
	switch {
	case s.OrReplace && (s.Source || old != nil && old.ReadOnly):
		return nil, reason.Errorf(reason.ReadOnly, "a SOURCE stream is read-only and cannot be replaced: drop %s and create it again", name)
	case old != nil && s.IfNotExists:
		return p.unchanged("Stream %s already exists.", name), nil
	case old != nil && !s.OrReplace:
		return nil, reason.Errorf(reason.Exists, "the stream %s already exists: use CREATE OR REPLACE, or drop it first", name)
	case old != nil && p.Settings.noReplace:
		return nil, reason.Errorf(reason.Exists, "the stream %s already exists, and ksql.create.or.replace.enabled is false: drop it first", name)
	}
	w, err := readWith(s)
	if err != nil {
		return nil, err
	}
	source := &Source{
		Name: s.Name, Kind: s.Kind, Topic: w.topic.Name, KeyFormat: Format{Spec: w.key}, ValueFormat: Format{Spec: w.value},
		Timestamp: w.timestamp, ReadOnly: s.Source, Derived: s.As != nil, Connector: w.connector, SQL: syntax.Format(s),
	}
	effect := &Effect{Catalog: p.Catalog.withSource(s.Name, source), Source: source, Message: "Stream created"}
	if w.timestamp.Column == "" && w.timestamp.Format != "" {
		source.Timestamp, effect.Warnings = Timestamp{}, []string{"TIMESTAMP_FORMAT has no effect, since TIMESTAMP names no column."}
	}
	if source.Derived {
		err = p.derive(ctx, s, w, effect)
	} else {
		err = p.declare(ctx, s, w, effect)
	}
	if err == nil && old != nil {
		err = p.checkReplacement(old, effect)
	}
	if err == nil {
		err = p.planSchemas(effect)
	}
	if err != nil {
		return nil, err
	}
	return effect, nil
}

// declare completes a stream over a topic.
func (p *Planner) declare(ctx context.Context, s *syntax.Create, w *with, effect *Effect) (err error) {
	source := effect.Source
	if source.Columns, err = p.declaredColumns(s.Columns); err != nil {
		return err
	}
	source.KeyFormat.Name = cmp.Or(w.key.Name, p.Settings.defaultKeyFormat())
	source.ValueFormat.Name = cmp.Or(w.value.Name, p.Settings.valueFormat)
	switch {
	case source.Topic == "":
		return reason.Errorf(reason.MissingProperty, "the stream has no topic: add WITH (KAFKA_TOPIC='...')")
	case source.ValueFormat.Name == "":
		return reason.Errorf(reason.MissingProperty, "the stream has no value format: add VALUE_FORMAT='JSON' or another, or set ksql.persistence.default.format.value")
	}
	if err := p.inferColumns(ctx, source, w); err != nil {
		return err
	}
	if len(source.Columns) == 0 {
		return reason.Errorf(reason.NoColumns, "the stream has no columns, and the format %s has no schema to take them from: list them after its name", source.ValueFormat.Name)
	}
	for _, column := range source.Columns {
		if isReserved(column.Name) {
			return reservedName(column.Name)
		}
	}
	if err := cmp.Or(p.settleFormats(source, w), source.check()); err != nil {
		return err
	}
	return p.planTopic(ctx, w.topic, Topic{}, effect)
}

// half is the key or the value of a source that is being made.
type half struct {
	role   Role
	format *Format
	part   func() format.Part
}

func (s *Source) halves() []half {
	return []half{{Key, &s.KeyFormat, s.KeyPart}, {Value, &s.ValueFormat, s.ValuePart}}
}

// infer asks the registry for the columns of a half.
func (p *Planner) infer(ctx context.Context, h half, unwrapped bool) ([]Column, error) {
	part := h.part()
	if !part.Name.UsesRegistry() {
		return nil, reason.Errorf(reason.SchemaID, "%s_SCHEMA_ID is for the formats AVRO, JSON_SR and PROTOBUF, not %s", strings.ToUpper(string(h.role)), part.Name)
	}
	part.Unwrapped = unwrapped
	found, err := p.Registry.Infer(ctx, part)
	if err != nil {
		return nil, err
	}
	if part.SchemaID == 0 {
		h.format.InferredFrom = found.SchemaID
	} else if part.SchemaName == "" {
		h.format.SchemaName = found.SchemaName
	}
	return each(found.Columns, func(f sqltype.Field) Column { return Column{Name: f.Name, Type: f.Type, Role: h.role} }), nil
}

// inferColumns adds the key or value columns that the statement leaves to the registry.
func (p *Planner) inferColumns(ctx context.Context, source *Source, w *with) error {
	columns := slices.DeleteFunc(slices.Clone(source.Columns), func(c Column) bool { return !c.isHeader() })
	for _, h := range source.halves() {
		own := withRole(source.Columns, h.role)
		if h.format.SchemaID != 0 && len(own) > 0 {
			return reason.Errorf(reason.SchemaID, "%s_SCHEMA_ID gives the %s columns: remove it, or remove them", strings.ToUpper(string(h.role)), h.role)
		}
		if h.format.SchemaID != 0 || len(own) == 0 && h.format.Name.UsesRegistry() {
			var err error
			if own, err = p.infer(ctx, h, h.format.Name.CanUnwrap() && (h.role == Key || w.wrap != nil && !*w.wrap)); err != nil {
				return err
			}
		}
		columns = append(columns, own...)
	}
	if len(columns) > len(source.Columns) {
		source.Columns = columns
	}
	return nil
}

// settleFormats fills in the properties that follow from the columns, and checks that the WITH clause fits them.
func (p *Planner) settleFormats(source *Source, w *with) (err error) {
	key, value := &source.KeyFormat, &source.ValueFormat
	key.Unwrapped = len(withRole(source.Columns, Key)) == 1 && canChooseWrapping(key.Name)
	if key.Name == format.Avro && key.SchemaName == "" && key.SchemaID == 0 {
		key.SchemaName = format.KeySchemaName(source.Name)
	}
	if value.Unwrapped, err = w.wrapping(value.Name, len(withRole(source.Columns, Value)), p.Settings); err != nil {
		return err
	}
	_, _, err = source.Timestamp.compile(source.Columns)
	return err
}

// check says why the formats cannot hold the columns.
func (s *Source) check() error {
	if err := checkColumns(s.Columns); err != nil {
		return err
	}
	for _, key := range withRole(s.Columns, Key) {
		if key.Type.Contains(sqltype.Map) {
			return reason.Errorf(reason.MapKey, "the key column %s holds a map, and equal maps can have different bytes and so different partitions: use a STRUCT or an ARRAY", key)
		}
	}
	for _, h := range s.halves() {
		if err := h.part().Check(); err != nil {
			return fmt.Errorf("%s_FORMAT: %w", strings.ToUpper(string(h.role)), err)
		}
	}
	return nil
}

// planSchemas lists the schemas to register. A stream over a topic leaves alone a subject that its producers have filled.
func (p *Planner) planSchemas(effect *Effect) error {
	for _, h := range effect.Source.halves() {
		if part := h.part(); part.Name.UsesRegistry() && len(part.Columns) > 0 {
			if p.Registry == nil {
				return reason.Errorf(reason.NoSchema, "the format %s needs a Schema Registry: set %s on the server", part.Name, format.RegistryURLKey)
			}
			effect.Schemas = append(effect.Schemas, Schema{part, !effect.Source.Derived && part.SchemaID == 0})
		}
	}
	return nil
}
