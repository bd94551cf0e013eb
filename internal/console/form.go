package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

type connectorPlugin struct {
	Class string `json:"class"`
	Kind  string `json:"kind"`
	Doc   string `json:"doc"`
}

func (c *console) plugins(*http.Request) (any, error) {
	plugins := []connectorPlugin{}
	for _, p := range c.Worker.Spec.Catalog.Filter(spec.IsConnector) {
		plugins = append(plugins, connectorPlugin{p.Describe().Class, worker.TypeOf(p), p.Describe().Doc})
	}
	return plugins, nil
}

type option struct {
	Key       string            `json:"key"`
	Type      plugin.OptionType `json:"type"`
	Doc       string            `json:"doc"`
	Group     string            `json:"group"`
	Default   string            `json:"default"`
	Required  bool              `json:"required"`
	Important bool              `json:"important"`
	Choices   []string          `json:"choices,omitempty"`
}

// options lists the fields of a config's form, which grow with the converters and transforms that it names. It connects to nothing.
func (c *console) options(r *http.Request) (any, error) {
	raw, err := readBody(r)
	if err != nil {
		return nil, err
	}
	_, reading := c.Worker.Spec.ReadConnector(raw, config.FromREST)
	options, seen := []option{}, map[string]bool{}
	for _, d := range reading.Definitions {
		if !seen[d.Key] && !d.Prefix && d.Support == plugin.Honoured {
			options = append(options, option{d.Key, d.Type, d.Doc, cmp.Or(d.Group, "Options"), d.Default, d.Required, d.Important, d.Choices})
		}
		seen[d.Key] = true
	}
	return options, nil
}

// validate returns a config's faults by their keys.
func (c *console) validate(r *http.Request) (any, error) {
	raw, err := readBody(r)
	if err != nil {
		return nil, err
	}
	faults := map[string][]string{}
	for _, f := range c.Worker.Validate(r.Context(), raw).Faults {
		faults[f.Key] = append(faults[f.Key], f.Message)
	}
	return faults, nil
}

type previewRecord struct {
	Topic string `json:"topic"`
	Error string `json:"error,omitempty"`
	contents
}

func (c *console) preview(r *http.Request) (any, error) {
	raw, err := readBody(r)
	if err != nil {
		return nil, err
	}
	if err := c.checkReads(r.Context(), raw); err != nil {
		return nil, err
	}
	found, err := c.Worker.Preview(r.Context(), raw, worker.PreviewLimits{})
	if _, faulty := errors.AsType[plugin.Faults](err); faulty {
		return nil, refusal{http.StatusBadRequest, err}
	}
	records := []previewRecord{}
	for _, rec := range found.Records {
		shown := previewRecord{rec.Topic, rec.Error, contents{Key: jsonPart(rec.Key), Value: jsonPart(rec.Value)}}
		for _, h := range rec.Headers {
			shown.Headers = append(shown.Headers, header{h.Name, jsonPart(h.Value)})
		}
		records = append(records, shown)
	}
	return map[string]any{"records": records, "dropped": found.Dropped, "note": found.Note}, err
}

func jsonPart(text []byte) *part {
	if text == nil {
		return nil
	}
	return newPart("JSON", string(text), len(text))
}

// checkReads keeps a sink's preview from showing what the topic browser does not.
func (c *console) checkReads(ctx context.Context, raw map[string]string) error {
	connector, _ := c.Worker.Spec.ReadConnector(raw, config.FromREST)
	hidden := c.hiddenTopics()
	for _, topic := range connector.Topics {
		if hidden(topic) {
			return errHidden(topic)
		}
	}
	if connector.TopicPattern == nil {
		return nil
	}
	matched, err := c.Worker.TopicSizes(ctx, func(topic string) bool {
		reads, err := connector.Reads(topic)
		return (reads || err != nil) && hidden(topic)
	})
	if len(matched) > 0 {
		return errHidden(matched[0].Name)
	}
	return err
}
