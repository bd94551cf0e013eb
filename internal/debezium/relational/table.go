package relational

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/plugin"
)

// TableID names a table. Its Namespace is a schema or a database.
type TableID struct{ Namespace, Name string }

// String returns the name that filters match.
func (id TableID) String() string { return id.Namespace + "." + id.Name }

// ParseTableID reads namespace.table, where either part may be in double quotes or backticks. It reports whether the text has both.
func ParseTableID(text string) (TableID, bool) {
	var parts [2]strings.Builder
	part, quote, last := 0, rune(0), rune(0)
	for _, c := range text {
		switch {
		case quote == 0 && (c == '"' || c == '`'):
			if quote = c; last == c {
				parts[part].WriteRune(c) // A doubled quote stands for itself.
			}
		case c == quote:
			quote = 0
		case c == '.' && quote == 0 && part == 0:
			part++
		default:
			parts[part].WriteRune(c)
		}
		last = c
	}
	id := TableID{parts[0].String(), parts[1].String()}
	return id, id.Namespace != "" && id.Name != ""
}

// Column describes a column.
type Column struct {
	Name string
	// TypeName, Length and Scale are as Debezium's model has them. They reach a schema through
	// source-type propagation, and Length also cuts a hash and decides whether truncation applies.
	TypeName      string
	Length, Scale data.Optional[int]
	Comment       string
	// Spec describes the field, with Optional and Default. Without a Type the column is left out.
	Spec data.Spec
	// Unavailable is what a row holds where the log lacks the value; null if that never happens.
	Unavailable data.Value
}

// Definition describes a table. A row has one value for each of its Columns.
type Definition struct {
	ID      TableID
	Columns []Column
	// PrimaryKey holds indexes of Columns, in the key's order. A unique index may stand in for it.
	PrimaryKey []int
}

// Table is the plan by which a table's rows become records. It is immutable.
type Table struct {
	Definition
	Topic string
	// KeySchema is nil for a table without a key.
	KeySchema, Envelope *data.Schema
	// Wanted says which values of a row are used. The others may be left null.
	Wanted []bool
	// KeyColumns are the indexes of the columns in a record's key.
	KeyColumns []int

	name    string
	signals bool
	// fields are those of the value.
	fields, keyFields []field
	// whole says that a row is its own value.
	whole bool
}

// field is a member of a record's key or value.
type field struct {
	column int
	// rewrite is nil for a value that stays as it is.
	rewrite rewrite
}

// The places in an envelope.
const (
	atBefore = iota
	atAfter
	atSource
	atTransaction
	atOp
	atMillis
	atMicros
	atNanos
	envelopeFields
)

// Compile applies the options to a captured table. Its errors are fatal.
func (s *Settings) Compile(def Definition) (*Table, error) {
	t := &Table{Definition: def, name: def.ID.String(), Topic: s.Topic(def.ID.Namespace, def.ID.Name), Wanted: make([]bool, len(def.Columns)), signals: s.IsSignalTable(def.ID)}
	err := s.compileKey(t)
	if err == nil {
		err = s.compileValue(t)
	}
	if err != nil {
		return nil, plugin.Fatal(fmt.Errorf("table %s: %w", def.ID, err))
	}
	for _, i := range def.PrimaryKey {
		t.Wanted[i] = true
	}
	return t, nil
}

func (s *Settings) compileKey(t *Table) (err error) {
	if t.KeyColumns, err = s.columns.keyOf(t.Definition); err != nil || len(t.KeyColumns) == 0 {
		return err
	}
	spec := data.Spec{Type: data.TypeStruct, Name: s.SchemaName(t.Topic + ".Key")}
	for _, i := range t.KeyColumns {
		column := t.Columns[i]
		if column.Spec.Type == 0 {
			return fmt.Errorf("column %s is in the key, and its type %s has no form: choose another key with message.key.columns", column.Name, column.TypeName)
		}
		rewrite, err := s.columns.applyToKey(t.name, &column)
		if err != nil {
			return err
		}
		if spec.Fields, err = s.appendField(spec.Fields, column); err != nil {
			return err
		}
		t.Wanted[i], t.keyFields = true, append(t.keyFields, field{i, rewrite})
	}
	t.KeySchema, err = data.NewSchema(spec)
	return err
}

