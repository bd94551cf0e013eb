package registry

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/millrace-cdc/millrace/plugin"
)

// Access is the way to a registry, from which any goroutine can make clients.
type Access struct{ connection *connection }

// DeclareAccess declares the options of the connection alone. It does no I/O.
func DeclareAccess(o *plugin.Options) Access {
	return Access{declareConnection(o.Group("Schema Registry"))}
}

// Client returns a client that names subjects by topic. It writes with the schema
// of id writeWith, or if that is 0 registers the records' own.
func (a Access) Client(part plugin.Parts, format Format, writeWith int) *Client {
	c := &Client{connection: new(*a.connection), format: format, part: partName(part), strategy: byTopic, autoRegister: writeWith == 0, useID: writeWith}
	c.idHeader = idHeaderOf(c.part)
	if c.oauth != nil {
		c.oauth = new(*c.oauth)
	}
	return c
}

func partName(part plugin.Parts) string {
	if part == plugin.KeyPart {
		return "key"
	}
	return "value"
}

func idHeaderOf(part string) string { return "__" + part + "_schema_id" }

// Latest returns the latest schema of a topic's subject.
func (c *Client) Latest(ctx context.Context, topic string) (*Schema, error) {
	return c.latest(ctx, topic+"-"+c.part)
}

// Adopt registers a schema from another subject under a topic's.
func (c *Client) Adopt(ctx context.Context, topic string, s *Schema) error {
	_, err := c.ask(ctx, http.MethodPost, subjectPath(topic+"-"+c.part)+"/versions", s.stored)
	return err
}

// Delete soft-deletes a topic's subject, if there is one.
func (c *Client) Delete(ctx context.Context, topic string) error {
	var versions []int
	if err := c.call(ctx, http.MethodDelete, subjectPath(topic+"-"+c.part), nil, &versions); !IsMissing(err) {
		return err
	}
	return nil
}

// Has reports whether the registry holds a subject, a schema id, or that id under that subject. Either may be left zero.
func (c *Client) Has(ctx context.Context, subject string, id int) (bool, error) {
	var uses []struct{ Subject string }
	var err error
	if id == 0 {
		err = c.call(ctx, http.MethodGet, subjectPath(subject)+"/versions", nil, new([]int))
	} else {
		err = c.call(ctx, http.MethodGet, "/schemas/ids/"+strconv.Itoa(id)+"/versions", nil, &uses)
	}
	if IsMissing(err) {
		return false, nil
	}
	return err == nil && (id == 0 || subject == "" || slices.Contains(uses, struct{ Subject string }{subject})), err
}

// IsMissing reports whether err is the registry's word that it has no such subject or schema.
func IsMissing(err error) bool { return refusedWith(err, http.StatusNotFound) }
