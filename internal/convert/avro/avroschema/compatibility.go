package avroschema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/registry"
)

const maxProblems = 20

// CannotRead implements registry.Parsed, with the verdict of Java's SchemaCompatibility.
func (s *Schema) CannotRead(writer registry.Parsed) []string {
	c := comparison{verdicts: map[[2]*Schema]bool{}}
	c.check(s, writer.(*Schema))
	return c.problems
}

// Matches reports whether s, as a reader, takes the values of writer by its kind
// and name, leaving aside what they hold. Neither is a union.
func (s *Schema) Matches(writer *Schema) bool {
	if s.Kind == writer.Kind {
		return s.ShortName() == writer.ShortName() || slices.Contains(s.Aliases, writer.FullName)
	}
	switch writer.Kind {
	case Int:
		return s.Kind == Long || s.Kind == Float || s.Kind == Double
	case Long:
		return s.Kind == Float || s.Kind == Double
	case Float:
		return s.Kind == Double
	case String:
		return s.Kind == Bytes
	case Bytes:
		return s.Kind == String
	default:
		return false
	}
}

// Sources returns, for each field of s as a reader, the positions of the fields of writer that it names.
func (s *Schema) Sources(writer *Schema) [][]int {
	positions := make(map[string]int, len(writer.Fields))
	for i, f := range writer.Fields {
		positions[f.Name] = i
	}
	sources := make([][]int, len(s.Fields))
	for i, f := range s.Fields {
		for _, name := range append([]string{f.Name}, f.Aliases...) {
			if at, ok := positions[name]; ok {
				sources[i] = append(sources[i], at)
			}
		}
	}
	return sources
}

type comparison struct {
	verdicts map[[2]*Schema]bool // of named types, by reader and writer
	path     []string
	problems []string
}

func (c *comparison) report(format string, args ...any) bool {
	if len(c.problems) < maxProblems {
		place := ""
		if len(c.path) > 0 {
			place = fmt.Sprintf("field %q: ", strings.Join(c.path[max(len(c.path)-8, 0):], "."))
		}
		c.problems = append(c.problems, place+fmt.Sprintf(format, args...))
	}
	return false
}

func (c *comparison) check(reader, writer *Schema) bool {
	switch {
	case writer.Kind == Union:
		ok := true
		for _, branch := range writer.Branches {
			ok = c.check(reader, branch) && ok
		}
		return ok
	case reader.Kind == Union:
		return c.checkBranches(reader, writer)
	case !reader.Matches(writer):
		return c.report("%s cannot read %s", reader, writer)
	case reader.Elem != nil:
		return c.check(reader.Elem, writer.Elem)
	case !reader.Kind.Named():
		return true
	}
	pair := [2]*Schema{reader, writer}
	if ok, known := c.verdicts[pair]; known {
		return ok || c.report("%s cannot read the other schema's %s", reader, writer)
	}
	c.verdicts[pair] = true // for a type that holds itself
	ok := c.checkNamed(reader, writer)
	c.verdicts[pair] = ok
	return ok
}

func (c *comparison) checkBranches(reader, writer *Schema) bool {
	before, tried := len(c.problems), false
	for _, branch := range reader.Branches {
		if branch.Matches(writer) {
			if tried = true; c.check(branch, writer) {
				c.problems = c.problems[:before]
				return true
			}
		}
	}
	return !tried && c.report("%s cannot read %s", reader, writer)
}

func (c *comparison) checkNamed(reader, writer *Schema) bool {
	switch reader.Kind {
	case Fixed:
		return reader.Size == writer.Size || c.report("%s of %d bytes cannot read one of %d", reader, reader.Size, writer.Size)
	case Enum:
		if _, ok := reader.EnumDefault.Get(); ok {
			return true
		}
		known := slices.Sorted(slices.Values(reader.Symbols))
		for _, symbol := range writer.Symbols {
			if _, ok := slices.BinarySearch(known, symbol); !ok {
				return c.report("%s has neither the symbol %s nor a default", reader, symbol)
			}
		}
		return true
	}
	ok := true
	for i, sources := range reader.Sources(writer) {
		f := reader.Fields[i]
		c.path = append(c.path, f.Name)
		switch {
		case len(sources) > 1:
			ok = c.report("more than one of its name and aliases is a field of the other schema")
		case len(sources) == 1:
			ok = c.check(f.Schema, writer.Fields[sources[0]].Schema) && ok
		case !f.HasDefault:
			ok = c.report("it has no default, and the other schema lacks it")
		}
		c.path = c.path[:len(c.path)-1]
	}
	return ok
}
