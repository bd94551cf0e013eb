package registry

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/plugin"
)

// DeclareReader declares the options of the connection alone, for a plugin that
// is no converter and only calls [Client.LatestOfTopic]. It does no I/O.
func DeclareReader(o *plugin.Options, format Format) *Client {
	return &Client{format: format, connection: declareConnection(o.Group("Schema Registry"))}
}

// LatestOfTopic returns the latest schema of the subject <topic>-value, or else of
// the first other that starts with the topic and is not of keys. It is nil if there is none.
func (c *Client) LatestOfTopic(ctx context.Context, topic string) (*Schema, error) {
	schema, err := c.latest(ctx, topic+"-value")
	if !refusedWith(err, http.StatusNotFound) {
		return schema, err
	}
	var subjects []string
	if err := c.call(sr.WithParams(ctx, sr.SubjectPrefix(topic)), http.MethodGet, "/subjects", nil, &subjects); err != nil {
		return nil, err
	}
	subjects = slices.DeleteFunc(subjects, func(s string) bool { return !strings.HasPrefix(s, topic) || strings.HasSuffix(s, "-key") })
	if len(subjects) == 0 {
		return nil, nil
	}
	return c.latest(ctx, slices.Min(subjects))
}
