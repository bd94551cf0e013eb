package relational

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/plugin"
)

// columnRules are the options that choose and change columns.
type columnRules struct {
	filter debezium.Filter
	// keys each match columns of message.key.columns.
	keys []debezium.Filter
	// rules are in the order in which Debezium tries them.
	rules []columnRule
}

// columnRule is a mask, a hash, a truncation or the propagation of a type.
type columnRule struct {
	key     string
	columns debezium.Filter
	// byType matches the name of a column's type in place of its own.
	byType bool
	// hides marks a rule that keeps a secret.
	hides bool
	// merges marks a rule that gives different values one result.
	merges bool
	// alter changes the column's Spec, and returns what it does to values.
	alter func(*Column) rewrite
}

// rewrite changes a value on its way into a record.
type rewrite func(data.Value, *data.Slab) data.Value

func declareColumnRules(o *plugin.Options, namespace string) columnRules {
	names := namespace + ".table.column names of the columns"
	r := columnRules{filter: debezium.DeclareFilter(o, "column", names, false), keys: declareKeys(o)}
	family := func(prefix, form, rest, doc string, rule columnRule, alter func(parts []string) (func(*Column) rewrite, error)) {
		given, pattern := o.Prefixed(prefix, fmt.Sprintf("As %s%s: patterns for the %s %s", prefix, form, names, doc)), regexp.MustCompile("^"+rest+"$")
		for _, suffix := range slices.Sorted(maps.Keys(given)) {
			key, parts := prefix+suffix, pattern.FindStringSubmatch(suffix)
			if parts == nil {
				o.Fault(key, "is not of the form %s%s", prefix, form)
				continue
			}
			change, err := alter(parts)
			if err != nil {
				o.Fault(key, "%v", err)
				continue
			}
			rule.key, rule.columns, rule.alter = prefix+form, debezium.ParseList(o, key, given[suffix], false), change
			r.rules = append(r.rules, rule)
		}
	}
	sized := func(alter func(int) func(*Column) rewrite) func([]string) (func(*Column) rewrite, error) {
		return func(parts []string) (func(*Column) rewrite, error) {
			n, err := strconv.Atoi(parts[1])
			return alter(n), err
		}
	}
	const size = `(\d{1,8})\.chars`
	family("column.truncate.to.", "N.chars", size, "to cut to N characters or bytes.", columnRule{merges: true}, sized(truncation))
	family("column.mask.with.", "N.chars", size, "to replace by N asterisks.", columnRule{hides: true, merges: true}, sized(mask))
	const propagated = " whose schema shows their type, length and scale in the database."
	r.rules = append(r.rules,
		columnRule{columns: debezium.DeclareList(o, "column.propagate.source.type", "Patterns for the "+names+propagated, false), alter: propagate},
		columnRule{columns: debezium.DeclareList(o, "datatype.propagate.source.type", "Patterns for the "+namespace+".table.type names of the columns"+propagated, false), alter: propagate, byType: true})
	family("column.mask.hash.", "[v2.]ALGORITHM.with.salt.SALT", `(v2\.)?([^.]+)\.with\.salt\.(.+)`, "to replace by a hash.", columnRule{hides: true},
		func(parts []string) (func(*Column) rewrite, error) {
			return hashing(parts[2], parts[3], parts[1] == "")
		})
	return r
}

func declareKeys(o *plugin.Options) (keys []debezium.Filter) {
	const key = "message.key.columns"
	for item := range strings.SplitSeq(o.String(key, "", "The columns of a record's key, in place of the primary key, as in shop.orders:region,number;shop.lines:id. Tables and columns are patterns."), ";") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		table, columns, _ := strings.Cut(item, ":")
		for column := range strings.SplitSeq(columns, ",") {
			table, column := strings.TrimSpace(table), strings.TrimSpace(column)
			if table == "" || column == "" {
				o.Fault(key, "%q is not of the form TABLE:COLUMN,COLUMN", item)
			}
			keys = append(keys, debezium.ParseList(o, key, table+"."+column, false))
		}
	}
	return keys
}

// keyOf returns the indexes of the columns in a record's key.
func (r columnRules) keyOf(def Definition) (key []int, _ error) {
	for _, filter := range r.keys {
		for i, column := range def.Columns {
			matches, err := filter.Allows(def.ID.String() + "." + column.Name)
			if err != nil {
				return nil, err
			}
			if matches && !slices.Contains(key, i) {
				key = append(key, i)
			}
		}
	}
	if key == nil {
		return def.PrimaryKey, nil
	}
	return key, nil
}

