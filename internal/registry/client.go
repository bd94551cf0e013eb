package registry

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// The subject name strategies.
const (
	byTopic          = "TopicNameStrategy"
	byRecord         = "RecordNameStrategy"
	byTopicAndRecord = "TopicRecordNameStrategy"
)

// Client finds the schemas of one converter, and like it serves one goroutine at
// a time. Its errors are classed. A converter keeps what it compiles from an
// answer, in a [data.Plans], rather than ask for each record.
type Client struct {
	*connection
	format   Format
	part     string // "key" or "value"
	idHeader string // "" if headers are not read
	strategy string

	autoRegister, normalize bool
	useID                   int
	strictID                bool
	useLatest, strictLatest bool

	byID       data.Plans[ID, *Schema]
	referenced data.Plans[sr.SchemaReference, sr.Schema]
}

// Schema is a schema in the registry.
type Schema struct {
	// Parsed is what the client's Format made of it.
	Parsed Parsed
	ID     int
	// Version is its version in the subject, where that is known.
	Version data.Optional[int32]
	stored  sr.Schema
}

// Conflict is the registry's refusal of a schema that cannot read the subject's latest.
type Conflict struct {
	error
	// Latest is the caller's own copy.
	Latest Parsed
}

func (c *Conflict) Unwrap() error { return c.error }

// answer is any reply that describes a schema. The library's type lacks
// encoding rules, which must not be overlooked.
type answer struct {
	sr.SubjectSchema
	RuleSet map[string]any `json:"ruleSet"`
}

// PicksSchema reports whether the config picks the schema for writing, so that the record's own is neither registered nor looked up.
func (c *Client) PicksSchema() bool { return !c.autoRegister && (c.useID >= 0 || c.useLatest) }

