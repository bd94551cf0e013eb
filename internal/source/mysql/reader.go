package mysql

import (
	"context"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/column"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
	client "github.com/millrace-cdc/millrace/internal/sqldb/mysql"
	"github.com/millrace-cdc/millrace/plugin"
)

// reader is a relational.Reader, and for the stream a relational.Live.
type reader struct {
	task     *task
	plans    *planCache
	lifetime context.Context
	// pool is set if the reader has one view of the tables, which a new connection would lose.
	pool *readerPool
	// streamed is how far the stream has come.
	streamed *place

	conn    *conn
	querier *binlog.Querier
}

// planCache has the plan of the table that readers are at. Describe sets it while none of them scans.
type planCache struct {
	sync.Mutex
	*plan
	// statement is the live definition, and known the stream's, that the plan was made of.
	statement string
	known     *ddl.Table
}

func (r *reader) connect() (err error) {
	if r.conn == nil {
		if r.conn, err = r.task.connect(r.lifetime, r.task.facts); err == nil {
			r.querier = binlog.NewQuerier(r.conn.Session)
		}
	}
	return err
}

func (r *reader) close() {
	r.conn.close()
	r.conn = nil
}

func (r *reader) Describe(_ context.Context, id relational.TableID) (*relational.Table, error) {
	err := r.connect()
	if err == nil && r.pool != nil {
		err = r.pool.releaseTables()
	}
	if err != nil {
		return nil, err
	}
	// In a transaction, reading the table holds off its redefinition from here on.
	if err := r.conn.exec("SELECT 1 FROM " + ddlID(id).Quoted() + " LIMIT 0"); err != nil && !isMissing(err) && !isDenied(err) {
		return nil, err
	}
	statement, err := r.conn.showCreate(ddlID(id))
	if err != nil || statement == "" {
		return nil, err
	}
	r.plans.Lock()
	defer r.plans.Unlock()
	if r.plans.plan != nil && r.plans.ID == id && r.plans.statement == statement && r.plans.known == r.task.catalog.schema.Table(ddlID(id)) {
		return r.plans.Table, nil
	}
	live, err := parseLive(ddlID(id), statement)
	if live.Table == nil {
		return nil, err // a view
	}
	// The stream's spelling of the same columns wins, since BOOLEAN and TINYINT(1) have different fields.
	def, known := live.Table, r.task.catalog.schema.Table(ddlID(id))
	if known != nil && slices.EqualFunc(known.Columns, def.Columns, func(a, b ddl.Column) bool { return column.Alike(&a, &b) }) {
		def = known
	}
	p, err := r.task.plan(id, def)
	if err != nil {
		return nil, err
	}
	r.plans.plan, r.plans.statement, r.plans.known = p, statement, known
	return p.Table, nil
}

func (r *reader) Estimate(_ context.Context, id relational.TableID) (int64, error) {
	rows, err := r.conn.value(fmt.Sprintf("SELECT table_rows FROM information_schema.tables WHERE table_schema = %s AND table_name = %s", textLiteral(id.Namespace), textLiteral(id.Name)))
	return number(rows), err
}

func textLiteral(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }

func (r *reader) Source(t *relational.Table) []data.Value { return r.task.snapshotSource(ddlID(t.ID)) }

func (r *reader) Settle(ctx context.Context) error {
	if err := r.connect(); err != nil {
		return err
	}
	return r.task.settle(ctx, r.conn)
}

func (r *reader) Mark(context.Context) (passed func() bool, _ error) {
	status, err := r.conn.logStatus()
	return func() bool { return r.streamed.compare(status.place) >= 0 }, err
}

// keyExpression is what a key holds of a column. An ENUM or a SET is ordered by its number.
func keyExpression(c *ddl.Column) string {
	if kind := c.Kind(); kind == ddl.Enum || kind == ddl.Set {
		return ddl.Quote(c.Name) + " + 0"
	}
	return ddl.Quote(c.Name)
}

// isNumeric reports whether a key holds a column as a number. It holds any other in hexadecimal.
func isNumeric(c *ddl.Column) bool {
	return c.Kind() <= ddl.Year || c.Kind() == ddl.Enum || c.Kind() == ddl.Set
}

var numeral = regexp.MustCompile(`^-?\d+(\.\d+)?(e[-+]\d+)?$`)

func keyLiteral(c *ddl.Column, part string) (string, error) {
	raw, err := hex.DecodeString(part)
	switch kind := column.KindOf(c); {
	case isNumeric(c) && numeral.MatchString(part):
		return part, nil
	case isNumeric(c) || err != nil:
		return "", plugin.Fatal(fmt.Errorf("the offset's key for column %s is damaged: %s", c.Name, relational.ResetOffsets))
	case kind >= ddl.Binary && kind <= ddl.Blob:
		return fmt.Sprintf("X'%x'", raw), nil
	default:
		return textLiteral(string(raw)), nil
	}
}

// compareKey spells out a comparison of rows, since MySQL uses no index for (a, b) > (1, 2).
func compareKey(def *ddl.Table, by []int, key relational.Key, inner, last string) (string, error) {
	var terms []string
	equal := ""
	for n, i := range by {
		c, operator := &def.Columns[i], inner
		if n == len(by)-1 {
			operator = last
		}
		literal, err := keyLiteral(c, key[min(n, len(key)-1)])
		if err != nil {
			return "", err
		}
		terms = append(terms, equal+ddl.Quote(c.Name)+operator+literal)
		equal += ddl.Quote(c.Name) + " = " + literal + " AND "
	}
	return "(" + strings.Join(terms, " OR ") + ")", nil
}

