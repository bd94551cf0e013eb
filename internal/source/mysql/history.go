package mysql

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
)

// historyRecord is a record of the schema history topic, as Debezium reads and writes it.
type historyRecord struct {
	Source struct {
		Server string `json:"server"`
	} `json:"source"`
	Position json.RawMessage `json:"position"`
	Millis   int64           `json:"ts_ms"`
	Database string          `json:"databaseName"`
	DDL      string          `json:"ddl"`
	Changes  []tableChange   `json:"tableChanges"`
}

type tableChange struct {
	Type     ddl.Action    `json:"type"`
	ID       string        `json:"id"`
	Previous string        `json:"previousId,omitempty"`
	Table    *historyTable `json:"table,omitempty"`
}

type historyTable struct {
	Charset    *string         `json:"defaultCharsetName"`
	Comment    *string         `json:"comment"`
	Key        []string        `json:"primaryKeyColumnNames"`
	Columns    []historyColumn `json:"columns"`
	Attributes []struct{}      `json:"attributes"`
	KeyIndex   string          `json:"millraceKeyIndex,omitempty"`
}

type historyColumn struct {
	Name            string   `json:"name"`
	JDBCType        int      `json:"jdbcType"`
	Type            string   `json:"typeName"`
	TypeExpression  string   `json:"typeExpression"`
	Charset         *string  `json:"charsetName"`
	Length          *int     `json:"length,omitempty"`
	Scale           *int     `json:"scale,omitempty"`
	Position        int      `json:"position"`
	Optional        bool     `json:"optional"`
	AutoIncremented bool     `json:"autoIncremented"`
	Generated       bool     `json:"generated"`
	Comment         *string  `json:"comment"`
	HasDefault      bool     `json:"hasDefaultValue"`
	Default         *string  `json:"defaultValueExpression,omitempty"`
	Labels          []string `json:"enumValues"`
}

// unless returns nil for the value that stands for none.
func unless[T comparable](v, none T) *T {
	if v == none {
		return nil
	}
	return &v
}

func orElse[T any](v *T, none T) T {
	if v == nil {
		return none
	}
	return *v
}

func doubleQuoted(id ddl.TableID) string {
	return `"` + strings.ReplaceAll(id.Database, `"`, `""`) + `"."` + strings.ReplaceAll(id.Name, `"`, `""`) + `"`
}

// tableChanges describes a change as both the history and the schema-change topic do.
func tableChanges(c ddl.Change, comments bool) []tableChange {
	if c.Table == nil && c.Action != ddl.Drop {
		return []tableChange{}
	}
	change := tableChange{Type: c.Action, ID: doubleQuoted(c.ID)}
	if c.Previous != nil {
		change.Previous = doubleQuoted(*c.Previous)
	}
	if c.Table == nil {
		return []tableChange{change}
	}
	comment := func(text *string) *string {
		if !comments {
			return nil
		}
		return text
	}
	t := c.Table
	change.Table = &historyTable{Charset: unless(t.Charset, ""), Comment: comment(t.Comment), Key: append([]string{}, t.Key...), Attributes: []struct{}{}, KeyIndex: t.KeyIndex}
	for i, c := range t.Columns {
		change.Table.Columns = append(change.Table.Columns, historyColumn{
			Name: c.Name, JDBCType: c.JDBCType(), Type: c.Type, TypeExpression: c.Type, Charset: unless(c.Charset, ""),
			Length: unless(c.Length, ddl.Unset), Scale: unless(c.Scale, ddl.Unset), Position: i + 1, Optional: c.Optional,
			AutoIncremented: c.Automatic, Generated: c.Automatic, Comment: comment(c.Comment), HasDefault: c.HasDefault, Default: c.Default, Labels: append([]string{}, c.Labels...),
		})
	}
	return []tableChange{change}
}

func parseID(text string) ddl.TableID {
	id, _ := relational.ParseTableID(text)
	return ddlID(id)
}

