package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/postgres/pgvalue"
)

// attribute is a column, as the catalog or the log describes it.
type attribute struct {
	name     string
	typeOID  uint32
	modifier int32
	// The log has none of these.
	notNull, generated  bool
	expression, comment string
	// keyPlace counts from 1 in the table's key, and is 0 outside it.
	keyPlace int
	// identity says that the log holds the column's old value. The catalog does not set it.
	identity bool
}

// Without a primary key, a unique index gives the key, as in Debezium. A partial one does not, since rows outside it would share keys.
const shapeQuery = `
SELECT a.attname, a.atttypid, a.atttypmod, a.attnotnull OR t.typnotnull, a.attgenerated <> '', COALESCE(pg_get_expr(d.adbin, d.adrelid), ''),
       COALESCE(col_description(a.attrelid, a.attnum), ''), COALESCE(array_position((
         SELECT (i.indkey::int2[])[0:i.indnkeyatts - 1] FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
         WHERE i.indrelid = $1 AND i.indisunique AND i.indisvalid AND i.indexprs IS NULL AND i.indpred IS NULL
         ORDER BY i.indisprimary DESC, i.indisreplident DESC, x.relname LIMIT 1), a.attnum), 0)
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

// shapeOf returns a table's columns, and none if it does not exist.
func (c *session) shapeOf(ctx context.Context, oid uint32) (shape []attribute, _ error) {
	var a attribute
	err := c.each(ctx, shapeQuery, []any{oid}, []any{&a.name, &a.typeOID, &a.modifier, &a.notNull, &a.generated, &a.expression, &a.comment, &a.keyPlace},
		func() { shape = append(shape, a) })
	return shape, err
}

// firstUserOID is above those of all built-in objects.
const firstUserOID = 16384

const typeQuery = `
SELECT typname, t.oid >= 16384 AND typtype <> 'b', typbasetype, typtypmod, CASE WHEN typoutput = 'array_out'::regproc AND typtype = 'b' THEN typelem ELSE 0 END, typdelim::text,
       CASE WHEN typtype = 'e' THEN ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) END
FROM pg_type t WHERE t.oid = $1`

// typeOf looks up users' types each time, since an enum may have gained a label. A type that has been dropped is an unknown one.
func (c *session) typeOf(ctx context.Context, oid uint32) (_ *pgvalue.Type, err error) {
	if t, known := c.builtin[oid]; known || oid == 0 {
		return t, nil
	}
	t := &pgvalue.Type{Name: "unknown"}
	base, elem, delimiter := uint32(0), uint32(0), ","
	if err = c.row(ctx, typeQuery, []any{oid}, &t.Name, &t.Custom, &base, &t.Modifier, &elem, &delimiter, &t.Labels); err != nil {
		return nil, err
	}
	if t.Base, err = c.typeOf(ctx, base); err != nil {
		return nil, err
	}
	if t.Elem, err = c.typeOf(ctx, elem); err != nil {
		return nil, err
	}
	if t.Delimiter = delimiter[0]; oid < firstUserOID {
		c.builtin[oid] = t
	}
	return t, nil
}

// table is a captured table with the decoders of its columns.
type table struct {
	*relational.Table
	shape  []attribute
	codecs []pgvalue.Codec
}

func (c *session) compile(ctx context.Context, id relational.TableID, shape []attribute) (_ *table, err error) {
	t, def, values := &table{shape: shape}, relational.Definition{ID: id}, c.values
	values.MoneyScale = c.moneyScale
	for i, a := range shape {
		typ, err := c.typeOf(ctx, a.typeOID)
		if err != nil {
			return nil, err
		}
		codec := values.Codec(typ, int(a.modifier))
		column := relational.Column{Name: a.name, TypeName: typeName(typ, a), Comment: a.comment, Spec: codec.Spec, Unavailable: codec.Unavailable}
		column.Length, column.Scale = pgvalue.Size(typ, int(a.modifier))
		if codec.Decode != nil {
			column.Spec.Optional = !a.notNull || codec.Spec.Optional && a.keyPlace == 0
			column.Spec.Default = codec.Default(typ, a.expression)
		}
		if t.codecs, def.Columns = append(t.codecs, codec), append(def.Columns, column); a.keyPlace > 0 {
			def.PrimaryKey = append(def.PrimaryKey, i)
		}
	}
	slices.SortFunc(def.PrimaryKey, func(i, j int) int { return shape[i].keyPlace - shape[j].keyPlace })
	if t.Table, err = c.Compile(def); err != nil {
		return nil, err
	}
	return t, nil
}

// typeName is the JDBC driver's.
func typeName(t *pgvalue.Type, a attribute) string {
	if serial, is := map[string]string{"int2": "smallserial", "int4": "serial", "int8": "bigserial"}[t.Name]; is && strings.Contains(a.expression, "nextval(") {
		return serial
	}
	return t.Name
}

// wanted returns the columns to read.
func (t *table) wanted() (columns []int) {
	for i, wanted := range t.Wanted {
		if wanted {
			columns = append(columns, i)
		}
	}
	return columns
}

// decodes reports whether the values of column i are of use.
func (t *table) decodes(i int) bool { return t.Wanted[i] && t.codecs[i].Decode != nil }

// decode reads the text of column i into a row. It returns false for an enum's label that the schema does not list.
func (t *table) decode(row *relational.Row, i int, text []byte, slab *data.Slab) (listed bool) {
	v, err := t.codecs[i].Decode(text, slab)
	row.Values[i], row.Bytes = v, row.Bytes+len(text)
	switch {
	case err == nil:
	case errors.Is(err, pgvalue.ErrNewLabel):
		return false
	default:
		if row.Values[i] = t.filler(i); row.Fault == nil {
			row.Fault = fmt.Errorf("column %s: %w", t.Columns[i].Name, err)
		}
	}
	return true
}

// filler returns what Debezium puts in a field of which there is no value.
func (t *table) filler(i int) data.Value {
	switch spec := &t.Columns[i].Spec; {
	case !t.shape[i].notNull:
		return data.Value{}
	case !spec.Default.IsNull():
		return spec.Default
	default:
		return t.codecs[i].Zero
	}
}
