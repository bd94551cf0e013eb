package avro

import (
	"slices"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// widen returns a schema that holds the values of s, whose Avro schema is own, and
// that can read latest. A place keeps its type unless it cannot read the latest one.
// Then an int becomes a long or double, and anything else a union. It uses up own and latest.
func widen(s *data.Schema, own, latest *avroschema.Schema) *avroschema.Schema {
	wide := widenPlace(s, own, latest)
	separateNames(wide, map[string]*avroschema.Schema{})
	return wide
}

func widenPlace(s *data.Schema, own, latest *avroschema.Schema) *avroschema.Schema {
	if len(own.CannotRead(latest)) == 0 {
		return own
	}
	members := slices.Clone(own.Members())
	if s != nil && s.Basis() == data.OnlyNull {
		members = slices.DeleteFunc(members, func(m *avroschema.Schema) bool { return m.Kind != avroschema.Null })
	}
	given := slices.Clone(members) // a double that stands in for an int must not be taken to read longs
	for _, earlier := range latest.Members() {
		reader := slices.IndexFunc(given, func(m *avroschema.Schema) bool { return m.Matches(earlier) })
		narrow := slices.IndexFunc(members, func(m *avroschema.Schema) bool { return m.Kind == avroschema.Int && m.LogicalType() == "" })
		switch {
		case reader >= 0 && members[reader] == given[reader]:
			members[reader] = widenContents(s, given[reader], earlier)
		case narrow >= 0 && (earlier.Kind == avroschema.Long || earlier.Kind == avroschema.Double) && earlier.LogicalType() == "":
			members[narrow] = earlier
		default:
			members = append(members, earlier)
		}
	}
	if len(members) == 1 {
		return members[0]
	}
	return &avroschema.Schema{Kind: avroschema.Union, Branches: members}
}

// widenContents widens what a record, array or map holds.
func widenContents(s *data.Schema, own, latest *avroschema.Schema) *avroschema.Schema {
	if own.Elem != nil {
		wide := *own // other places may share it
		wide.Elem = widenPlace(s.Item(1), own.Elem, latest.Elem)
		return &wide
	}
	for i, sources := range own.Sources(latest) {
		if len(sources) == 1 {
			own.Fields[i].Schema = widenPlace(s.Item(i), own.Fields[i].Schema, latest.Fields[sources[0]].Schema)
		}
	}
	return own
}

// separateNames renames a type whose name another has, as when a field was a record
// in one schema and is an array of records in the other. An alias lets it read its past self.
func separateNames(s *avroschema.Schema, named map[string]*avroschema.Schema) {
	if s.Kind.Named() {
		wanted := s.FullName
		if named[wanted] == s {
			return
		}
		for n := 2; named[s.FullName] != nil; n++ {
			s.FullName = wanted + strconv.Itoa(n)
		}
		if named[s.FullName] = s; s.FullName != wanted {
			s.Aliases = append(s.Aliases, wanted)
		}
	}
	for _, f := range s.Fields {
		separateNames(f.Schema, named)
	}
	for _, branch := range s.Branches {
		separateNames(branch, named)
	}
	if s.Elem != nil {
		separateNames(s.Elem, named)
	}
}