// ForWriting returns the schema with which a topic's records of schema own are
// written, registering own if the config says so. If the result's Parsed is not own, the config
// picked another, and the converter must write in that one or refuse.
func (c *Client) ForWriting(ctx context.Context, topic string, own Parsed) (*Schema, error) {
	subject, err := c.subject(topic, own.Name())
	if err != nil {
		return nil, err
	}
	var schema *Schema
	var strictKey string
	switch {
	case !c.PicksSchema():
		schema, err = c.own(ctx, subject, own)
	case c.useID >= 0:
		if schema, err = c.fetch(ctx, subject, ID{Number: c.useID}); c.strictID {
			strictKey = "id.compatibility.strict"
		}
	default:
		if schema, err = c.latest(ctx, subject); c.strictLatest {
			strictKey = "latest.compatibility.strict"
		}
	}
	if err == nil && strictKey != "" {
		if problems := schema.Parsed.CannotRead(own); len(problems) > 0 {
			err = plugin.BadRecord(fmt.Errorf("the schema of id %d cannot read the record's own (%s): register one that can, or set %s=false",
				schema.ID, strings.Join(problems, "; "), strictKey))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("subject %q: %w", subject, err)
	}
	return schema, nil
}

func (c *Client) own(ctx context.Context, subject string, own Parsed) (*Schema, error) {
	stored := sr.Schema{Schema: own.Text(false), Type: c.format.Type()}
	path := subjectPath(subject)
	if c.autoRegister {
		path += "/versions"
	}
	posting := ctx
	if c.normalize {
		posting = sr.WithParams(ctx, sr.Normalize)
	}
	a, err := c.ask(posting, http.MethodPost, path, stored)
	switch {
	case err == nil:
		return &Schema{Parsed: own, ID: a.ID}, nil
	case refusedWith(err, http.StatusNotFound):
		return nil, fmt.Errorf("%w: register the record's schema, or set auto.register.schemas or use.latest.version", err)
	case refusedWith(err, http.StatusConflict):
		// Confluent's message gives a field's position but not its name.
		if latest, failure := c.latest(ctx, subject); failure == nil {
			if problems := own.CannotRead(latest.Parsed); len(problems) > 0 {
				return nil, &Conflict{fmt.Errorf("the record's schema cannot read the latest one (%s): %w", strings.Join(problems, "; "), err), latest.Parsed}
			}
		}
	}
	return nil, err
}

// Stream is the records of one topic that have one schema id. A converter compiles a reader for each.
type Stream struct {
	Topic string
	ID    ID
}

// ForReading is [Client.Writer] and then [Client.Reader], for a format in which a schema describes one type.
func (c *Client) ForReading(ctx context.Context, s Stream) (written, wanted *Schema, err error) {
	if written, err = c.Writer(ctx, s.Topic, s.ID); err != nil {
		return nil, nil, err
	}
	wanted, err = c.Reader(ctx, s.Topic, written.Parsed.Name(), written)
	return written, wanted, err
}

// Writer returns the schema with which a record of a topic was written.
func (c *Client) Writer(ctx context.Context, topic string, id ID) (*Schema, error) {
	subject, place := "", fmt.Sprintf("topic %q", topic) // other strategies need the schema to name the subject
	if c.strategy == byTopic {
		subject = topic + "-" + c.part
		place = fmt.Sprintf("subject %q", subject)
	}
	schema, err := c.byID.Get(id, func(id ID) (*Schema, error) { return c.fetch(ctx, subject, id) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	return schema, nil
}

// Reader returns the schema, with its Version, in which records of writer are presented: the
// latest if use.latest.version is set, or else writer's own. The name is that of the record's type.
func (c *Client) Reader(ctx context.Context, topic, name string, writer *Schema) (*Schema, error) {
	subject, err := c.subject(topic, name)
	if err != nil {
		return nil, err
	}
	reader := new(*writer)
	if c.useLatest {
		reader, err = c.latest(ctx, subject)
	} else {
		var found *answer
		found, err = c.ask(sr.WithParams(ctx, sr.ShowDeleted), http.MethodPost, subjectPath(subject), writer.stored)
		if err == nil {
			reader.Version = data.Some(int32(found.Version))
		} else if refusedWith(err, http.StatusNotFound) {
			err = nil // a mirrored or renamed topic has no subject, and its records are readable all the same
		}
	}
	if err != nil {
		return nil, fmt.Errorf("subject %q: %w", subject, err)
	}
	return reader, nil
}

func (c *Client) subject(topic, name string) (string, error) {
	switch {
	case c.strategy == byTopic:
		return topic + "-" + c.part, nil
	case name == "":
		return "", plugin.BadRecord(fmt.Errorf("%s needs a %s that is a named record and not optional: use %s", c.strategy, c.part, byTopic))
	case c.strategy == byRecord:
		return name, nil
	default:
		return topic + "-" + name, nil
	}
}

func subjectPath(subject string) string { return "/subjects/" + url.PathEscape(subject) }

// fetch gets a schema by id. The subject lets a registry search its contexts and check rights.
func (c *Client) fetch(ctx context.Context, subject string, id ID) (*Schema, error) {
	path := "/schemas/ids/" + strconv.Itoa(id.Number)
	if id.GUID != "" {
		path = "/schemas/guids/" + id.GUID
	}
	a, err := c.ask(sr.WithParams(ctx, sr.Subject(subject)), http.MethodGet, path, nil)
	if subject != "" && refusedWith(err, http.StatusNotFound) {
		return c.fetch(ctx, "", id)
	}
	var schema *Schema
	if err == nil {
		a.ID = id.Number
		schema, err = c.parse(ctx, a)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	return schema, nil
}

func (c *Client) latest(ctx context.Context, subject string) (*Schema, error) {
	a, err := c.ask(ctx, http.MethodGet, subjectPath(subject)+"/versions/latest", nil)
	if err != nil {
		return nil, err
	}
	schema, err := c.parse(ctx, a)
	if err == nil {
		schema.Version = data.Some(int32(a.Version))
	}
	return schema, err
}

func (c *Client) parse(ctx context.Context, a *answer) (*Schema, error) {
	if a.Type != c.format.Type() {
		return nil, plugin.BadRecord(fmt.Errorf("the schema is of type %s, and this converter is for %s", a.Type, c.format.Type()))
	}
	imports, err := Imports(a.References, func(reference sr.SchemaReference) (sr.Schema, error) {
		return c.referenced.Get(reference, func(r sr.SchemaReference) (sr.Schema, error) {
			found, err := c.ask(sr.WithParams(ctx, sr.ShowDeleted), http.MethodGet, subjectPath(r.Subject)+"/versions/"+strconv.Itoa(r.Version), nil)
			if err != nil {
				return sr.Schema{}, err
			}
			return found.Schema, nil
		})
	})
	if err != nil {
		return nil, err
	}
	parsed, err := c.format.Parse(a.Schema.Schema, imports)
	if err != nil {
		return nil, plugin.BadRecord(fmt.Errorf("the registry's schema is not valid: %w", err))
	}
	return &Schema{Parsed: parsed, ID: a.ID, stored: a.Schema}, nil
}

// ask makes a call that describes a schema, and stops the task if that schema has a rule in force.
func (c *Client) ask(ctx context.Context, method, path string, body any) (*answer, error) {
	var a answer
	if err := c.call(ctx, method, path, body, &a); err != nil {
		return nil, err
	}
	if a.ID == 0 && a.Schema.Schema == "" {
		return nil, plugin.Outage(fmt.Errorf("the answer to %s %s describes no schema: check schema.registry.url", method, path))
	}
	for _, list := range a.RuleSet {
		rules, _ := list.([]any)
		for _, item := range rules {
			if rule, _ := item.(map[string]any); rule["disabled"] != true {
				return nil, plugin.Fatal(fmt.Errorf("the schema has the %v rule %q, and rules and field encryption are not supported: "+
					"use the Java converter for this topic", rule["type"], rule["name"]))
			}
		}
	}
	return &a, nil
}
