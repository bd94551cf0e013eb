// Package entity holds the bodies of ksqlDB's REST API, which the engine fills, the server sends and the shell shows.
package entity

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The media types of the API.
const (
	MediaJSON      = "application/json"
	MediaV1        = "application/vnd.ksql.v1+json"
	MediaDelimited = "application/vnd.ksqlapi.delimited.v1"
)

// Entity is the result of one statement: a pointer to a struct of this package that embeds [Head].
type Entity interface {
	Common() *Head
	tag() string
}

// Head is what every entity has.
type Head struct {
	Tag           string    `json:"@type"`
	StatementText string    `json:"statementText"`
	Warnings      []Warning `json:"warnings"`
}

// Common implements [Entity].
func (h *Head) Common() *Head { return h }

// Warn adds warnings.
func (h *Head) Warn(messages ...string) {
	for _, message := range messages {
		h.Warnings = append(h.Warnings, Warning{message})
	}
}

// Warning is something unexpected that did not stop a statement.
type Warning struct {
	Message string `json:"message"`
}

// Stamp makes e ready to send as the result of a statement.
func Stamp(e Entity, statement string) {
	e.Common().Tag, e.Common().StatementText = e.tag(), statement
}

// List is the results of several statements.
type List []Entity

// UnmarshalJSON picks each entity's struct by its tag.
func (l *List) UnmarshalJSON(text []byte) error {
	var items []jsontext.Value
	if err := json.Unmarshal(text, &items); err != nil {
		return err
	}
	for _, item := range items {
		var head Head
		if err := json.Unmarshal(item, &head); err != nil {
			return err
		}
		e := blank(head.Tag)
		if e == nil {
			return fmt.Errorf("a result is of the unknown type %q", head.Tag)
		}
		if err := json.Unmarshal(item, e); err != nil {
			return err
		}
		*l = append(*l, e)
	}
	return nil
}

func blank(tag string) Entity {
	for _, e := range []Entity{
		&Command{}, &Notice{}, &Streams{}, &Tables{}, &Topics{}, &TopicsExtended{}, &Queries{}, &Types{}, &Properties{}, &Variables{},
		&Functions{}, &Function{}, &Source{}, &Sources{}, &Explanation{}, &Explanations{}, &TopicAssertion{}, &SchemaAssertion{},
		&CreatedConnector{}, &DroppedConnector{}, &Connectors{}, &ConnectorPlugins{}, &Connector{}, &TerminatedQuery{},
	} {
		if e.tag() == tag {
			return e
		}
	}
	return nil
}

// Marshal writes a body. Empty lists are never null, and maps are in the order of their keys.
func Marshal(body any) ([]byte, error) {
	return json.Marshal(body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// Request is the body of /ksql and /query, which use the first two members, and of /query-stream.
type Request struct {
	KSQL              string                    `json:"ksql,omitempty"`
	StreamsProperties map[string]jsontext.Value `json:"streamsProperties,omitempty"`
	SQL               string                    `json:"sql,omitempty"`
	Properties        map[string]jsontext.Value `json:"properties,omitempty"`
	SessionVariables  map[string]jsontext.Value `json:"sessionVariables,omitempty"`
	// CommandSequenceNumber names a command that must have taken effect first.
	CommandSequenceNumber int64 `json:"commandSequenceNumber,omitzero"`
}

// QueryHeader precedes the rows of /query-stream. A pull query has no id.
type QueryHeader struct {
	QueryID     *string  `json:"queryId"`
	ColumnNames []string `json:"columnNames"`
	ColumnTypes []string `json:"columnTypes"`
}

// ServerInfo is the body of /info.
type ServerInfo struct {
	Server struct {
		Version        string `json:"version"`
		KafkaClusterID string `json:"kafkaClusterId"`
		ServiceID      string `json:"ksqlServiceId"`
		Status         string `json:"serverStatus"`
	} `json:"KsqlServerInfo"`
}
