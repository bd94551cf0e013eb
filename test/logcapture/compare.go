// Package logcapture holds what the tests of the connectors that read a database's log have in common.
package logcapture

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// Lane returns the options that put lane and a dot before each topic's name, so that two workers can run the same connector.
func Lane(lane string) rig.Props {
	return rig.Props{
		"transforms": "lane", "transforms.lane.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.lane.regex": ".*", "transforms.lane.replacement": lane + ".$0",
	}
}

// The clocks of an envelope and of a heartbeat, and the run's id.
var clocks = regexp.MustCompile(`("op":"\w","ts_ms":)\d+(?:,"ts_us":\d+,"ts_ns":\d+)?|("payload":\{"ts_ms":)\d+|(runId=)[\w-]+`)

// Render returns a record's key, value and headers on a line each, with 0 for the clocks and the run's id.
func Render(r *kgo.Record) string {
	text := fmt.Sprintf("%s\n%s\n", r.Key, r.Value)
	for _, h := range r.Headers {
		text += fmt.Sprintf("%s=%s ", h.Key, h.Value)
	}
	return clocks.ReplaceAllString(text, "$1$2${3}0")
}

// Compare requires two lanes' rendered records to be equal. It shows the first difference at each place in their JSON.
func Compare(t *testing.T, topic string, a, b []string) {
	t.Helper()
	if len(a) != len(b) || len(a) == 0 {
		t.Errorf("%s has %d records in lane a and %d in lane b", topic, len(a), len(b))
	}
	const most = 40
	shown := map[string]bool{}
	for i := range min(len(a), len(b)) {
		if a[i] == b[i] {
			continue
		}
		x, y := flatten(a[i]), flatten(b[i])
		paths := slices.Concat(slices.Sorted(maps.Keys(x)), slices.Sorted(maps.Keys(y)))
		if paths = slices.DeleteFunc(paths, func(path string) bool { return x[path] == y[path] }); len(paths) == 0 {
			at := 0
			for at < min(len(a[i]), len(b[i])) && a[i][at] == b[i][at] {
				at++
			}
			at = max(at-100, 0)
			paths, x["bytes"], y["bytes"] = []string{"bytes"}, a[i][at:], b[i][at:]
		}
		for _, path := range paths {
			if !shown[path] && len(shown) < most {
				shown[path] = true
				t.Errorf("%s, record %d, %s:\nlane a: %.400s\nlane b: %.400s", topic, i, path, x[path], y[path])
			}
		}
	}
}

// flatten returns the parts of a rendered record by their paths, down to a column's value or schema.
func flatten(record string) map[string]string {
	parts := map[string]string{}
	var walk func(path string, text []byte, depth int)
	walk = func(path string, text []byte, depth int) {
		var members map[string]json.RawMessage
		var fields []json.RawMessage
		if depth == 0 || json.Unmarshal(text, &members) != nil || members == nil || members["type"] != nil && members["fields"] == nil {
			parts[path] = string(text)
			return
		}
		if json.Unmarshal(members["fields"], &fields) == nil {
			delete(members, "fields")
		}
		for i, field := range fields {
			var named struct{ Field string }
			if json.Unmarshal(field, &named) != nil {
				named.Field = fmt.Sprint(i)
			}
			members[named.Field] = field
		}
		for name, member := range members {
			walk(path+"."+name, member, depth-1)
		}
	}
	for i, line := range strings.SplitN(record, "\n", 3) {
		walk([...]string{"key", "value", "headers"}[i], []byte(line), 3)
	}
	return parts
}