// selectRows returns a query's statement. Its last columns are the key's.
func selectRows(def *ddl.Table, q relational.Query, columns []string, order string) (string, error) {
	var conditions, orders []string
	if q.Where != "" {
		conditions = append(conditions, "("+q.Where+"\n)")
	}
	for _, bound := range []struct {
		key         relational.Key
		inner, last string
	}{{q.After, " > ", " > "}, {q.Through, " < ", " <= "}} {
		if len(bound.key) > 0 {
			condition, err := compareKey(def, q.By, bound.key, bound.inner, bound.last)
			if err != nil {
				return "", err
			}
			conditions = append(conditions, condition)
		}
	}
	for _, i := range q.By {
		orders = append(orders, ddl.Quote(def.Columns[i].Name)+order)
		if expression := keyExpression(&def.Columns[i]); !slices.Contains(columns, expression) {
			columns = append(columns, expression)
		}
	}
	if len(columns) == 0 {
		columns = []string{"1"}
	}
	statement := "SELECT " + strings.Join(columns, ", ") + " FROM " + ddlID(q.Table.ID).Quoted()
	if len(conditions) > 0 {
		statement += " WHERE " + strings.Join(conditions, " AND ")
	}
	if len(orders) > 0 {
		statement += " ORDER BY " + strings.Join(orders, ", ")
	}
	return statement, nil
}

func (r *reader) Bound(ctx context.Context, q relational.Query) (key relational.Key, _ error) {
	order, limit := "", fmt.Sprintf(" LIMIT 1 OFFSET %d", q.Limit-1)
	if q.Limit == 0 {
		order, limit = " DESC", " LIMIT 1"
	}
	c, err := r.query(ctx, q, nil, order, limit)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	for {
		if row, err := c.Next(nil); err != nil || row.Values == nil {
			return key, err
		}
		key = c.Key()
	}
}

func (r *reader) Scan(ctx context.Context, q relational.Query) (relational.Cursor, error) {
	limit := ""
	if q.Limit > 0 {
		limit = fmt.Sprintf(" LIMIT %d", q.Limit)
	}
	return r.query(ctx, q, q.Table.Wanted, "", limit)
}

func (r *reader) query(ctx context.Context, q relational.Query, wanted []bool, order, limit string) (*cursor, error) {
	r.plans.Lock()
	p := r.plans.plan
	r.plans.Unlock()
	statement := q.Select
	if statement == "" {
		var columns []string
		for i, want := range wanted {
			if want {
				columns = append(columns, ddl.Quote(p.def.Columns[i].Name))
			}
		}
		var err error
		if statement, err = selectRows(p.def, q, columns, order); err != nil {
			return nil, err
		}
		statement += limit
	}
	if err := r.connect(); err != nil {
		return nil, err
	}
	c := &cursor{reader: r, plan: p, by: q.By, unwatch: r.conn.Watch(ctx)}
	err := r.querier.Query(statement)
	if q.Select == "" && q.Where == "" && (isMissing(err) || client.ErrorCode(err) == wire.ER_BAD_FIELD_ERROR) {
		err = plugin.Outage(fmt.Errorf("table %s was redefined during its copy: %w", p.ID, err))
	}
	if err == nil {
		err = c.bind(wanted)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// cursor is the rows of a query.
type cursor struct {
	reader  *reader
	plan    *plan
	by      []int
	unwatch func() bool
	fields  []resultField
	cells   [][]byte
	ended   bool
}

// resultField says which of the table's columns a cell is.
type resultField struct {
	cell, column int
	read         column.Reader
}

func (c *cursor) bind(wanted []bool) error {
	results := c.reader.querier.Columns
	for i, want := range wanted {
		if !want {
			continue
		}
		name := c.plan.def.Columns[i].Name
		if cell := slices.IndexFunc(results, func(r binlog.ResultColumn) bool { return strings.EqualFold(r.Name, name) }); cell >= 0 {
			c.fields = append(c.fields, resultField{cell, i, c.plan.columns[i].FromResult(&results[cell])})
		} else if !c.plan.def.Columns[i].Optional {
			return plugin.Fatal(fmt.Errorf("the statement for table %s lacks column %s, which is NOT NULL: select it, or add it to column.exclude.list", c.plan.ID, name))
		}
	}
	return nil
}

func (c *cursor) Next(slab *data.Slab) (row relational.Row, err error) {
	if c.cells, row.Bytes, err = c.reader.querier.Next(); c.cells == nil {
		c.ended = err == nil
		return row, err
	}
	row.Values = slab.Values(len(c.plan.columns))
	for _, f := range c.fields {
		if cell := c.cells[f.cell]; cell != nil {
			if row.Values[f.column], err = f.read(cell, slab); err != nil {
				row.Fault = c.plan.blame(f.column, err)
			}
		}
	}
	return row, nil
}

func (p *plan) blame(column int, err error) error {
	return fmt.Errorf("column %s: %w", p.def.Columns[column].Name, err)
}

func (c *cursor) Key() (key relational.Key) {
	results := c.reader.querier.Columns
	for _, i := range c.by {
		def := &c.plan.def.Columns[i]
		cell := slices.IndexFunc(results, func(r binlog.ResultColumn) bool { return r.Name == keyExpression(def) })
		if cell < 0 {
			cell = slices.IndexFunc(results, func(r binlog.ResultColumn) bool { return strings.EqualFold(r.Name, def.Name) })
		}
		part := results[cell].Text(c.cells[cell])
		if !isNumeric(def) {
			part = hex.EncodeToString([]byte(part))
		}
		key = append(key, part)
	}
	return key
}

func (c *cursor) Close() {
	if c.unwatch(); c.ended {
		return
	}
	if c.reader.conn.Cut(); c.reader.pool == nil {
		c.reader.close()
	}
}
