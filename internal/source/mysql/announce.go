package mysql

import (
	"regexp"
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
)

// announcer makes the records of the schema-change topic.
type announcer struct {
	record   data.Record
	comments bool
}

func (s *source) newAnnouncer() announcer {
	const text, integer, flag = data.TypeString, data.TypeInt32, data.TypeBoolean
	field, optional, texts := debezium.Field, debezium.OptionalField, data.SchemaOf(text)
	named := func(name string, fields ...data.Field) *data.Schema {
		return debezium.Struct(s.SchemaName("io.debezium.connector."+name), fields...)
	}
	list := func(name string, items *data.Schema) data.Field {
		return data.Field{Name: name, Schema: data.MustSchema(data.Spec{Type: data.TypeArray, Elem: items})}
	}
	column := named("schema.Column", field("name", text), field("jdbcType", integer), optional("nativeType", integer), field("typeName", text),
		optional("typeExpression", text), optional("charsetName", text), optional("length", integer), optional("scale", integer), field("position", integer),
		optional("optional", flag), optional("autoIncremented", flag), optional("generated", flag), optional("comment", text),
		optional("defaultValueExpression", text), debezium.ArrayField("enumValues", texts))
	table := named("schema.Table", optional("defaultCharsetName", text), debezium.ArrayField("primaryKeyColumnNames", texts), list("columns", column), optional("comment", text))
	change := named("schema.Change", field("type", text), field("id", text), data.Field{Name: "table", Schema: table.WithOptional(true)})
	return announcer{comments: s.Comments, record: data.Record{
		Topic: s.Prefix, Partition: data.Some[int32](0), KeySchema: named("mysql.SchemaChangeKey", field("databaseName", text)),
		ValueSchema: named("mysql.SchemaChangeValue", data.Field{Name: "source", Schema: s.Source}, field("ts_ms", data.TypeInt64),
			optional("databaseName", text), optional("schemaName", text), optional("ddl", text), list("tableChanges", change)),
	}}
}

func optionalText(s *string) data.Value {
	if s == nil {
		return data.Value{}
	}
	return data.String(*s)
}

func optionalInt(n *int) data.Value {
	if n == nil {
		return data.Value{}
	}
	return data.Int32(int32(*n))
}

func textArray(texts []string) data.Value {
	items := make([]data.Value, len(texts))
	for i, text := range texts {
		items[i] = data.String(text)
	}
	return data.Array(items)
}

func structOf(fields ...data.Value) data.Value { return data.Struct(fields) }

// announce returns the record of a change, and its rough size.
func (a announcer) announce(c ddl.Change, source []data.Value) (r data.Record, bytes int) {
	const columnBytes = 256
	var changes []data.Value
	for _, change := range tableChanges(c, a.comments) {
		var table data.Value
		if t := change.Table; t != nil {
			columns := make([]data.Value, len(t.Columns))
			for i, c := range t.Columns {
				var labels data.Value
				if len(c.Labels) > 0 {
					labels = textArray(c.Labels)
				}
				columns[i] = structOf(data.String(c.Name), optionalInt(&c.JDBCType), data.Value{}, data.String(c.Type), data.String(c.Type), optionalText(c.Charset),
					optionalInt(c.Length), optionalInt(c.Scale), optionalInt(&c.Position), data.Bool(c.Optional), data.Bool(c.AutoIncremented), data.Bool(c.Generated),
					optionalText(c.Comment), optionalText(c.Default), labels)
			}
			table, bytes = structOf(optionalText(t.Charset), textArray(t.Key), data.Array(columns), optionalText(t.Comment)), columnBytes*len(columns)
		}
		changes = append(changes, structOf(data.String(string(change.Type)), data.String(change.ID), table))
	}
	r, database := a.record, data.String(c.ID.Database)
	r.Key, r.Value = structOf(database), structOf(data.Struct(source), data.Int64(time.Now().UnixMilli()), database, data.Value{}, data.String(shown(c.Text)), data.Array(changes))
	return r, bytes + len(c.Text)
}

// connectionPassword finds the one with which a FEDERATED table logs in elsewhere.
var connectionPassword = regexp.MustCompile(`(?i)(\bCONNECTION\s*=?\s*['"]\w+://[^:@'"]*:)(?:[^'\\]|\\.|'')*@`)

// shown returns a statement as topics may have it.
func shown(statement string) string {
	return connectionPassword.ReplaceAllString(statement, "${1}***@")
}

// isPrivate reports whether a statement is about accounts, stored programs or upkeep, which no topic shows.
func isPrivate(statement ddl.Statement) bool {
	const longestHead = 20 // CREATE OR REPLACE ALGORITHM = MERGE DEFINER = a@b SQL SECURITY INVOKER VIEW
	words := ddl.Words(statement, longestHead)
	switch words[0] {
	case "GRANT", "REVOKE", "SET", "ANALYZE", "OPTIMIZE", "REPAIR":
		return true
	case "FLUSH":
		return words[1] == "PRIVILEGES" || words[1] == "RELAY"
	case "CREATE", "ALTER", "DROP":
		for _, word := range words {
			if slices.Contains([]string{"USER", "ROLE", "SERVER", "VIEW", "FUNCTION", "PROCEDURE", "TRIGGER", "TEMPORARY"}, word) {
				return true
			}
			if slices.Contains([]string{"TABLE", "TABLES", "DATABASE", "SCHEMA", "INDEX", "EVENT", "TABLESPACE"}, word) {
				break
			}
		}
	}
	return false
}
