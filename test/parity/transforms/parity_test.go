//go:build integration

package transforms

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

func TestSameAnswersAsJava(t *testing.T) {
	g := &generator{t, rand.New(rand.NewPCG(1, 2))}
	regexes, dates := g.regexCases(4000), g.dateCases(3000)
	plugins := g.pluginCases(60, 12)
	askJava(t, rig.JVM{}, regexes, dates, plugins)
	Check(t, slices.Concat(regexes, dates, plugins))

	if os.Getenv("MILLRACE_GOLDEN") == "1" && !t.Failed() {
		record(t, "internal/java/testdata/patterns.json.gz", slices.Concat(regexes[:400], dates[:150]))
		record(t, "internal/transform/testdata/java.json.gz", plugins[:235])
	}
}

// askJava fills in Java's answers.
func askJava(t *testing.T, jvm rig.JVM, groups ...[]Case) {
	var questions bytes.Buffer
	for _, c := range slices.Concat(groups...) {
		must(t, json.NewEncoder(&questions).Encode(c))
	}
	answers := json.NewDecoder(bytes.NewReader(rig.Output(t, jvm.Command(t, "wire.TransformOracle"), questions.Bytes())))
	for _, cases := range groups {
		for i := range cases {
			must(t, answers.Decode(&cases[i]))
		}
	}
}

func record(t *testing.T, path string, cases []Case) {
	var file bytes.Buffer
	text, err := gzip.NewWriterLevel(&file, gzip.BestCompression)
	must(t, err)
	must(t, json.NewEncoder(text).Encode(cases))
	must(t, text.Close())
	path = filepath.Join(rig.Root(t), path)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, file.Bytes(), 0o644))
}

type generator struct {
	t *testing.T
	*rand.Rand
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// repeat joins from least to most results of part.
func (g *generator) repeat(least, most int, part func() string) (text string) {
	for range least + g.IntN(most-least+1) {
		text += part()
	}
	return text
}

func (g *generator) encode(v any) json.RawMessage {
	text, err := json.Marshal(v)
	must(g.t, err)
	return text
}
