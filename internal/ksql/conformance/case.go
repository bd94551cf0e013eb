package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/millrace-cdc/millrace/data"
)

type testCase struct {
	ID, Name          string
	Statements        []string
	Properties        map[string]any
	Topics            []topicSpec
	Inputs, Outputs   []recordSpec
	ExpectedException *struct{ Message string }
	Post              post

	unreadable error
}

type topicSpec struct {
	Name                                       string
	Partitions, Replicas                       int
	KeyFormat, ValueFormat                     string
	KeySchema, ValueSchema                     json.RawMessage
	KeySchemaID, ValueSchemaID                 int
	KeySchemaReferences, ValueSchemaReferences []referenceSpec
}

type referenceSpec struct {
	Name, Format string
	Schema       json.RawMessage
}

type recordSpec struct {
	Topic      string
	Key, Value json.RawMessage
	Timestamp  *int64
	Headers    []headerSpec
	Window     any
}

type headerSpec struct {
	Key   string
	Value []byte
}

func (r recordSpec) headers() []data.RawHeader {
	var headers []data.RawHeader
	for _, h := range r.Headers {
		headers = append(headers, data.RawHeader{Name: h.Key, Value: h.Value})
	}
	return headers
}

func readCases(path string) ([]testCase, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct{ Tests []json.RawMessage }
	if err := unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	cases := make([]testCase, len(file.Tests))
	for i, text := range file.Tests {
		cases[i].unreadable = unmarshal(text, &cases[i])
	}
	return cases, nil
}

// unmarshal keeps numbers as text, since their scale counts. No text is null.
func unmarshal(text []byte, into any) error {
	if len(text) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func isNull(text json.RawMessage) bool { return len(text) == 0 || string(text) == "null" }

// check says why the case fails.
func (c *testCase) check(ctx context.Context) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v", panicked)
		}
	}()
	if c.unreadable != nil {
		return c.unreadable
	}
	w, err := newWorld(ctx, c)
	if err != nil {
		return fmt.Errorf("setting up: %w", err)
	}
	defer w.schemas.close()
	if err = w.execute(ctx, c.Statements); err == nil {
		if err = w.feed(ctx, c.Inputs); err == nil {
			err = w.runQueries(ctx) // the expected error may be one that stops a query
		}
	}
	if c.ExpectedException != nil {
		return checkRejection(c.ExpectedException.Message, err)
	}
	if err != nil {
		return err
	}
	if err := w.checkOutputs(ctx, c); err != nil {
		return errors.Join(append([]error{err}, w.failures...)...)
	}
	return w.checkPost(ctx, c.Post)
}
