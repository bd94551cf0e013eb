package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// The ways in which a cursor ends well. A broken connection wraps io.EOF, so that cannot be one.
var (
	ErrComplete     = errors.New("the query is complete")
	ErrLimitReached = errors.New("the limit is reached")
)

// discoverEvery is how often a push query looks for new partitions.
const discoverEvery = 20 * time.Second

// CursorKind is what a cursor reads.
type CursorKind uint8

// The kinds of cursor.
const (
	// Push gives rows as records arrive.
	Push CursorKind = iota
	// Pull gives the rows of the records that exist when it starts.
	Pull
	// Print gives lines of text.
	Print
)

// Cursor is an open SELECT or PRINT, for one goroutine. It reads only as fast as its rows are taken.
type Cursor struct {
	ID      string
	Kind    CursorKind
	Columns []plan.Column

	text    string
	plan    *plan.Plan // nil for PRINT
	ctx     context.Context
	stop    context.CancelCauseFunc
	request *request
	reader  *reader
	rows    func([]data.Origin) ([][]byte, error)
	// remaining is what is left of the LIMIT, or negative without one.
	remaining int

	partitions int
	discovered time.Time
}

// Open starts a query, which may follow statements that change only the session. Where it starts is fixed when Open returns.
// It lasts until ctx ends or it is closed. An error is an [*entity.Error], unless ctx has ended.
func (e *Engine) Open(ctx context.Context, session *Session, text string) (*Cursor, error) {
	all, err := parse(session, text)
	switch {
	case err != nil:
		return nil, err
	case len(all) != 1:
		return nil, entity.Errorf(entity.BadStatement, "the request must hold one SELECT or PRINT, and has %d statements", len(all))
	case !isQuery(all[0].statement):
		return nil, all[0].failure(errors.New("only SELECT and PRINT give rows: send other statements to /ksql"), nil)
	}
	c := &Cursor{text: all[0].Text, request: e.newRequest(), discovered: time.Now()}
	c.request.session = all[0].session
	c.ctx, c.stop = context.WithCancelCause(ctx)
	if query, selects := all[0].statement.(*syntax.Query); selects {
		err = c.openQuery(query)
	} else {
		err = c.openPrint(all[0].statement.(*syntax.Print))
	}
	if err != nil {
		c.Close()
		return nil, all[0].failure(err, nil)
	}
	return c, nil
}

func (c *Cursor) openQuery(query *syntax.Query) error {
	r := c.request
	if err := r.admit(c.ctx); err != nil {
		return err
	}
	planner, err := r.currentPlanner(c.ctx)
	if err != nil {
		return err
	}
	if c.plan, err = planner.Select(query); err != nil {
		return err
	}
	if c.Columns, c.remaining = c.plan.Columns, c.plan.Limit; c.plan.Pull {
		c.Kind = Pull
	}
	runner, err := c.plan.NewRunner(c.ctx, r.settings.registry)
	if err != nil {
		return err
	}
	input := c.plan.Inputs[0]
	if err := c.start(input.Name, input.Topic, c.plan.Pull || r.session.fromBeginning()); err != nil {
		return err
	}
	log := &processingLog{settings: r.settings.log, query: c.ID, log: r.worker.Log.With("connector", c.ID)}
	c.rows = func(records []data.Origin) ([][]byte, error) { return c.selectRows(runner, log, records) }
	return nil
}

// start takes a place among the open queries, and fixes the offsets to read.
func (c *Cursor) start(name, topic string, fromBeginning bool) error {
	r := c.request
	c.ID = fmt.Sprintf("transient_%s_%d", strings.Map(inID, name), rand.Int64())
	r.mu.Lock()
	full := len(r.cursors) >= r.settings.maxOpen
	if !full {
		r.cursors[strings.ToUpper(c.ID)] = c
	}
	r.mu.Unlock()
	if full {
		return entity.Errorf(entity.TooManyQueries, "%d queries are open already: close one, or raise %s", r.settings.maxOpen, maxOpenKey)
	}
	defer r.cluster.close()
	if err := r.cluster.require(c.ctx, topic); err != nil {
		return err
	}
	starts, ends, err := r.cluster.extent(c.ctx, topic)
	if err != nil {
		return err
	}
	if c.partitions = len(starts); !fromBeginning {
		starts = ends
	}
	if c.Kind != Pull {
		ends = nil
	}
	c.reader, err = r.openReader(c.ctx, topic, starts, ends)
	return err
}

