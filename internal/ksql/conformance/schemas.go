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
	"strings"
	"sync"

	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
	"github.com/millrace-cdc/millrace/internal/kafka/broker"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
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

// load registers the schemas that a case gives for a topic.
func (s *schemas) load(ctx context.Context, t topicSpec) error {
	return errors.Join(
		s.loadSubject(ctx, subject(t.Name, true), t.KeyFormat, t.KeySchema, t.KeySchemaID, t.KeySchemaReferences),
		s.loadSubject(ctx, subject(t.Name, false), t.ValueFormat, t.ValueSchema, t.ValueSchemaID, t.ValueSchemaReferences))
}

func (s *schemas) loadSubject(ctx context.Context, subject, formatName string, text json.RawMessage, id int, references []referenceSpec) error {
	if isNull(text) {
		return nil
	}
	if id == 0 {
		s.lastID++
		id = s.lastID
	}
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
