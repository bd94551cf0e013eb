package rest

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace"
	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/test/rest/filestream"
)

// call is one step of the script.
type call struct {
	request, body, contentType string
	// await repeats a GET until its body has these texts.
	await []string
	// differs is the documented difference that applies, if any.
	differs difference
}

// outcome is a reply without what must vary between two workers.
type outcome struct {
	Request     string `json:"request"`
	Code        int    `json:"code"`
	ContentType string `json:"content_type,omitempty"`
	Location    string `json:"location,omitempty"`
	Body        any    `json:"body"`
}

// varying matches the members whose values belong to one build, cluster or moment.
var varying = regexp.MustCompile(`"(version|commit|kafka_cluster_id|last_modified)":("[^"]+"|\d+)`)

// play runs the script on a worker that has no connectors, and whose Kafka has no topic "lines".
func play(t *testing.T, workerURL string) (outcomes []outcome) {
	dir := t.TempDir()
	apitest.Must(t, os.WriteFile(filepath.Join(dir, "in.txt"), []byte("one\ntwo\nthree\n"), 0o600))
	neutral := strings.NewReplacer(dir, "DIR", strings.TrimPrefix(workerURL, "http://"), "WORKER")
	for _, c := range script() {
		client := apitest.Client{T: t, URL: workerURL}.With("Connection", "close") // Java hangs up unannounced after some errors
		if c.contentType != "" {
			client = client.With("Content-Type", c.contentType)
		}
		var reply apitest.Reply
		switch {
		case c.await != nil:
			reply = client.Await(strings.TrimPrefix(c.request, "GET "), c.await...)
		case c.body != "":
			reply = client.Do(c.request, strings.ReplaceAll(c.body, "DIR", dir))
		default:
			reply = client.Do(c.request, nil)
		}
		o := outcome{Request: c.request, Code: reply.Code, ContentType: reply.Header.Get("Content-Type")}
		var err error
		o.Location, err = url.PathUnescape(neutral.Replace(reply.Header.Get("Location")))
		apitest.Must(t, err)
		if text := varying.ReplaceAllString(neutral.Replace(reply.Body), `"$1":"ANY"`); json.Unmarshal([]byte(text), &o.Body) != nil {
			o.Body = text
		}
		if c.differs.reduce != nil {
			c.differs.reduce(&o)
		}
		outcomes = append(outcomes, o)
	}
	return outcomes
}

const goldenFile = "testdata/java.jsonl"

// lines has one outcome on each line.
func lines(t *testing.T, outcomes []outcome) (text string) {
	for _, o := range outcomes {
		line, err := json.Marshal(o)
		apitest.Must(t, err)
		text += string(line) + "\n"
	}
	return text
}

// compare checks Millrace's outcomes against the lines of Java's.
func compare(t *testing.T, java string, ours []outcome) {
	calls, javaLines := script(), slices.Collect(strings.Lines(java))
	if len(javaLines) != len(calls) {
		t.Fatalf("the script has %d calls, and Java's replies are %d: run make golden", len(calls), len(javaLines))
	}
	for i, c := range calls {
		var want outcome
		apitest.Must(t, json.Unmarshal([]byte(javaLines[i]), &want))
		if want.Code == c.differs.javaCode {
			want.Code = c.differs.ourCode
		}
		if got := lines(t, ours[i:i+1]); got != lines(t, []outcome{want}) {
			t.Errorf("call %d, with the body %.200s\n    Java %sMillrace %s", i, c.body, javaLines[i], got)
		}
	}
}

func TestRecordedJavaReplies(t *testing.T) {
	java, err := os.ReadFile(goldenFile)
	apitest.Must(t, err)
	w := apitest.Start(t, append(millrace.Plugins(), filestream.Types()...), nil)
	compare(t, string(java), play(t, w.URL))
}
