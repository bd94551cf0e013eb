package topics

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/plugin"
)

// properties are the --property flags that shape lines of text.
type properties struct {
	*plugin.Options
	given map[string]string
}

// readProperties runs declare on the flags, and reports every wrong one.
func readProperties(cmd *cobra.Command, pairs []string, declare func(properties)) error {
	given, err := keyValues("--property", pairs)
	if err != nil {
		return err
	}
	o := plugin.NewOptions(given)
	declare(properties{o, given})
	faults, notices := o.Finish()
	printNotices(cmd, notices)
	return faults.Err()
}

func (p properties) flag(key string, byDefault bool) bool { return p.Bool(key, byDefault, "") }

// text keeps white space, which Options trims, and reads \t and \n, which are awkward in a shell.
func (p properties) text(key, byDefault string) string {
	if p.String(key, "", ""); !p.Has(key) {
		return byDefault
	}
	return strings.NewReplacer(`\t`, "\t", `\n`, "\n").Replace(p.given[key])
}

func (p properties) separator(key, byDefault string) []byte {
	text := p.text(key, byDefault)
	if text == "" {
		p.Fault(key, "is empty: give the text that separates the parts")
	}
	return []byte(text)
}
