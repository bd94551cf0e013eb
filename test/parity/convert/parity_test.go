//go:build integration

package convert_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"testing"

	"github.com/millrace-cdc/millrace/test/parity/wire"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestSameAnswersAsJava(t *testing.T) {
	g := newGenerator(t)
	var questions []question
	var sampled []bool
	for _, group := range []struct {
		questions []question
		recorded  int
	}{
		{g.typedJSON(4000), 900},
		{g.schemalessJSON(1500), 300},
		{g.oddJSON(), 1000},
		{g.text(1500), 250},
		{g.binary(), 1000},
		{g.headers(2500), 600},
		{g.doubles(1000), 6},
		{g.mapOrders(1500), 120},
		{g.decimals(2000), 150},
	} {
		for i, q := range group.questions {
			questions, sampled = append(questions, q), append(sampled, i < group.recorded)
		}
	}
	var golden wire.Writer
	failures := 0
	for i, want := range askJava(t, questions) {
		questions[i].check(t, want)
		if !want.ok {
			failures++
		}
		if sampled[i] {
			questions[i].write(&golden)
			want.write(&golden)
		}
	}
	t.Logf("%d questions, of which Java fails on %d", len(questions), failures)
	if failures > len(questions)/5 {
		t.Error("too few questions have a result to compare")
	}
	if os.Getenv("MILLRACE_GOLDEN") == "1" && !t.Failed() {
		var file bytes.Buffer
		zipped, err := gzip.NewWriterLevel(&file, gzip.BestCompression)
		must(t, err)
		_, err = zipped.Write(golden.Output())
		must(t, err)
		must(t, zipped.Close())
		must(t, os.WriteFile(goldenFile, file.Bytes(), 0o644))
	}
}

func (q question) write(w *wire.Writer) {
	w.Text(q.operation)
	w.Config(q.config)
	w.Data(q.schema, q.input)
}

func askJava(t *testing.T, questions []question) (answers []answer) {
	var w wire.Writer
	for _, q := range questions {
		q.write(&w)
	}
	r := wire.NewReader(rig.Output(t, rig.Java(t, "wire.ConvertOracle"), w.Output()))
	for range questions {
		answers = append(answers, readAnswer(r))
	}
	must(t, r.Err())
	return answers
}
