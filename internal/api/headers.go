package api

import (
	"encoding/csv"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

// headerRule adds a header to every reply.
type headerRule struct{ action, name, value string }

var headerRuleSyntax = regexp.MustCompile(`^(?i)(set|add|setDate|addDate)\s+([\w-]+)\s*:\s*(\P{Cc}*)$`)

func declareHeaders(o *plugin.Options) (rules []headerRule) {
	const key = "response.http.headers.config"
	text := o.String(key, "", "Headers for every reply, as comma-separated rules `ACTION Name: value`. The action is `set`, `add`, "+
		"or `setDate` or `addDate` with milliseconds from now. Put a rule that holds a comma in double quotes.")
	if text == "" {
		return nil
	}
	reader := csv.NewReader(strings.NewReader(strings.NewReplacer("\n", " ", "\r", " ").Replace(text)))
	reader.TrimLeadingSpace, reader.LazyQuotes = true, true
	items, _ := reader.Read() // one line with lazy quotes is always valid
	for _, item := range items {
		parts := headerRuleSyntax.FindStringSubmatch(strings.TrimSpace(item))
		if parts == nil {
			o.Fault(key, "%q is not a rule: write it as in \"set X-Frame-Options: DENY\"", item)
			continue
		}
		rule := headerRule{strings.ToLower(parts[1]), parts[2], parts[3]}
		if _, err := strconv.ParseInt(rule.value, 10, 64); err != nil && rule.isDate() {
			o.Fault(key, "%q needs a number of milliseconds as its value", item)
		}
		rules = append(rules, rule)
	}
	return rules
}

func (r headerRule) isDate() bool { return strings.HasSuffix(r.action, "date") }

func withHeaders(rules []headerRule, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, rule := range rules {
			if rule.isDate() {
				millis, _ := strconv.ParseInt(rule.value, 10, 64) // checked when it was declared
				rule.value = time.UnixMilli(time.Now().UnixMilli() + millis).UTC().Format(http.TimeFormat)
			}
			if strings.HasPrefix(rule.action, "set") {
				w.Header().Del(rule.name)
			}
			w.Header().Add(rule.name, rule.value)
		}
		next.ServeHTTP(w, r)
	})
}
