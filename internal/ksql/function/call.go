package function

import (
	"fmt"
	"strings"
	"sync"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
)

// call is one place where a function is called, while it is compiled.
type call struct {
	name    string
	args    []Arg
	flaw    error // see Bound
	refusal error // rejects the statement
}

// builder compiles a call whose arguments fit the overload.
type builder func(*call) Eval

// body computes a result from the values of the arguments that are no lambdas. It must not keep the slice.
type body func(c *Context, a []data.Value) (data.Value, error)

// null is the result of a body that has none.
func null() (data.Value, error) { return data.Value{}, nil }

// strict makes a function that gives NULL if any argument is NULL.
func strict(b body) builder { return func(k *call) Eval { return k.eval(b, true) } }

// lenient makes a function that deals with NULL itself.
func lenient(b body) builder { return func(k *call) Eval { return k.eval(b, false) } }

// strictWith is strict for a body that is made for each call.
func strictWith(prepare func(*call) body) builder {
	return func(k *call) Eval { return k.eval(prepare(k), true) }
}

// lenientWith is lenient for a body that is made for each call.
func lenientWith(prepare func(*call) body) builder {
	return func(k *call) Eval { return k.eval(prepare(k), false) }
}

// unary makes a strict function of one argument that cannot fail.
func unary(f func(v data.Value) data.Value) builder {
	return func(k *call) Eval {
		arg := k.args[0].Eval
		return func(c *Context) data.Value {
			v := arg(c)
			if v.IsNull() {
				return v
			}
			return f(v)
		}
	}
}

func (k *call) eval(b body, strict bool) Eval {
	var args []Eval
	for _, arg := range k.args {
		if arg.Compile == nil {
			args = append(args, arg.Eval)
		}
	}
	name := k.name
	return func(c *Context) (result data.Value) {
		base, anyNull := len(c.stack), false
		for _, arg := range args {
			v := arg(c)
			c.stack, anyNull = append(c.stack, v), anyNull || v.IsNull()
		}
		if (!strict || !anyNull) && c.failure == nil {
			var err error
			if result, err = b(c, c.stack[base:]); err != nil {
				result = c.Fail(fmt.Errorf("%s: %w", name, err))
			}
		}
		c.stack = c.stack[:base]
		return result
	}
}

// needsOrder refuses a call whose first argument is an array of values that have no order.
func (k *call) needsOrder() {
	if elem := k.args[0].Type.Elem; elem != nil && elem.Kind.IsContainer() {
		k.refusal = reason.Errorf(reason.NoSignature, "%s does not take %s, whose items have no order", k.name, k.args[0].Type)
	}
}

// Limits on the settings that a call remembers when they come from rows.
const (
	maxRemembered     = 128
	maxRememberedText = 1 << 10
)

// setting is an argument, such as a pattern or a zone, that is text to be compiled before use.
// A constant one is compiled once, and others are remembered.
type setting[T any] struct {
	what     string
	compile  func(string) (T, error)
	constant bool
	value    T
	err      error

	mu     sync.RWMutex
	recent map[string]T
}

// settingAt returns the setting that is argument i. If the call has no such argument, the setting is fallback.
func settingAt[T any](k *call, i int, what string, compile func(string) (T, error), fallback ...T) *setting[T] {
	s := &setting[T]{what: what, compile: compile, constant: i >= len(k.args) || k.args[i].Constant, recent: map[string]T{}}
	if i >= len(k.args) {
		s.value = fallback[0]
	} else if arg := k.args[i]; arg.Constant && !arg.Value.IsNull() {
		if s.value, s.err = compile(arg.Value.Text()); s.err != nil {
			k.flaw = fmt.Errorf("%s: %w", k.name, s.err)
		}
	}
	return s
}

// get returns the setting for the arguments of one evaluation, of which it is number i.
func (s *setting[T]) get(a []data.Value, i int) (T, error) {
	if s.constant {
		return s.value, s.err
	}
	text := a[i].Text()
	s.mu.RLock()
	value, found := s.recent[text]
	s.mu.RUnlock()
	if found {
		return value, nil
	}
	text = strings.Clone(text) // so as not to hold on to its record
	value, err := s.compile(text)
	if err != nil {
		return value, fmt.Errorf("argument %d is not a valid %s", i+1, s.what)
	}
	if len(text) <= maxRememberedText {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.recent) == maxRemembered {
			clear(s.recent)
		}
		s.recent[text] = value
	}
	return value, nil
}

// hide stands in for an error that may quote the setting, if that came from a record.
func (s *setting[T]) hide(err error) error {
	if err == nil || s.constant {
		return err
	}
	return fmt.Errorf("the %s cannot be applied to this value", s.what)
}

// choice compiles a word from a list, in any case, to its value.
func choice[T any](values map[string]T, hint string) func(string) (T, error) {
	return func(word string) (T, error) {
		value, found := values[strings.ToLower(word)]
		if !found {
			return value, fmt.Errorf("%q is not one of %s", word, hint)
		}
		return value, nil
	}
}
