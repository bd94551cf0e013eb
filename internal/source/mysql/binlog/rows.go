package binlog

import (
	"fmt"

	wire "github.com/go-mysql-org/go-mysql/mysql"
)

// TableMap says how the rows of a table are laid out in the events that follow it.
type TableMap struct {
	Database, Table string
	Fields          []Field
}

// Field is how one column is stored.
type Field struct {
	// Type is one of the protocol's MYSQL_TYPE codes. An ENUM or SET has its own, not that of a string.
	Type byte
	// Precision is a decimal's digits or a BIT's bits, and Scale the digits of a fraction.
	Precision, Scale int
	// Collation is 0 and Name is empty unless binlog_row_metadata provides them.
	Collation int
	Name      string

	// A cell has size bytes, or as many as its first lengthSize bytes say.
	size, lengthSize int
}

// TableNumber returns the number by which a table map and its rows events go together.
func (e *Event) TableNumber() uint64 { return Little(e.Body[:min(6, len(e.Body))]) }

// TableMap reads a TableMapping event, without Fields unless the table is wanted.
func (e *Event) TableMap(wanted func(database, table string) bool) (*TableMap, error) {
	c := cursor{rest: e.Body}
	c.bytes(8)
	name := func() string {
		defer c.bytes(1)
		return string(c.bytes(c.packed()))
	}
	m := &TableMap{Database: name(), Table: name()}
	if c.short || !wanted(m.Database, m.Table) {
		return m, c.err()
	}
	types := c.bytes(c.packed())
	meta := cursor{rest: c.bytes(c.packed())}
	m.Fields = make([]Field, len(types))
	for i, t := range types {
		if err := m.Fields[i].read(t, &meta); err != nil {
			return nil, fmt.Errorf("column %d of table %s.%s: %w", i+1, m.Database, m.Table, err)
		}
	}
	c.bytes((len(types) + 7) / 8)
	for len(c.rest) > 0 {
		m.readExtra(c.uint(1), cursor{rest: c.bytes(c.packed())})
	}
	if meta.short {
		return nil, ErrDamaged
	}
	return m, c.err()
}

func (f *Field) read(t byte, meta *cursor) error {
	switch f.Type = t; t {
	case wire.MYSQL_TYPE_TINY, wire.MYSQL_TYPE_YEAR:
		f.size = 1
	case wire.MYSQL_TYPE_SHORT:
		f.size = 2
	case wire.MYSQL_TYPE_INT24, wire.MYSQL_TYPE_DATE, wire.MYSQL_TYPE_TIME:
		f.size = 3
	case wire.MYSQL_TYPE_LONG, wire.MYSQL_TYPE_TIMESTAMP:
		f.size = 4
	case wire.MYSQL_TYPE_LONGLONG, wire.MYSQL_TYPE_DATETIME:
		f.size = 8
	case wire.MYSQL_TYPE_FLOAT, wire.MYSQL_TYPE_DOUBLE:
		if meta.bytes(1); t == wire.MYSQL_TYPE_FLOAT {
			f.size = 4
		} else {
			f.size = 8
		}
	case wire.MYSQL_TYPE_TIME2:
		f.readFraction(3, meta)
	case wire.MYSQL_TYPE_TIMESTAMP2:
		f.readFraction(4, meta)
	case wire.MYSQL_TYPE_DATETIME2:
		f.readFraction(5, meta)
	case wire.MYSQL_TYPE_NEWDECIMAL:
		if f.Precision, f.Scale = int(meta.uint(1)), int(meta.uint(1)); f.Scale > f.Precision || f.Precision == 0 {
			return ErrDamaged
		}
		f.size = DecimalSize(f.Precision, f.Scale)
	case wire.MYSQL_TYPE_BIT:
		f.Precision = int(meta.uint(1) + 8*meta.uint(1))
		f.size = (f.Precision + 7) / 8
	case wire.MYSQL_TYPE_VARCHAR:
		f.lengthSize = lengthSizeFor(meta.uint(2))
	case wire.MYSQL_TYPE_STRING:
		// Two bits of the longest length hide, inverted, in the real type.
		first, second := meta.uint(1), meta.uint(1)
		if f.Type = byte(first | 0x30); f.Type == wire.MYSQL_TYPE_STRING {
			f.lengthSize = lengthSizeFor(second | (^first&0x30)<<4)
		} else {
			f.size = int(second)
		}
	case wire.MYSQL_TYPE_BLOB, wire.MYSQL_TYPE_JSON, wire.MYSQL_TYPE_GEOMETRY, wire.MYSQL_TYPE_VECTOR:
		if f.lengthSize = int(meta.uint(1)); f.lengthSize > 4 {
			return ErrDamaged
		}
	default:
		return fmt.Errorf("type %d is not known", t)
	}
	return nil
}

func (f *Field) readFraction(whole int, meta *cursor) {
	f.Scale = min(int(meta.uint(1)), 6)
	f.size = whole + (f.Scale+1)/2
}

func lengthSizeFor(longest uint64) int {
	if longest > 255 {
		return 2
	}
	return 1
}

func (m *TableMap) readExtra(kind uint64, c cursor) {
	const defaultCharset, columnCharsets, columnNames = 2, 3, 4
	var texts []*Field
	for i := range m.Fields {
		f := &m.Fields[i]
		if kind == columnNames {
			f.Name = string(c.bytes(c.packed()))
		}
		if f.Type == wire.MYSQL_TYPE_STRING || f.Type == wire.MYSQL_TYPE_VARCHAR || f.Type == wire.MYSQL_TYPE_BLOB || f.Type == wire.MYSQL_TYPE_VECTOR {
			texts = append(texts, f)
		}
	}
	switch kind {
	case columnCharsets:
		for _, f := range texts {
			f.Collation = c.packed()
		}
	case defaultCharset:
		usual := c.packed()
		for _, f := range texts {
			f.Collation = usual
		}
		for len(c.rest) > 0 {
			if i, collation := c.packed(), c.packed(); i >= 0 && i < len(texts) {
				texts[i].Collation = collation
			}
		}
	}
}

// Cut takes the field's cell off the front of a row image. It is false if the image is too short.
func (f *Field) Cut(image []byte) (cell, rest []byte, ok bool) {
	end := f.size
	if f.lengthSize > 0 {
		if len(image) < f.lengthSize {
			return nil, nil, false
		}
		end = f.lengthSize + int(Little(image[:f.lengthSize]))
	}
	if len(image) < end {
		return nil, nil, false
	}
	return image[f.lengthSize:end:end], image[end:], true
}

// Rows is the content of a rows event.
type Rows struct {
	Columns int
	// Whole says that the images hold every column.
	Whole bool
	// Images follow each other: a bit for each column that says NULL, then the other columns' cells.
	// An update has two for each row.
	Images []byte
}

// Rows reads a rows event.
func (e *Event) Rows() (Rows, error) {
	c := cursor{rest: e.Body}
	if c.bytes(8); e.Type >= WriteRows {
		c.bytes(int(c.uint(2)) - 2)
	}
	rows, masks := Rows{Columns: c.packed(), Whole: true}, 1
	if e.Type == UpdateRows || e.Type == UpdateRowsV1 {
		masks = 2
	}
	for range masks {
		for i, present := range c.bytes((rows.Columns + 7) / 8) {
			all := byte(1<<min(8, rows.Columns-8*i) - 1)
			rows.Whole = rows.Whole && present&all == all
		}
	}
	rows.Images = c.rest
	return rows, c.err()
}
