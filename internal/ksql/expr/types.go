package expr

import (
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/plugin"
)

// ResolveType returns the type that t names.
func ResolveType(t *syntax.Type, s Scope) (*sqltype.Type, error) {
	switch {
	case t.Elem != nil:
		return resolveCollection(t, s)
	case t.Name == "STRUCT":
		return resolveStruct(t, s)
	case t.Name == "DECIMAL":
		if err := sqltype.CheckDecimal(t.Precision, t.Scale); err != nil {
			return nil, reject(t, reason.InvalidType, "%w", err)
		}
		return sqltype.DecimalOf(t.Precision, t.Scale), nil
	}
	resolved, found := sqltype.Primitive(t.Name)
	if !found && s.Type != nil {
		resolved, found = s.Type(t.Name)
	}
	if !found {
		known := []string{"BOOLEAN", "INT", "INTEGER", "BIGINT", "DOUBLE", "DECIMAL", "STRING", "VARCHAR", "BYTES", "TIME", "DATE", "TIMESTAMP"}
		return nil, reject(t, reason.UnknownType, "there is no type %s%s", t.Name, hint(t.Name, known))
	}
	return resolved, nil
}

func resolveCollection(t *syntax.Type, s Scope) (*sqltype.Type, error) {
	elem, err := ResolveType(t.Elem, s)
	if err != nil {
		return nil, err
	}
	if t.Key == nil {
		return sqltype.ArrayOf(elem), nil
	}
	key, err := ResolveType(t.Key, s)
	if err != nil {
		return nil, err
	}
	return sqltype.MapOf(key, elem), nil
}

func resolveStruct(t *syntax.Type, s Scope) (*sqltype.Type, error) {
	fields := make([]sqltype.Field, len(t.Fields))
	for i, f := range t.Fields {
		resolved, err := ResolveType(f.Type, s)
		if err != nil {
			return nil, err
		}
		fields[i] = sqltype.Field{Name: f.Name, Type: resolved}
	}
	return structOf(t, fields)
}

func structOf(at positioned, fields []sqltype.Field) (*sqltype.Type, error) {
	seen := map[string]bool{}
	for _, f := range fields {
		if seen[f.Name] {
			return nil, reject(at, reason.Duplicate, "the STRUCT has two fields named %s", sqltype.Quote(f.Name))
		}
		seen[f.Name] = true
	}
	return sqltype.StructOf(fields...), nil
}

// hint suggests the known name that is nearest to a wrong one, if any is near.
func hint(name string, known []string) string {
	if nearest := plugin.Nearest(name, known); nearest != "" {
		return ": did you mean " + syntax.Quote(nearest) + "?"
	}
	return ""
}
