package rest

import (
	"maps"
	"slices"
	"strings"
)

// difference is a way in which Millrace's reply may differ from Java's. Each has a row in docs/compatibility.md.
type difference struct {
	// reduce takes from a reply of either side what may differ.
	reduce func(*outcome)
	// Millrace answers ourCode where Java answers javaCode.
	javaCode, ourCode int
}

// instead is a request that Java mishandles, mostly with a 500 for the client's mistake.
func instead(javaCode, ourCode int) difference {
	return difference{func(o *outcome) { o.ContentType, o.Body = "", nil }, javaCode, ourCode}
}

var (
	// errorType: Java sends some JSON errors without a Content-Type.
	errorType = difference{reduce: func(o *outcome) { o.ContentType = "" }}
	// wording: the message is our own.
	wording = difference{reduce: func(o *outcome) { o.ContentType = ""; blank(o.Body, "message") }}
	// trace: it has a reason and a time, not a Java stack.
	trace = difference{reduce: func(o *outcome) { blank(o.Body, "trace") }}
	// pausedTasks: a connector that starts paused has paused tasks, where Java's has none yet.
	pausedTasks = difference{reduce: func(o *outcome) { delete(object(o.Body), "tasks") }}
	// loggerList: the loggers are those of connector classes.
	loggerList = difference{reduce: func(o *outcome) { o.Body = object(o.Body)["root"] }}

	// pluginList: each build has its own plugins.
	pluginList = difference{reduce: func(o *outcome) {
		o.Body = slices.DeleteFunc(list(o.Body), func(p any) bool {
			class, _ := object(p)["class"].(string)
			return !slices.ContainsFunc([]string{"filestream.", ".RegexRouter", ".HoistField", ".TopicNameMatches", ".JsonConverter", ".SimpleHeaderConverter"},
				func(part string) bool { return strings.Contains(class, part) })
		})
	}}

	// definitions: documentation and layout are our own, and options that do nothing here are left out.
	definitions = difference{reduce: func(o *outcome) {
		shared := map[string]any{}
		for _, d := range list(o.Body) {
			if name, _ := object(d)["name"].(string); slices.Contains(sharedOptions, name) {
				shared[name] = essence(d)
			}
		}
		o.Body = shared
	}}

	// validation is as definitions, and the errors are in our own words.
	validation = difference{reduce: func(o *outcome) {
		body, shared := object(o.Body), map[string]any{}
		for _, option := range list(body["configs"]) {
			value := object(object(option)["value"])
			name, _ := value["name"].(string)
			if faults := len(list(value["errors"])); faults > 0 || slices.Contains(sharedOptions, name) {
				shared[name] = []any{essence(object(option)["definition"]), memberNames(value), value["value"], value["visible"], faults}
			}
		}
		body["configs"], body["groups"] = shared, slices.Contains(list(body["groups"]), any("Common"))
	}}
)

var sharedOptions = []string{"name", "tasks.max", "key.converter", "errors.tolerance", "file", "topic", "topics", "regex", "replacement", "field", "schemas.enable"}

func essence(definition any) []any {
	d := object(definition)
	delete(d, "order") // we send it beside order_in_group
	return []any{d["type"], d["required"], d["default_value"], memberNames(d)}
}

func memberNames(o map[string]any) string { return strings.Join(slices.Sorted(maps.Keys(o)), " ") }

func object(v any) map[string]any {
	o, _ := v.(map[string]any)
	return o
}

func list(v any) []any {
	l, _ := v.([]any)
	return l
}

// blank hides the text of each member of that name, but not that it has one.
func blank(v any, name string) {
	for key, member := range object(v) {
		if text, _ := member.(string); key == name && text != "" {
			object(v)[key] = "TEXT"
		}
		blank(member, name)
	}
	for _, item := range list(v) {
		blank(item, name)
	}
}
