package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/plugin"
)

// step is a node of a plan. Steps are immutable and shared; whatever changes belongs to a [Runner].
type step interface {
	fmt.Stringer
	inputs() []step
	// connect joins the step and those below it to a runner, so that each row that it yields is passed to next.
	connect(r *Runner, next stage) error
}

// stage takes the runner's current row. It may change the row, and may pass it on any number of times.
type stage func()

// unary is the part of a step that has one input.
type unary struct{ input step }

func (u unary) inputs() []step { return []step{u.input} }

// assignment is an expression whose value goes into a slot.
type assignment struct {
	formula
	slot int
}

// scan starts a row for each record of a source.
type scan struct{ source *Source }

func (*scan) inputs() []step { return nil }

func (s *scan) String() string {
	return fmt.Sprintf("READ %s from topic %s (key %s; value %s)", syntax.Quote(s.source.Name), s.source.Topic, s.source.KeyFormat, s.source.ValueFormat)
}

func (s *scan) connect(r *Runner, next stage) (err error) {
	if r.key, err = format.NewDecoder(s.source.KeyPart(), r.registry); err != nil {
		return err
	}
	if r.value, err = format.NewDecoder(s.source.ValuePart(), r.registry); err != nil {
		return err
	}
	valueless := len(s.source.ValuePart().Columns) == 0
	r.entry = func() {
		in := r.record
		present, err := r.value.Open(r.ctx, in, in.Value, &r.slab)
		if err != nil {
			r.fail(Deserialization, false, err)
			return
		}
		r.hasValue, r.hasKey, r.keyOpen = present || valueless && in.Value != nil, false, false
		r.row[timeSlot], r.row[partitionSlot], r.row[offsetSlot] = data.Int64(in.Timestamp), data.Int32(in.Partition), data.Int64(in.Offset)
		next()
	}
	return nil
}

// decode fills the slots of some of a source's columns. A column that no step needs is never decoded.
type decode struct {
	unary
	source *Source
	slots  []int
}

func (d *decode) String() string {
	if len(d.slots) == 0 {
		return "DECODE nothing"
	}
	return "DECODE " + strings.Join(each(d.slots, func(slot int) string { return syntax.Quote(d.source.Columns[slot-firstColumnSlot].Name) }), ", ")
}

func (d *decode) connect(r *Runner, next stage) error {
	type read struct {
		Column
		slot, index int // index counts among the columns of its role
	}
	var reads []read
	counts := map[Role]int{}
	for i, column := range d.source.Columns {
		if slices.Contains(d.slots, firstColumnSlot+i) {
			reads = append(reads, read{column, firstColumnSlot + i, counts[column.Role]})
		}
		counts[column.Role]++
	}
	return d.input.connect(r, func() {
		for i := range reads {
			var err error
			c := &reads[i]
			switch c.Role {
			case Value:
				r.row[c.slot], err = r.valueColumn(c.index)
			case Key:
				r.row[c.slot], err = r.keyColumn(c.index)
			case Headers:
				r.row[c.slot] = allHeaders(r.record.Headers, &r.slab)
			case Header:
				r.row[c.slot] = lastHeader(r.record.Headers, c.HeaderKey)
			}
			if err != nil {
				r.fail(Deserialization, c.Role == Key, err)
				return
			}
		}
		next()
	})
}

func headerValue(h data.RawHeader) data.Value {
	if h.Value == nil {
		return data.Value{}
	}
	return data.Bytes(h.Value)
}

func allHeaders(headers []data.RawHeader, slab *data.Slab) data.Value {
	items := slab.Values(len(headers))
	for i, h := range headers {
		pair := slab.Values(2)
		pair[0], pair[1] = data.String(h.Name), headerValue(h)
		items[i] = data.Struct(pair)
	}
	return data.Array(items)
}

func lastHeader(headers []data.RawHeader, name string) data.Value {
	for _, h := range slices.Backward(headers) {
		if h.Name == name {
			return headerValue(h)
		}
	}
	return data.Value{}
}

// clock sets a row's time from one of its columns, and drops a row in which that gives none.
type clock struct {
	unary
	name   string
	slot   int
	read   timeReader
	strict bool // such a row stops the query
}

func (c *clock) String() string { return "TIMESTAMP " + syntax.Quote(c.name) }

func (c *clock) connect(r *Runner, next stage) error {
	return c.input.connect(r, func() {
		if c.set(r) {
			next()
		}
	})
}

func (c *clock) set(r *Runner) bool {
	millis, err := c.read(r.row[c.slot])
	if err != nil {
		err = fmt.Errorf("the timestamp column %s gives no time: %w", syntax.Quote(c.name), err)
		if c.strict {
			err = plugin.Fatal(reason.Errorf(reason.TimestampColumn, "%w, and ksql.timestamp.throw.on.invalid is true", err))
		}
		r.fail(Processing, false, err)
		return false
	}
	r.row[timeSlot] = data.Int64(millis)
	return true
}

