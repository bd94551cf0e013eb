package connectors

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/millrace-cdc/millrace/internal/cli/output"
)

// check finds what would keep the connector from going on here, and changes nothing.
func (m *move) check(ctx context.Context) error {
	var there, here struct {
		Version string
		Kafka   string `json:"kafka_cluster_id"`
	}
	if err := errors.Join(m.from.call(ctx, http.MethodGet, "/", nil, &there), m.here.call(ctx, http.MethodGet, "/", nil, &here)); err != nil {
		return err
	}
	_, offsetsErr := m.from.offsets(ctx, m.name)
	otherKafka := here.Kafka != there.Kafka
	switch {
	case !strings.Contains(here.Version, "millrace"):
		return fmt.Errorf("%s is not a Millrace worker: --url is where the connector goes, and --from where it is", m.here.URL())
	case here.Kafka == "":
		return fmt.Errorf("the worker at %s has not reached its Kafka", m.here.URL())
	case hasCode(offsetsErr, http.StatusNotFound):
		return errors.New("the cluster there cannot stop a connector or show its offsets, which came with Kafka 3.5: take over the whole cluster instead, starting with millrace check")
	case offsetsErr != nil:
		return fmt.Errorf("reading its offsets there: %w", offsetsErr)
	case m.sink && otherKafka && m.config["consumer.override.bootstrap.servers"] == "":
		return errors.New("the worker here is on another Kafka, where the sink's offsets mean nothing: create it here as a new connector, with offsets that fit these topics")
	case strings.EqualFold(strings.TrimSpace(m.config["slot.drop.on.stop"]), "true"):
		return errors.New("it has slot.drop.on.stop=true, so stopping it there would lose changes: move it while nothing writes to its tables, by creating it here")
	}
	if err := m.checkConfig(ctx); err != nil {
		return err
	}
	if otherKafka && !m.sink {
		m.say("The worker here is on another Kafka, which will get only the changes from now on.")
	}
	m.say("%s can run here.", output.Word(m.name))
	return nil
}

// validation is the reply of a worker that has checked a config and its prerequisites.
type validation struct {
	Configs []struct {
		Definition struct {
			Name    string
			Default string `json:"default_value"`
		}
		Value struct{ Errors []string }
	}
}

func (c *client) validate(ctx context.Context, config map[string]string) (v validation, err error) {
	class := url.PathEscape(strings.TrimSpace(config["connector.class"]))
	err = c.call(ctx, http.MethodPut, "/connector-plugins/"+class+"/config/validate", config, &v)
	return v, err
}

// byDefault returns an option's default, which for a converter is the worker's.
func (v validation) byDefault(key string) string {
	for _, option := range v.Configs {
		if option.Definition.Name == key {
			return option.Definition.Default
		}
	}
	return ""
}

func (m *move) checkConfig(ctx context.Context) error {
	here, err := m.here.validate(ctx, m.config)
	if err != nil {
		return fmt.Errorf("it cannot run here: %w", err)
	}
	var faults []string
	for _, option := range here.Configs {
		faults = append(faults, option.Value.Errors...)
	}
	there, _ := m.from.validate(ctx, m.config) // an older worker does not tell its converters either
	var inherited []string
	for _, key := range []string{"key.converter", "value.converter", "header.converter"} {
		if strings.TrimSpace(m.config[key]) != "" {
			continue
		}
		if theirs, ours := there.byDefault(key), here.byDefault(key); theirs != "" && ours != "" && theirs != ours {
			faults = append(faults, fmt.Sprintf("%s: comes from the worker, and is %s there but %s here: give this worker the same, or set it in the connector", key, theirs, ours))
		} else if key != "header.converter" {
			inherited = append(inherited, key+".*")
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("it cannot run here:\n  %s", output.Lines(strings.Join(faults, "\n"), "  "))
	}
	if len(inherited) > 0 {
		m.say("It takes %s from the worker. REST does not show those options, so make sure that both workers' files agree.", strings.Join(inherited, " and "))
	}
	return nil
}