// inID keeps an id such that TERMINATE takes it without quotes.
func inID(r rune) rune {
	if r >= '0' && r <= '9' || r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' {
		return r
	}
	return '_'
}

// Next waits for rows, each a JSON array or for PRINT a line of text. It may return none.
// A query that is complete or was closed gives [ErrComplete].
func (c *Cursor) Next() (rows [][]byte, err error) {
	if c.remaining == 0 {
		return nil, ErrLimitReached
	}
	var records []data.Origin
	if err = c.discover(); err == nil {
		records, err = c.reader.next(c.ctx)
	}
	if err == nil {
		rows, err = c.rows(records)
	}
	if err != nil && c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	if errors.Is(err, ErrComplete) {
		return nil, err
	}
	return rows, coded(err)
}

// took counts rows against the limit.
func (c *Cursor) took(n int) {
	if c.remaining > 0 {
		c.remaining -= n
	}
}

func (c *Cursor) discover() error {
	if c.Kind == Pull || time.Since(c.discovered) < discoverEvery {
		return nil
	}
	c.discovered = time.Now()
	asker := cluster{engine: c.request.Engine, client: c.reader.client}
	shape, err := asker.topic(c.ctx, c.reader.topic)
	if err == nil && shape == nil {
		return fmt.Errorf("topic '%s' was deleted", c.reader.topic)
	}
	c.reader.addPartitions(c.partitions, len(shape))
	c.partitions = max(c.partitions, len(shape))
	return err
}

func (c *Cursor) selectRows(runner *plan.Runner, log *processingLog, records []data.Origin) ([][]byte, error) {
	var out plan.Output
	if err := runner.Run(c.ctx, records, &out); err != nil {
		return nil, err
	}
	if c.remaining > 0 && len(out.Rows) >= c.remaining {
		out.Rows = out.Rows[:c.remaining]
		records = records[:out.Rows[c.remaining-1].Input+1]
	}
	c.took(len(out.Rows))
	rows := make([][]byte, len(out.Rows))
	var text []byte
	for i, row := range out.Rows {
		start := len(text)
		text = appendRow(text, c.Columns, row.Values)
		rows[i] = text[start:]
	}
	var faults []fault
	for _, f := range out.Failures {
		if f.Input < len(records) {
			faults = append(faults, fault{f, &records[f.Input]})
		}
	}
	return rows, c.report(log, len(records), faults)
}

func (c *Cursor) report(log *processingLog, read int, faults []fault) error {
	done := counts{read: int64(read)}
	defer func() { c.request.count(c.plan, done) }()
	if len(faults) == 0 {
		return nil
	}
	done.note(faults)
	output, err := c.request.output.open(c.ctx)
	if err != nil {
		return err
	}
	delivery, err := log.send(c.ctx, output, faults)
	if err != nil {
		return err
	}
	return await(c.ctx, delivery)
}

// Close ends the query and frees its place.
func (c *Cursor) Close() {
	c.stop(nil)
	r := c.request
	r.mu.Lock()
	delete(r.cursors, strings.ToUpper(c.ID))
	r.mu.Unlock()
	if c.reader != nil {
		c.reader.close()
	}
	r.close()
}

// CloseQuery ends an open query of this server, and reports whether there was one of that id.
func (e *Engine) CloseQuery(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := e.cursors[strings.ToUpper(id)]
	if c != nil {
		c.stop(ErrComplete)
	}
	return c != nil
}