// restamp is the clock of a sink. A row with no value keeps its time.
type restamp struct{ clock }

func (s *restamp) connect(r *Runner, next stage) error {
	return s.input.connect(r, func() {
		// The next row of a table function must see the ROWTIME of the input again.
		input := r.row[timeSlot]
		if !r.hasValue || s.set(r) {
			next()
		}
		r.row[timeSlot] = input
	})
}

// filter passes the rows that have a value and meet a condition.
type filter struct {
	unary
	condition formula
}

func (f *filter) String() string { return "FILTER " + f.condition.text }

func (f *filter) connect(r *Runner, next stage) error {
	return f.input.connect(r, func() {
		if r.hasValue && r.eval(&f.condition).Bool() {
			next()
		}
	})
}

// rekey gives a row a new key, or with no expressions none.
type rekey struct {
	unary
	keys []newKey
}

type newKey struct {
	assignment
	// needsValue makes the column NULL in a row that has no value.
	needsValue bool
}

func (k *rekey) String() string { return "PARTITION BY " + cmp.Or(joined(k.keys), "NULL") }

func (k *rekey) connect(r *Runner, next stage) error {
	return k.input.connect(r, func() {
		for i := range k.keys {
			key := &k.keys[i]
			r.row[key.slot] = data.Value{}
			if r.hasValue || !key.needsValue {
				r.row[key.slot] = r.eval(&key.formula)
			}
		}
		r.hasKey = len(k.keys) > 0
		next()
	})
}

// explode yields a row for each value of its table functions, side by side. Those that end early give NULLs.
type explode struct {
	unary
	calls []assignment
}

func (e *explode) String() string { return "EXPAND " + joined(e.calls) }

func (e *explode) connect(r *Runner, next stage) error {
	lists := make([][]data.Value, len(e.calls))
	return e.input.connect(r, func() {
		if !r.hasValue {
			return
		}
		rows := 0
		for i := range e.calls {
			lists[i] = r.eval(&e.calls[i].formula).Items()
			rows = max(rows, len(lists[i]))
		}
		for n := range rows {
			for i, list := range lists {
				r.row[e.calls[i].slot] = data.Value{}
				if n < len(list) {
					r.row[e.calls[i].slot] = list[n]
				}
			}
			next()
		}
	})
}

// project computes the columns of the result, into the last slots of the row. Of a row with no value it computes only the key.
type project struct {
	unary
	formulas    []formula
	columns     []Column
	keys, first int
}

func (p *project) String() string {
	items := make([]string, len(p.columns))
	for i, column := range p.columns {
		if items[i] = p.formulas[i].text; items[i] != syntax.Quote(column.Name) {
			items[i] += " AS " + syntax.Quote(column.Name)
		}
	}
	return "PROJECT " + strings.Join(items, ", ")
}

func (p *project) connect(r *Runner, next stage) error {
	return p.input.connect(r, func() {
		formulas := p.formulas
		if !r.hasValue {
			formulas = formulas[:p.keys]
		}
		for i := range formulas {
			r.row[p.first+i] = r.eval(&formulas[i])
		}
		next()
	})
}

// sink encodes the result as a record of a stream.
type sink struct {
	unary
	target      *Source
	first, keys int
}

func (s *sink) String() string {
	return fmt.Sprintf("WRITE %s to topic %s (key %s; value %s)", syntax.Quote(s.target.Name), s.target.Topic, s.target.KeyFormat, s.target.ValueFormat)
}

func (s *sink) connect(r *Runner, _ stage) error {
	key, value := r.row[s.first:s.first+s.keys], r.row[s.first+s.keys:]
	return s.input.connect(r, func() {
		var err error
		out := Record{Input: r.index, Timestamp: r.row[timeSlot].Int(), Headers: r.record.Headers}
		if r.hasKey {
			if out.Key, err = r.encode(r.encoders.key, key); err != nil {
				r.fail(Serialization, true, err)
				return
			}
		}
		if r.hasValue {
			if out.Value, err = r.encode(r.encoders.value, value); err != nil {
				r.fail(Serialization, false, err)
				return
			}
		}
		r.out.Records = append(r.out.Records, out)
	})
}

// emit hands the result to a client, which is not shown rows that have no value.
type emit struct {
	unary
	first int
}

func (*emit) String() string { return "SEND to the client" }

func (e *emit) connect(r *Runner, _ stage) error {
	result := r.row[e.first:]
	return e.input.connect(r, func() {
		if r.hasValue {
			r.out.Rows = append(r.out.Rows, Row{r.index, append(r.slab.Values(len(result))[:0], result...)})
		}
	})
}
