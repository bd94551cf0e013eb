package function

import (
	"fmt"
	"unsafe"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

// Budget is how many bytes of values the functions of one expression may build for one row.
const Budget = 128 << 20

const (
	valueSize = int(unsafe.Sizeof(data.Value{}))
	// maxKept is the most working space that a Context holds on to between rows.
	maxKept = 64 << 10
)

var errBudget = fmt.Errorf("the expression builds more than %d MiB for one row", Budget>>20)

// Context is the working space of the expressions that one goroutine evaluates. The zero Context is ready for use.
type Context struct {
	// Slab is where results are carved from. It may be nil.
	Slab *data.Slab
	// Report, if not nil, hears of each failure that was turned into NULL. No failure shows a record's contents.
	Report func(error)

	row     []data.Value
	locals  []data.Value
	stack   []data.Value // the arguments of the calls in progress
	scratch []byte
	sets    [2]sqlvalue.Set
	spent   int
	failure error
}

// Eval computes a value. If it fails it calls [Context.Fail], and whatever it then returns is discarded.
type Eval func(c *Context) data.Value

// Run evaluates e for a row. A failure is reported and gives NULL.
func (c *Context) Run(e Eval, row []data.Value) data.Value {
	if c.spent > maxKept {
		c.scratch, c.sets, c.stack, c.locals = nil, [2]sqlvalue.Set{}, nil, nil
	}
	c.row, c.spent = row, 0
	return c.try(e)
}

// Column returns a value of the row.
func (c *Context) Column(slot int) data.Value { return c.row[slot] }

// Local returns what SetLocal stored, such as a lambda's parameter.
func (c *Context) Local(slot int) data.Value { return c.locals[slot] }

// SetLocal stores a value for the parts of an expression that read it.
func (c *Context) SetLocal(slot int, v data.Value) {
	for slot >= len(c.locals) {
		c.locals = append(c.locals, data.Value{})
	}
	c.locals[slot] = v
}

// Fail abandons the evaluation up to the nearest [Operand.Guarded], and returns NULL. A nil err does nothing.
func (c *Context) Fail(err error) data.Value {
	if c.failure == nil {
		c.failure = err
	}
	return data.Value{}
}

func (c *Context) try(e Eval) data.Value {
	if c.failure != nil {
		return data.Value{}
	}
	v := e(c)
	if c.failure == nil {
		return v
	}
	if c.Report != nil {
		c.Report(c.failure)
	}
	c.failure = nil
	return data.Value{}
}

// spend takes n bytes from the row's budget, before they are allocated.
func (c *Context) spend(n int) error {
	if c.spent += min(n, Budget+1); c.spent > Budget {
		return errBudget
	}
	return nil
}

// values returns n nulls to fill in.
func (c *Context) values(n int) ([]data.Value, error) {
	if err := c.spend(min(n, Budget) * valueSize); err != nil {
		return nil, err
	}
	return c.Slab.Values(n), nil
}

// array returns an array of a copy of items.
func (c *Context) array(items []data.Value) (data.Value, error) {
	kept, err := c.values(len(items))
	copy(kept, items)
	return data.Array(kept), err
}

// buffer returns empty space to append to, which is to be passed to keep before anything else is evaluated.
func (c *Context) buffer() []byte { return c.scratch[:0] }

// keep returns a copy of what was appended to the buffer, as a string or as bytes.
func (c *Context) keep(kind data.Kind, buffer []byte) (data.Value, error) {
	c.scratch = buffer
	if err := c.spend(len(buffer)); err != nil {
		return data.Value{}, err
	}
	return ofKind(kind, data.StringOf(c.Slab.Copy(buffer)).Text()), nil
}

func (c *Context) text(buffer []byte) (data.Value, error) { return c.keep(data.KindString, buffer) }

// Concat returns two strings as one.
func (c *Context) Concat(a, b string) (data.Value, error) {
	return c.text(append(append(c.buffer(), a...), b...))
}

// ofKind returns s as a string or as bytes, without copying.
func ofKind(kind data.Kind, s string) data.Value {
	if kind == data.KindBytes {
		return data.Bytes(data.String(s).Bytes())
	}
	return data.String(s)
}

// Operand is a compiled expression.
type Operand struct {
	Type *sqltype.Type
	Eval Eval
	// Constant says that Eval always gives Value.
	Constant bool
	Value    data.Value
	// Safe says that Eval never fails.
	Safe bool
}

// Constant returns the operand that is always v.
func Constant(t *sqltype.Type, v data.Value) Operand {
	return Operand{Type: t, Eval: func(*Context) data.Value { return v }, Constant: true, Value: v, Safe: true}
}

// Fold evaluates an operand that reads no row, and returns it as a constant. If that fails it returns o and the failure.
func (o Operand) Fold() (_ Operand, failure error) {
	c := Context{Report: func(err error) { failure = err }}
	if v := c.Run(o.Eval, nil); failure == nil {
		return Constant(o.Type, v), nil
	}
	return o, failure
}

// Guarded returns o with its failures reported and turned into NULL, so that the expression around it goes on.
func (o Operand) Guarded() Operand {
	if o.Safe {
		return o
	}
	return Operand{Type: o.Type, Eval: func(c *Context) data.Value { return c.try(o.Eval) }, Safe: true}
}

// Converted returns o as another type, or false if the rules have no such conversion.
func (o Operand) Converted(rules sqlvalue.Rules, to *sqltype.Type) (Operand, bool) {
	convert := rules.Conversion(o.Type, to)
	if convert == nil || o.Type.Equal(to) {
		return o, convert != nil
	}
	converted := Operand{Type: to, Eval: func(c *Context) data.Value {
		v, err := convert.Apply(c.Slab, o.Eval(c))
		if err != nil {
			return c.Fail(fmt.Errorf("converting %s to %s: %w", o.Type, to, err))
		}
		return v
	}}
	if o.Constant {
		converted, _ = converted.Fold() // one that fails is left to fail for each row
	}
	return converted, true
}

// Lambda is a compiled lambda, whose parameters are the locals from a slot on.
type Lambda struct {
	Slot int
	Body Operand
}

func (l *Lambda) call(c *Context, args ...data.Value) data.Value {
	// Each step is paid for, which bounds the time that nested lambdas take.
	if err := c.spend(valueSize); err != nil || c.failure != nil {
		return c.Fail(err)
	}
	for i, arg := range args {
		c.SetLocal(l.Slot+i, arg)
	}
	return l.Body.Eval(c)
}
