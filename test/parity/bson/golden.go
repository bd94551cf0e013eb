package bson

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Golden reads recorded cases.
func Golden[T any](t *testing.T, path string) (cases []T) {
	packed, err := os.ReadFile(path)
	must(t, err)
	text, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	must(t, json.NewDecoder(text).Decode(&cases))
	return cases
}

// Record writes cases for [Golden], if the run is to record them and has not failed.
func Record[T any](t *testing.T, path string, cases []T) {
	if os.Getenv("MILLRACE_GOLDEN") != "1" || t.Failed() {
		return
	}
	var packed bytes.Buffer
	text := gzip.NewWriter(&packed)
	must(t, json.NewEncoder(text).Encode(cases))
	must(t, text.Close())
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
