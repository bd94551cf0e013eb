package plugin

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Options declares options and reads them from one config, in one step: each
// method records a [Definition] and returns the option's value. A wrong value
// is recorded as a fault and the default is returned, so that one pass finds every fault.
//
// As in Connect, values are trimmed. An empty number, boolean or choice is the default.
type Options struct {
	*reading
	prefix, group string
}

// reading is what an Options shares with those made by Sub and Group.
type reading struct {
	config      map[string]string
	used        map[string]bool
	definitions []Definition
	faults      Faults
	notices     Faults
}

// NewOptions starts reading a config.
func NewOptions(config map[string]string) *Options {
	return &Options{reading: &reading{config: config, used: map[string]bool{}}}
}

// Sub returns a view in which every key stands behind prefix.
func (o *Options) Sub(prefix string) *Options { return &Options{o.reading, o.prefix + prefix, o.group} }

// Group returns a view whose options are shown under a heading.
func (o *Options) Group(heading string) *Options { return &Options{o.reading, o.prefix, heading} }

// Key returns key as it stands in the config, for messages that name another option.
func (o *Options) Key(key string) string { return o.prefix + key }

// Has reports whether the config gives key, even as empty.
func (o *Options) Has(key string) bool {
	_, ok := o.config[o.prefix+key]
	return ok
}

// Fault records what is wrong with key and how to fix it. Only a key's first fault
// is kept, so a check need not ask whether the value could be parsed.
func (o *Options) Fault(key, format string, args ...any) {
	key = o.prefix + key
	if !slices.ContainsFunc(o.faults, func(f Fault) bool { return f.Key == key }) {
		o.faults.Add(key, format, args...)
	}
}

// Notice records something about key that is worth a line in the log.
func (o *Options) Notice(key, format string, args ...any) {
	o.notices.Add(o.prefix+key, format, args...)
}

// declare records d, and returns the option's text and whether the config gives it.
func (o *Options) declare(d *Definition, traits []Trait) (text string, given bool) {
	d.min, d.max, d.Group = math.MinInt64, math.MaxInt64, o.group
	for _, trait := range traits {
		trait(d)
	}
	for _, key := range append([]string{d.Key}, d.OldKeys...) {
		value, ok := o.config[o.prefix+key]
		o.used[o.prefix+key] = true
		switch value = strings.TrimSpace(value); {
		case ok && !given:
			text, given = value, true
		case ok && value != text:
			o.Fault(key, "is an older name of %s, which has another value: remove one of them", o.Key(d.Key))
		}
	}
	if d.Required && text == "" {
		o.Fault(d.Key, "is required. %s", d.Doc)
	}
	full := *d
	full.Key, full.OldKeys = o.prefix+d.Key, nil
	for _, key := range d.OldKeys {
		full.OldKeys = append(full.OldKeys, o.prefix+key)
	}
	o.definitions = append(o.definitions, full)
	return text, given
}

// String declares a text option.
func (o *Options) String(key, byDefault, doc string, traits ...Trait) string {
	text, given := o.declare(&Definition{Key: key, Type: TypeString, Doc: doc, Default: byDefault, HasDefault: true}, traits)
	if !given {
		return byDefault
	}
	return text
}

// Secret declares an option that is masked wherever it is shown.
func (o *Options) Secret(key, doc string, traits ...Trait) Secret {
	text, _ := o.declare(&Definition{Key: key, Type: TypePassword, Doc: doc}, traits)
	return NewSecret(text)
}

