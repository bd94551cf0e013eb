package sqldb

import "strings"

// QuoteEach quotes names.
func QuoteEach(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Quote(name)
	}
	return quoted
}

// QuoteList quotes names and joins them with commas.
func QuoteList(names []string) string { return strings.Join(QuoteEach(names), ", ") }

// ColumnNames returns the name of each field's column.
func (s Shape) ColumnNames(t *Table) []string {
	names := make([]string, len(s.Columns))
	for i, column := range s.Columns {
		names[i] = t.Columns[column].Name
	}
	return names
}

// OnConflict returns the clause that makes an INSERT an upsert of just the columns that it names.
func OnConflict(names []string, keys int) string {
	clause := " ON CONFLICT (" + QuoteList(names[:keys]) + ") DO "
	if keys == len(names) {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET " + Equations(names, keys, len(names), "", ", ", func(i int) string { return "excluded." + Quote(names[i]) })
}

// Equations joins `qualifier"name" = value` for names[from:to].
func Equations(names []string, from, to int, qualifier, separator string, value func(i int) string) string {
	var terms []string
	for i := from; i < to; i++ {
		terms = append(terms, qualifier+Quote(names[i])+" = "+value(i))
	}
	return strings.Join(terms, separator)
}

// ColumnType is a dialect's choice of column for a field: its type, and the literal of its default or "".
type ColumnType func(f Input) (typeName, byDefault string, err error)

func (columnType ColumnType) define(f Input, required bool) (string, error) {
	typeName, byDefault, err := columnType(f)
	definition := Quote(f.Name) + " " + typeName
	if required {
		definition += " NOT NULL"
	}
	if byDefault != "" {
		definition += " DEFAULT " + byDefault
	}
	return definition, err
}

// CreateTable returns the statement that makes a table.
func (columnType ColumnType) CreateTable(id TableID, fields []Input, key []string) (string, error) {
	inKey := map[string]bool{}
	for _, name := range key {
		inKey[name] = true
	}
	var parts []string
	for _, f := range fields {
		definition, err := columnType.define(f, inKey[f.Name] || !f.Schema.Optional() && f.Schema.Default().IsNull())
		if err != nil {
			return "", err
		}
		parts = append(parts, definition)
	}
	if len(key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+QuoteList(key)+")")
	}
	return "CREATE TABLE " + id.Quoted() + " (" + strings.Join(parts, ", ") + ")", nil
}

// AddColumn returns the statement that adds a column. It allows NULL, since the table's rows have no value for it.
func (columnType ColumnType) AddColumn(id TableID, f Input) (string, error) {
	definition, err := columnType.define(f, false)
	return "ALTER TABLE " + id.Quoted() + " ADD COLUMN " + definition, err
}

// MoveStatements returns the two statements to run in turn for each row of an [OpMove].
// The first deletes the old row if another has the new key, as when records are delivered again.
// Names are the quoted columns of the key. Given returns the parameter for one of the
// row's values in statement 0 or 1, and is called in the order of the text.
func MoveStatements(table string, names []string, given func(statement, field int) string) [2]string {
	terms := func(statement, first int, separator string) string {
		terms := make([]string, len(names))
		for i, name := range names {
			terms[i] = name + " = " + given(statement, first+i)
		}
		return strings.Join(terms, separator)
	}
	const and = " AND "
	from, to := 0, len(names)
	return [2]string{
		// A collation may make both keys one row's. MySQL reads the table that it deletes from only through a derived table.
		"DELETE FROM " + table + " WHERE " + terms(0, from, and) + " AND NOT (" + terms(0, to, and) + ")" +
			" AND (SELECT n FROM (SELECT count(*) n FROM " + table + " WHERE " + terms(0, to, and) + ") taken) > 0",
		"UPDATE " + table + " SET " + terms(1, to, ", ") + " WHERE " + terms(1, from, and),
	}
}
