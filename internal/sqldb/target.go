package sqldb

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// Target is a database as a config names it, for a dialect to translate. The
// dialect takes each property that it knows, which makes an allow-list: of those
// left over, the ones about security are refused and the others get a notice.
// No message shows a property's value.
type Target struct {
	Settings
	// Subprotocol is in lower case, and URL is what follows "jdbc:subprotocol:".
	Subprotocol string
	URL         string
	User        string
	Password    plugin.Secret

	options    *plugin.Options
	properties map[string]*property // by name in lower case
}

type property struct {
	name, value string
	key         string // the option that gave it
	taken       bool
}

// NewTarget returns the target of a connector whose driver properties are options that start with prefix.
func NewTarget(o *plugin.Options, prefix string, properties map[string]string) *Target {
	t := &Target{options: o}
	t.setAll(prefix, properties)
	return t
}

func (t *Target) setAll(prefix string, properties map[string]string) {
	for name, value := range properties {
		t.set(name, value, prefix+name)
	}
}

// SetFromOption gives a property that the option key stands for.
func (t *Target) SetFromOption(name, value, key string) { t.set(name, value, key) }

func (t *Target) set(name, value, key string) {
	if t.properties == nil {
		t.properties = map[string]*property{}
	}
	t.properties[strings.ToLower(name)] = &property{name: name, value: value, key: key}
}

var propertyName = regexp.MustCompile(`^[A-Za-z_][\w.-]{0,63}$`)

// SetFromURL gives a property that the URL holds, unless name cannot be a property's.
func (t *Target) SetFromURL(name, value string) (ok bool) {
	if ok = propertyName.MatchString(name); ok {
		t.set(name, value, URLKey)
	}
	return ok
}

// CutQuery reads the properties in "?name=value&…" and returns the URL without them.
func (t *Target) CutQuery() string {
	address, query, _ := strings.Cut(t.URL, "?")
	for pair := range strings.SplitSeq(query, "&") {
		name, escaped, valued := strings.Cut(pair, "=")
		value, err := url.QueryUnescape(escaped)
		switch {
		case pair == "":
		case err != nil || !valued && name != "ssl" || !t.SetFromURL(name, value):
			// Such a piece is often the tail of a password, so it is not shown.
			t.BadURL("has a property that is not name=value: write & in a value as %26, and % as %25")
		}
	}
	return address
}

// BadURL reports what is wrong with the URL, and the fix.
func (t *Target) BadURL(message string) { t.options.Fault(URLKey, "%s", message) }

// BadProperty reports what is wrong with a property that was given, and the fix.
func (t *Target) BadProperty(name, message string) {
	p := t.properties[strings.ToLower(name)]
	t.options.Fault(p.key, "property %s %s", p.name, message)
}

// Take returns a property's value, and whether it was given.
func (t *Target) Take(name string) (value string, given bool) {
	p := t.properties[strings.ToLower(name)]
	if p == nil {
		return "", false
	}
	p.taken = true
	return p.value, true
}

// Text returns a property's value, or the default.
func (t *Target) Text(name, byDefault string) string {
	if value, given := t.Take(name); given {
		return value
	}
	return byDefault
}

// Choice returns a property with fixed values, spelled as in choices.
func (t *Target) Choice(name, byDefault string, choices ...string) string {
	value, given := t.Take(name)
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, value) }); given && i >= 0 {
		return choices[i]
	}
	if given {
		t.BadProperty(name, "must be one of "+strings.Join(choices, ", "))
	}
	return byDefault
}

// Bool returns a property that is true or false, or yes or no.
func (t *Target) Bool(name string, byDefault bool) bool {
	value := t.Choice(name, strconv.FormatBool(byDefault), "true", "false", "yes", "no")
	return value == "true" || value == "yes"
}

// Count returns a property that is a whole number and not negative.
func (t *Target) Count(name string, byDefault int) int {
	n, err := strconv.ParseUint(t.Text(name, strconv.Itoa(byDefault)), 10, 31)
	if err != nil {
		t.BadProperty(name, "must be a whole number, 0 or more")
	}
	return int(n)
}

// ReportUnknown reports the properties that nobody took.
func (t *Target) ReportUnknown(product string) {
	for _, name := range slices.Sorted(maps.Keys(t.properties)) {
		switch p := t.properties[name]; {
		case p.taken:
		case guardsAccess(name):
			t.BadProperty(name, "is not supported for "+product+", and ignoring one about security could expose data: remove it")
		default:
			t.options.Notice(p.key, "property %s has no effect on %s connections", p.name, product)
		}
	}
}

func guardsAccess(name string) bool {
	return plugin.GuardsData(name) || slices.ContainsFunc(
		[]string{"auth", "gss", "sspi", "kerberos", "jaas", "spnego", "scram", "cipher", "key", "passw", "socketfactory", "proxy"},
		func(word string) bool { return strings.Contains(name, word) })
}
