package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/kafka/broker"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/registry/server"
)

// schemas is an embedded registry of a case's own. Most cases never call it, so it starts with the first call.
type schemas struct {
	registry *format.Registry
	listener *httptest.Server
	stop     func()
	// The ids for schemas and references that come with none. Cases count on the first being 1, 2 and so on.
	lastID, lastReferenceID int
}

func newSchemas() *schemas {
	s := &schemas{stop: func() {}, lastReferenceID: 1_000_000}
	open := sync.OnceValues(func() (http.Handler, error) {
		embedded, err := broker.Start(broker.Config{})
		if err != nil {
			return nil, err
		}
		handler, err := server.Open(context.Background(), []string{embedded.Addr()}, slog.New(slog.DiscardHandler), protoschema.Format{}, document.Format{})
		if err != nil {
			return nil, errors.Join(err, embedded.Close())
		}
		s.stop = func() { handler.Close(); embedded.Close() }
		return handler, nil
	})
	s.listener = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler, err := open(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	s.registry = format.RegistryAt(s.listener.URL)
	return s
}

func (s *schemas) close() {
	s.listener.Close()
	s.stop()
}

// stored is a schema as the registry's API shows it.
type stored struct {
	ID         int         `json:"id"`
	Type       string      `json:"schemaType"`
	Schema     string      `json:"schema"`
	References []reference `json:"references,omitempty"`
}

type reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

func (s *schemas) call(ctx context.Context, method, path string, body, reply any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request := httptest.NewRequestWithContext(ctx, method, path, bytes.NewReader(text))
	request.Header.Set("Content-Type", "application/json")
	response := httptest.NewRecorder()
	s.listener.Config.Handler.ServeHTTP(response, request)
	if response.Code != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, path, response.Body)
	}
	return json.Unmarshal(response.Body.Bytes(), reply)
}

func subject(topic string, key bool) string {
	if key {
		return topic + "-key"
	}
	return topic + "-value"
}

func (s *schemas) latest(ctx context.Context, topic string, key bool) (found stored, err error) {
	err = s.call(ctx, http.MethodGet, "/subjects/"+url.PathEscape(subject(topic, key))+"/versions/latest", nil, &found)
	return found, err
}

// load registers the schemas that a case gives for its topics. Statements name them by the ids that ksqlDB's harness
// happens to give: it goes through the topics in the order of a HashMap, and counts the schemas of declared columns too.
func (s *schemas) load(ctx context.Context, c *testCase) error {
	given, declared := map[string]topicSpec{}, map[string]bool{}
	var names []data.Value
	add := func(t topicSpec) {
		if _, known := given[t.Name]; !known {
			given[t.Name], names = t, append(names, data.String(t.Name), data.Value{})
		}
	}
	for _, t := range c.Topics {
		add(t)
	}
	for _, text := range c.Statements {
		statement, _ := syntax.Parse(text, nil) // a fault shows when the statement is run
		if create, ok := statement.(*syntax.Create); ok && create.As == nil {
			with := propertiesOf(create)
			add(topicSpec{Name: with["KAFKA_TOPIC"]})
			for _, column := range create.Columns {
				key, property := column.Constraint != "", "VALUE_FORMAT"
				if key {
					property = "KEY_FORMAT"
				}
				name, _ := format.Lookup(cmp.Or(with[property], with["FORMAT"]))
				declared[subject(with["KAFKA_TOPIC"], key)] = name.UsesRegistry()
			}
		}
	}
	var faults []error
	load := func(subject, formatName string, text json.RawMessage, id int, references []referenceSpec) {
		if id == 0 && (declared[subject] || !isNull(text)) {
			s.lastID++
		}
		if !isNull(text) {
			faults = append(faults, s.loadSubject(ctx, subject, formatName, text, cmp.Or(id, s.lastID), references))
		}
	}
	for pair := range slices.Chunk(java.HashMapOrder(names, 16), 2) {
		t := given[pair[0].Text()]
		load(subject(t.Name, true), t.KeyFormat, t.KeySchema, t.KeySchemaID, t.KeySchemaReferences)
		load(subject(t.Name, false), t.ValueFormat, t.ValueSchema, t.ValueSchemaID, t.ValueSchemaReferences)
	}
	return errors.Join(faults...)
}

func (s *schemas) loadSubject(ctx context.Context, subject, formatName string, text json.RawMessage, id int, references []referenceSpec) error {
	schema := stored{ID: id, Type: strings.TrimSuffix(strings.ToUpper(cmp.Or(formatName, "AVRO")), "_SR"), Schema: string(text)}
	if schema.Type == "PROTOBUF" {
		if err := json.Unmarshal(text, &schema.Schema); err != nil {
			return err
		}
	}
	for _, r := range references {
		schema.References = append(schema.References, reference{r.Name, r.Name, 1})
		if s.call(ctx, http.MethodGet, "/subjects/"+url.PathEscape(r.Name)+"/versions", nil, new(any)) == nil {
			continue
		}
		s.lastReferenceID++
		if err := s.loadSubject(ctx, r.Name, r.Format, r.Schema, s.lastReferenceID, nil); err != nil {
			return err
		}
	}
	// The registry that the cases were written for takes any id, and checks no compatibility.
	name := url.PathEscape(subject)
	return errors.Join(
		s.call(ctx, http.MethodPut, "/mode/"+name, map[string]string{"mode": "IMPORT"}, new(any)),
		s.call(ctx, http.MethodPost, "/subjects/"+name+"/versions", schema, new(any)),
		s.call(ctx, http.MethodPut, "/mode/"+name, map[string]string{"mode": "READWRITE"}, new(any)),
		s.call(ctx, http.MethodPut, "/config/"+name, map[string]string{"compatibility": "NONE"}, new(any)))
}