// List declares a comma-separated list, with its default in that form. Empty items are left out.
func (o *Options) List(key, byDefault, doc string, traits ...Trait) []string {
	var items []string
	for item := range strings.SplitSeq(o.String(key, byDefault, doc, append([]Trait{ShownAs(TypeList)}, traits...)...), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Choice declares an option with fixed values. Letter case is ignored, and the result is spelled as in choices.
func (o *Options) Choice(key, byDefault string, choices []string, doc string, traits ...Trait) string {
	text := o.String(key, byDefault, doc, append([]Trait{Offering(choices...)}, traits...)...)
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
		return choices[i]
	}
	if text != "" && text != byDefault {
		o.Fault(key, "%q is not allowed: use one of %s", text, strings.Join(choices, ", "))
	}
	return byDefault
}

// Bool declares a boolean option.
func (o *Options) Bool(key string, byDefault bool, doc string, traits ...Trait) bool {
	traits = append([]Trait{ShownAs(TypeBoolean), Offering()}, traits...)
	return o.Choice(key, strconv.FormatBool(byDefault), []string{"true", "false"}, doc, traits...) == "true"
}

// Long declares a 64-bit integer option.
func (o *Options) Long(key string, byDefault int64, doc string, traits ...Trait) int64 {
	d := Definition{Key: key, Type: TypeLong, Doc: doc, Default: strconv.FormatInt(byDefault, 10), HasDefault: true}
	text, _ := o.declare(&d, traits)
	switch n, err := strconv.ParseInt(text, 10, 64); {
	case text == "":
	case err != nil:
		o.Fault(key, "%q is not a whole number: write digits only, such as %d", text, max(byDefault, d.min))
	case n < d.min:
		o.Fault(key, "%d is too small: use %d or more", n, d.min)
	case n > d.max:
		o.Fault(key, "%d is too large: use %d or less", n, d.max)
	default:
		return n
	}
	return byDefault
}

// Int declares a 32-bit integer option.
func (o *Options) Int(key string, byDefault int, doc string, traits ...Trait) int {
	return int(o.Long(key, int64(byDefault), doc, append([]Trait{ShownAs(TypeInt), int32Range}, traits...)...))
}

// Millis declares a duration given in milliseconds. It may not be negative unless [AtLeast] says so.
func (o *Options) Millis(key string, byDefault time.Duration, doc string, traits ...Trait) time.Duration {
	const century = int64(100 * 365 * 24 * time.Hour / time.Millisecond) // Java's "for ever" would overflow
	n := o.Long(key, byDefault.Milliseconds(), doc, append([]Trait{AtLeast(0)}, traits...)...)
	return time.Duration(min(n, century)) * time.Millisecond
}

// Prefixed declares a family of keys, and returns those that no earlier declaration took, without the prefix.
func (o *Options) Prefixed(prefix, doc string, traits ...Trait) map[string]string {
	o.declare(&Definition{Key: prefix, Type: TypeString, Doc: doc, Prefix: true}, traits)
	family := map[string]string{}
	for key, value := range o.config {
		if rest, ok := strings.CutPrefix(key, o.prefix+prefix); ok && !o.used[key] {
			o.used[key] = true
			family[rest] = strings.TrimSpace(value)
		}
	}
	return family
}

// Ignore declares Java options that have no meaning here, and why. A key that ends in a dot is a family.
func (o *Options) Ignore(why string, keys ...string) {
	o.unsupported(Ignored, why, keys, func(key string) { o.Notice(key, "has no effect: %s", why) })
}

// Refuse declares Java options that cannot be honoured, with the reason and the way out.
// An empty value passes. A key that ends in a dot is a family.
func (o *Options) Refuse(why string, keys ...string) {
	o.unsupported(Refused, why, keys, func(key string) { o.Fault(key, "is not supported: %s", why) })
}

func (o *Options) unsupported(support Support, why string, keys []string, report func(key string)) {
	mark := func(d *Definition) { d.Support = support }
	for _, key := range keys {
		if !strings.HasSuffix(key, ".") {
			if o.String(key, "", why, mark, NoDefault) != "" {
				report(key)
			}
			continue
		}
		for rest, value := range o.Prefixed(key, why, mark) {
			if value != "" {
				report(key + rest)
			}
		}
	}
}

// Definitions returns what has been declared so far, in order.
func (o *Options) Definitions() []Definition { return o.definitions }

// Finish ends the reading. It returns the faults and the notices, among them one for each key that nobody declared.
func (o *Options) Finish() (faults, notices Faults) {
	root := &Options{reading: o.reading}
	known := o.knownKeys()
	for i, key := range o.unknownKeys() {
		if i == maxHints {
			known = nil
		}
		hint := ""
		if nearest := Nearest(key, known); nearest != "" {
			hint = fmt.Sprintf("; did you mean %s?", nearest)
		}
		if GuardsData(key) {
			root.Fault(key, "is not a known option, and ignoring one about security or filtering could expose data: correct or remove it%s", hint)
		} else {
			root.Notice(key, "is not a known option and has no effect%s", hint)
		}
	}
	return o.faults, o.notices
}
