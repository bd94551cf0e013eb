package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
)

// The places in a source block.
const (
	atSchema = debezium.SourceFields + iota
	atTable
	atXID
	atLSN
	atXmin
	atOrigin
	atOriginLSN
	sourceFields
)

// described is the table that the readers of a copy are at.
type described struct {
	*table
	// from names it in a query. Tables that inherit from it have their own topics.
	from string
}

// reader is what readers of a snapshot and of current rows have in common.
type reader struct {
	*session
	current *described
}

// located is what the catalog says of a table by its name. The OID is 0 if there is none.
type located struct {
	oid         uint32
	partitioned bool
	rows        int64
}

func (c *session) locate(ctx context.Context, id relational.TableID) (l located, err error) {
	err = c.row(ctx, `SELECT c.oid, c.relkind = 'p', GREATEST(c.reltuples, 0)::int8 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1 AND c.relname = $2 AND c.relkind IN ('r', 'p')`, []any{id.Namespace, id.Name}, &l.oid, &l.partitioned, &l.rows)
	return l, err
}

func (l located) from(id relational.TableID) string {
	if l.partitioned {
		return quoteTable(id)
	}
	return "ONLY " + quoteTable(id)
}

func (r reader) describe(ctx context.Context, id relational.TableID, l located, shape []attribute) (*relational.Table, error) {
	t, err := r.compile(ctx, id, shape)
	if err != nil {
		return nil, err
	}
	*r.current = described{t, l.from(id)}
	return t.Table, nil
}

// Estimate implements relational.Reader.
func (r reader) Estimate(ctx context.Context, id relational.TableID) (int64, error) {
	l, err := r.locate(ctx, id)
	return l.rows, err
}

// sourceOf returns a source block for rows that were read now, with the stream at a position.
func (s *source) sourceOf(t *relational.Table, at position) []data.Value {
	block := make([]data.Value, sourceFields)
	s.FillSource(block, s.database, time.Now().Truncate(time.Microsecond), debezium.SnapshotTrue)
	block[debezium.SourceSequence] = sequence(at.lastCommit, at.safe, nil)
	block[atSchema], block[atTable] = data.String(t.ID.Namespace), data.String(t.ID.Name)
	return block
}

// sequence returns source.sequence: the last commit's LSN and the change's, as a JSON array of strings.
func sequence(lastCommit, at lsn, slab *data.Slab) data.Value {
	var buf [48]byte
	text := append(buf[:0], `[null,"`...)
	if lastCommit != 0 {
		text = append(strconv.AppendInt(append(buf[:0], `["`...), int64(lastCommit), 10), `","`...)
	}
	return data.StringOf(slab.Copy(append(strconv.AppendInt(text, int64(at), 10), `"]`...)))
}

func columnList(t *relational.Table, columns []int, suffix string) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = quoteName(t.Columns[column].Name) + suffix
	}
	return strings.Join(names, ", ")
}

// statement words a query of some columns. Keys are parameters without a type, so they take their columns'.
func (r reader) statement(q relational.Query, columns []int, direction string) (sql string, parameters [][]byte) {
	conditions := []string{"true"}
	for _, bound := range []struct {
		operator string
		key      relational.Key
	}{{">", q.After}, {"<=", q.Through}} {
		var places []string
		for _, value := range bound.key {
			parameters = append(parameters, []byte(value))
			places = append(places, "$"+strconv.Itoa(len(parameters)))
		}
		if bound.key != nil {
			conditions = append(conditions, fmt.Sprintf("(%s) %s (%s)", columnList(q.Table, q.By, ""), bound.operator, strings.Join(places, ", ")))
		}
	}
	if q.Where != "" {
		conditions = append(conditions, "("+q.Where+"\n)")
	}
	sql = fmt.Sprintf("SELECT %s FROM %s WHERE %s", columnList(q.Table, columns, ""), r.current.from, strings.Join(conditions, " AND "))
	if len(q.By) > 0 {
		sql += " ORDER BY " + columnList(q.Table, q.By, direction)
	}
	return sql, parameters
}

// Bound implements relational.Reader.
func (r reader) Bound(ctx context.Context, q relational.Query) (key relational.Key, _ error) {
	direction := ""
	if q.Limit == 0 {
		direction = " DESC"
	}
	sql, parameters := r.statement(q, q.By, direction)
	result := r.pg.PgConn().ExecParams(ctx, fmt.Sprintf("%s OFFSET %d LIMIT 1", sql, max(q.Limit-1, 0)), parameters, nil, nil, nil).Read()
	for _, value := range slices.Concat(result.Rows...) {
		key = append(key, string(value))
	}
	return key, r.failure(q, result.Err)
}

func (r reader) failure(q relational.Query, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading table %s: %w", q.Table.ID, r.classify(err))
}

// Scan implements relational.Reader.
func (r reader) Scan(ctx context.Context, q relational.Query) (relational.Cursor, error) {
	t := r.current.table
	sql, parameters := q.Select, [][]byte(nil)
	if sql == "" {
		if sql, parameters = r.statement(q, t.wanted(), ""); q.Limit > 0 {
			sql += " LIMIT " + strconv.Itoa(q.Limit)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	c := &cursor{reader: r, table: t, query: q, cancel: cancel, result: r.pg.PgConn().ExecParams(ctx, sql, parameters, nil, nil, nil)}
	for _, column := range t.Columns {
		c.places = append(c.places, slices.IndexFunc(c.result.FieldDescriptions(), func(f pgconn.FieldDescription) bool { return f.Name == column.Name }))
	}
	return c, nil
}

type cursor struct {
	reader reader
	table  *table
	query  relational.Query
	result *pgconn.ResultReader
	cancel func()
	// places has each column's in the result, or -1.
	places []int
}

// Next implements relational.Cursor.
func (c *cursor) Next(slab *data.Slab) (row relational.Row, _ error) {
	if !c.result.NextRow() {
		_, err := c.result.Close()
		return row, c.reader.failure(c.query, err)
	}
	texts := c.result.Values()
	row.Values = slab.Values(len(c.places))
	for i, place := range c.places {
		if place < 0 || texts[place] == nil || !c.table.decodes(i) {
			row.Values[i] = c.table.filler(i)
		} else {
			c.table.decode(&row, i, texts[place], slab)
		}
	}
	return row, nil
}

// Key implements relational.Cursor.
func (c *cursor) Key() (key relational.Key) {
	for _, column := range c.query.By {
		key = append(key, string(c.result.Values()[c.places[column]]))
	}
	return key
}

// Close implements relational.Cursor. Rows that are left go with the connection.
func (c *cursor) Close() {
	c.cancel()
	_, _ = c.result.Close() // Next has reported any error that matters.
}