func (s *Settings) compileValue(t *Table) error {
	spec := data.Spec{Type: data.TypeStruct, Optional: true, Name: s.SchemaName(t.Topic + ".Value")}
	t.whole = true
	for i, column := range t.Columns {
		allowed, err := s.columns.filter.Allows(t.name + "." + column.Name)
		if err != nil {
			return err
		}
		if t.Wanted[i] = t.Wanted[i] || t.signals; !allowed || column.Spec.Type == 0 {
			t.whole = false
			continue
		}
		if !s.Comments {
			column.Comment = ""
		}
		rewrite, err := s.columns.apply(t.name, &column)
		if err != nil {
			return err
		}
		if spec.Fields, err = s.appendField(spec.Fields, column); err != nil {
			return err
		}
		t.Wanted[i], t.whole = true, t.whole && rewrite == nil
		t.fields = append(t.fields, field{i, rewrite})
	}
	value, err := data.NewSchema(spec)
	if err != nil {
		return err
	}
	t.Envelope = data.MustSchema(data.Spec{Type: data.TypeStruct, Name: s.SchemaName(t.Topic + ".Envelope"), Version: data.Some[int32](2), Fields: []data.Field{
		{Name: "before", Schema: value}, {Name: "after", Schema: value}, {Name: "source", Schema: s.Source}, debezium.TransactionField(), debezium.Field("op", data.TypeString),
		debezium.OptionalField("ts_ms", data.TypeInt64), debezium.OptionalField("ts_us", data.TypeInt64), debezium.OptionalField("ts_ns", data.TypeInt64),
	}})
	return nil
}

func (s *Settings) appendField(fields []data.Field, column Column) ([]data.Field, error) {
	if s.Comments && column.Comment != "" {
		column.Spec.Doc = column.Comment
	}
	schema, err := data.NewSchema(column.Spec)
	if err != nil {
		return nil, fmt.Errorf("column %s: %w", column.Name, err)
	}
	return append(fields, data.Field{Name: s.fieldNames.FieldName(column.Name), Schema: schema}), nil
}

// ColumnIndex returns the place of a column, or -1.
func (d Definition) ColumnIndex(name string) int {
	return slices.IndexFunc(d.Columns, func(c Column) bool { return c.Name == name })
}

// ordering returns a key, unless it may hold a null, which no range would take in.
func (d Definition) ordering(key []int) []int {
	if slices.ContainsFunc(key, func(i int) bool { return d.Columns[i].Spec.Optional }) {
		return nil
	}
	return key
}

// key returns a row's key, which is null without a row or in a table that has none.
func (t *Table) key(row []data.Value, slab *data.Slab) data.Value {
	switch {
	case row == nil || t.KeySchema == nil:
		return data.Value{}
	case len(t.keyFields) == 1 && t.keyFields[0].rewrite == nil:
		return data.Struct(row[t.KeyColumns[0]:][:1:1])
	}
	return project(t.keyFields, row, slab)
}

// value returns a row as before or after has it.
func (t *Table) value(row []data.Value, slab *data.Slab) data.Value {
	switch {
	case row == nil:
		return data.Value{}
	case t.whole:
		return data.Struct(row)
	}
	return project(t.fields, row, slab)
}

func project(fields []field, row []data.Value, slab *data.Slab) data.Value {
	value := slab.Values(len(fields))
	for i, f := range fields {
		if value[i] = row[f.column]; f.rewrite != nil {
			value[i] = f.rewrite(value[i], slab)
		}
	}
	return data.Struct(value)
}

// lacks reports whether v stands for a value that the log does not hold.
func (c *Column) lacks(v data.Value) bool { return !c.Unavailable.IsNull() && v.Equal(c.Unavailable) }