func (h tableChange) change() ddl.Change {
	c := ddl.Change{Action: h.Type, ID: parseID(h.ID)}
	if h.Previous != "" {
		c.Previous = new(parseID(h.Previous))
	}
	if h.Table == nil || h.Type == ddl.Drop {
		return c
	}
	c.Table = &ddl.Table{ID: c.ID, Charset: orElse(h.Table.Charset, ""), Comment: h.Table.Comment, KeyIndex: h.Table.KeyIndex}
	for _, col := range h.Table.Columns {
		c.Table.Columns = append(c.Table.Columns, ddl.Column{
			Name: col.Name, Type: strings.ToUpper(col.Type), Charset: strings.ToLower(orElse(col.Charset, "")), Length: orElse(col.Length, ddl.Unset), Scale: orElse(col.Scale, ddl.Unset),
			Labels: col.Labels, Optional: col.Optional, Automatic: col.AutoIncremented, HasDefault: col.HasDefault, Default: col.Default, Comment: col.Comment,
		})
	}
	c.Table.Key = slices.DeleteFunc(h.Table.Key, func(name string) bool { return c.Table.Column(name) < 0 })
	return c
}

// encodeHistory returns the record of a change that is in effect from a position on.
func (s *source) encodeHistory(c ddl.Change, at offset, snapshot bool) []byte {
	at.prepared, at.inXA = nil, false
	position := map[string]any{}
	for member := range slices.Chunk(at.members(), 2) {
		if position[member[0].Text()] = member[1].Text(); member[1].Kind().IsInt() {
			position[member[0].Text()] = member[1].Int()
		}
	}
	if snapshot {
		position["snapshot"] = "INITIAL"
	}
	r := historyRecord{Millis: time.Now().UnixMilli(), Database: c.ID.Database, DDL: shown(c.Text), Changes: tableChanges(c, s.Comments)}
	r.Source.Server = s.Prefix
	r.Position, _ = json.Marshal(position) // both hold only strings and numbers
	encoded, _ := json.Marshal(r)
	return encoded
}

func (r *historyRecord) offset() (offset, error) {
	members, err := data.ParseJSON(r.Position)
	if err != nil {
		return offset{}, fmt.Errorf("its position: %w", err)
	}
	return readOffset(members)
}

// inEffectAt reports whether the history's record at r belongs to the definitions at the start of o's transaction.
func (r *offset) inEffectAt(o *offset, gtids gtidOptions) bool {
	// Java gives a statement the GTIDs before it, and so do both for one inside a transaction.
	before := r.Event > 0 || r.Server == "" && !r.unfinished
	switch {
	case len(r.GTIDs) > 0 && len(o.GTIDs) > 0:
		recorded, reached := r.GTIDs.From(gtids.wanted), o.GTIDs.From(gtids.wanted)
		return recorded.Within(reached) && (!before || !reached.Within(recorded))
	case len(o.GTIDs) > 0: // the record is from before the server had any
		return true
	case r.Server != "" && o.Server != "" && r.Server != o.Server:
		return r.Seconds <= o.Seconds
	default:
		order := r.compare(o.place)
		return order < 0 || order == 0 && r.Event == 0
	}
}

// follow puts a record of the history into effect.
func (r *historyRecord) follow(schema *ddl.Schema) {
	statement := ddl.Statement{SQL: r.DDL, Database: r.Database}
	if len(r.Changes) == 0 {
		_, _ = schema.Apply(statement) // it forgets the table that it cannot follow, as it did when the statement was new
		return
	}
	if r.Changes[0].Type == ddl.Alter && r.Changes[0].Previous == "" {
		// Java does not note the old name of ALTER TABLE ... RENAME.
		for _, c := range changesOf(statement) {
			if c.Previous != nil {
				schema.Remove(*c.Previous)
			}
		}
	}
	for _, c := range r.Changes {
		schema.Follow(c.change())
	}
}

// changesOf names the tables that a statement defines, redefines or drops.
func changesOf(statement ddl.Statement) []ddl.Change {
	changes, err := ddl.NewSchema("", false).Apply(statement)
	if failed, ok := errors.AsType[*ddl.Error](err); ok {
		return []ddl.Change{{Action: ddl.Alter, ID: failed.Table}}
	}
	return slices.DeleteFunc(changes, func(c ddl.Change) bool { return c.Action == ddl.OnDatabase || c.Action == ddl.Truncate })
}
