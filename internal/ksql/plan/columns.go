package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// Limits on a stream or a query. Named types can make a short statement stand for a huge type, so they count expanded.
const (
	// MaxColumns is the most columns.
	MaxColumns = 4096
	// MaxTypeParts is the most columns, fields and elements, at all depths together.
	MaxTypeParts = 50_000
)

func tooManyColumns() error {
	return reason.Errorf(reason.TooLarge, "there are more columns than the limit of %d", MaxColumns)
}

func checkTypeSize(t *sqltype.Type) error {
	parts := 0
	var over func(t *sqltype.Type, depth int) bool
	over = func(t *sqltype.Type, depth int) bool {
		if t == nil {
			return false
		}
		parts++
		return parts > MaxTypeParts || depth > syntax.MaxDepth || over(t.Key, depth+1) || over(t.Elem, depth+1) ||
			slices.ContainsFunc(t.Fields, func(f sqltype.Field) bool { return over(f.Type, depth+1) })
	}
	if over(t, 0) {
		return reason.Errorf(reason.TooLarge, "the types are over the limit of %d parts or %d levels", MaxTypeParts, syntax.MaxDepth)
	}
	return nil
}

func checkColumns(columns []Column) error {
	if len(columns) > MaxColumns {
		return tooManyColumns()
	}
	seen := map[string]bool{}
	for _, c := range columns {
		if seen[c.Name] {
			return reason.Errorf(reason.Duplicate, "two columns are named %s: give one of them another name", syntax.Quote(c.Name))
		}
		seen[c.Name] = true
	}
	return checkTypeSize(sqltype.StructOf(each(columns, Column.field)...))
}

func (p *Planner) declaredColumns(defs []syntax.ColumnDef) ([]Column, error) {
	if len(defs) > MaxColumns {
		return nil, tooManyColumns()
	}
	var columns []Column
	for _, def := range defs {
		t, err := p.resolveType(def.Type)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", syntax.Quote(def.Name), err)
		}
		column := Column{Name: def.Name, Type: t, Role: Value, HeaderKey: strings.TrimSpace(def.HeaderKey)}
		switch def.Constraint {
		case syntax.PrimaryKey:
			return nil, reason.Errorf(reason.PrimaryKey, "only a table has a PRIMARY KEY: write %s %s KEY", syntax.Quote(def.Name), def.Type)
		case syntax.Key:
			column.Role = Key
		case syntax.Headers:
			column.Role = Headers
		case syntax.Header:
			column.Role = Header
		}
		columns = append(columns, column)
	}
	if err := checkColumns(columns); err != nil {
		return nil, err
	}
	return columns, checkHeaders(columns)
}

func headersType() *sqltype.Type {
	return sqltype.ArrayOf(sqltype.StructOf(sqltype.Field{Name: "KEY", Type: sqltype.StringType}, sqltype.Field{Name: "VALUE", Type: sqltype.BytesType}))
}

func checkHeaders(columns []Column) error {
	seen, all := map[string]bool{}, false
	for _, c := range columns {
		if !c.isHeader() {
			continue
		}
		want := sqltype.BytesType
		if c.Role == Headers {
			want, all = headersType(), true
		}
		switch {
		case !c.Type.Equal(want):
			return reason.Errorf(reason.HeaderColumn, "the column %s must be of type %s", c, want)
		case c.Role == Header && c.HeaderKey == "":
			return reason.Errorf(reason.HeaderColumn, "the column %s names no header", c)
		case seen[c.HeaderKey], all && len(seen) > 0:
			return reason.Errorf(reason.HeaderColumn, "the column %s reads a header that another column has: declare one HEADERS column, or one HEADER column for each name", c)
		}
		seen[c.HeaderKey] = true
	}
	return nil
}