// RewritesColumns reports whether the config has a mask, a hash or a truncation, which [Settings.Compile] may refuse for a table.
func (s *Settings) RewritesColumns() bool {
	return slices.ContainsFunc(s.columns.rules, func(r columnRule) bool { return r.hides || r.merges })
}

// ruleOf returns the first rule that matches a column, as Debezium does, and the first that hides it, which no other may stand in the way of. Either may be nil.
func (r columnRules) ruleOf(table string, column *Column) (first, hiding *columnRule, _ error) {
	for n := range r.rules {
		rule, name := &r.rules[n], column.Name
		if rule.byType {
			name = column.TypeName
		}
		switch i, err := rule.columns.Index(table + "." + name); {
		case err != nil:
			return nil, nil, err
		case i >= 0 && rule.hides:
			return first, rule, nil
		case i >= 0 && first == nil:
			first = rule
		}
	}
	return first, nil, nil
}

// apply alters a column of the value.
func (r columnRules) apply(table string, column *Column) (change rewrite, _ error) {
	first, hiding, err := r.ruleOf(table, column)
	if first != nil {
		change = first.alter(column)
	}
	switch {
	case hiding == nil:
		return change, err
	case column.Spec.Type != data.TypeString:
		return nil, fmt.Errorf("%s matches column %s, which is not text and would show as it is: put it in column.exclude.list instead", hiding.key, column.Name)
	}
	return hiding.alter(column), nil
}

// applyToKey alters a column of the key, which must neither show what the value hides nor be the same for two rows.
func (r columnRules) applyToKey(table string, column *Column) (rewrite, error) {
	const otherKey = "choose another key with message.key.columns"
	first, hiding, err := r.ruleOf(table, column)
	trial, text := *column, column.Spec.Type == data.TypeString
	cut := first != nil && first.merges && (text || column.Spec.Type == data.TypeBytes) && first.alter(&trial) != nil
	switch {
	case hiding == nil && !cut:
		return nil, err
	case hiding != nil && !text:
		return nil, fmt.Errorf("%s matches column %s, which is in the key and is not text, so it would show as it is: %s, and put it in column.exclude.list", hiding.key, column.Name, otherKey)
	case hiding == nil || hiding.merges:
		return nil, fmt.Errorf("%s matches column %s, which is in the key, so rows would share keys: hash it with column.mask.hash.v2.SHA-256.with.salt.SALT, take it out of that list, or %s",
			cmp.Or(hiding, first).key, column.Name, otherKey)
	}
	column.Length = data.Optional[int]{} // A hash that is cut to a short column's length would merge rows too.
	return hiding.alter(column), nil
}

func (c *Column) addParameter(name, value string) {
	c.Spec.Parameters = append(slices.Clip(c.Spec.Parameters), data.Parameter{Name: name, Value: value})
}

func propagate(c *Column) rewrite {
	const prefix = "__debezium.source.column."
	c.addParameter(prefix+"type", strings.ToUpper(c.TypeName))
	if n, known := c.Length.Get(); known {
		c.addParameter(prefix+"length", strconv.Itoa(n))
	}
	if n, known := c.Scale.Get(); known {
		c.addParameter(prefix+"scale", strconv.Itoa(n))
	}
	if c.Comment != "" {
		c.addParameter(prefix+"comment", c.Comment)
	}
	c.addParameter(prefix+"name", c.Name)
	return nil
}

func mask(length int) func(*Column) rewrite {
	return func(c *Column) rewrite {
		c.addParameter("masked", "true")
		stars := data.String(strings.Repeat("*", length))
		return func(data.Value, *data.Slab) data.Value { return stars }
	}
}

func truncation(limit int) func(*Column) rewrite {
	return func(c *Column) rewrite {
		if length, known := c.Length.Get(); known && length >= 0 && length <= limit {
			return nil
		}
		c.addParameter("truncateLength", strconv.Itoa(limit))
		return func(v data.Value, _ *data.Slab) data.Value {
			switch {
			case len(v.Bytes()) <= limit || c.lacks(v):
				return v
			case v.Kind() == data.KindBytes:
				return data.Bytes(v.Bytes()[:limit])
			default:
				return data.String(cutUnits(v.Text(), limit))
			}
		}
	}
}

// cutUnits returns the first n UTF-16 units of text. Java writes half a pair as a question mark.
func cutUnits(text string, n int) string {
	for i, c := range text {
		switch units := utf16.RuneLen(c); {
		case n == 0:
			return text[:i]
		case n < units:
			return text[:i] + "?"
		default:
			n -= units
		}
	}
	return text
}
