package reference

import (
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// tables lists the honoured options one to a row, and the others by their reason.
func tables(definitions []plugin.Definition) string {
	var honoured, reasons []string
	keysFor := map[string][]string{}
	seen := map[string]bool{}
	for _, d := range definitions {
		key := d.Key
		if d.Prefix {
			key += "*"
		}
		if seen[key] {
			continue
		}
		seen[key] = true
		if d.Support == plugin.Honoured {
			honoured = append(honoured, row("`"+key+"`", defaultOf(d), meaning(d)))
			continue
		}
		reason := map[plugin.Support]string{plugin.Ignored: "No effect: ", plugin.Refused: "Refused: "}[d.Support] + d.Doc
		if !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
		keysFor[reason] = append(keysFor[reason], key)
	}

	var text strings.Builder
	if len(honoured) > 0 {
		text.WriteString("\n| Option | Default | Meaning |\n|---|---|---|\n" + strings.Join(honoured, ""))
	}
	if len(reasons) > 0 {
		text.WriteString("\n| Not honoured | Why |\n|---|---|\n")
	}
	for _, reason := range reasons {
		text.WriteString(row(codeList(keysFor[reason]), reason))
	}
	return text.String()
}

func defaultOf(d plugin.Definition) string {
	switch {
	case d.Required:
		return "required"
	case d.HasDefault && d.Default != "":
		return "`" + d.Default + "`"
	default:
		return ""
	}
}

const fewClasses = 3

func meaning(d plugin.Definition) string {
	text := d.Doc
	// Classes are listed where the default is a choice among a few, but not where they are this build's plugins.
	listed := d.Type != plugin.TypeClass || len(d.Choices) > 1 && len(d.Choices) <= fewClasses && d.Default != ""
	if listed && slices.ContainsFunc(d.Choices, func(choice string) bool { return !strings.Contains(text, "`"+choice+"`") }) {
		text += " Values: " + codeList(d.Choices) + "."
	}
	if len(d.OldKeys) > 0 {
		text += " Also accepted as " + codeList(d.OldKeys) + "."
	}
	return text
}

func row(cells ...string) string {
	for i, cell := range cells {
		spans := strings.Split(strings.NewReplacer("|", `\|`, "\n", " ").Replace(cell), "`")
		for prose := 0; prose < len(spans); prose += 2 {
			spans[prose] = strings.ReplaceAll(spans[prose], "<", `\<`) // or <topic> would vanish as an HTML tag
		}
		cells[i] = strings.Join(spans, "`")
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func codeList(items []string) string { return "`" + strings.Join(items, "`, `") + "`" }
