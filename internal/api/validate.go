package api

import (
	"net/http"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

type validation struct {
	Name       string            `json:"name"`
	ErrorCount int               `json:"error_count"`
	Groups     []string          `json:"groups"`
	Configs    []validatedOption `json:"configs"`
}

type validatedOption struct {
	Definition definition `json:"definition"`
	Value      struct {
		Name        string   `json:"name"`
		Value       *string  `json:"value"`
		Recommended []string `json:"recommended_values"`
		Errors      []string `json:"errors"`
		Visible     bool     `json:"visible"`
	} `json:"value"`
}

func (s *service) validate(r *http.Request) (reply, error) {
	options, _, err := readConfig(r)
	if err != nil {
		return reply{}, err
	}
	connectors := s.worker.Spec.Catalog.Filter(spec.IsConnector)
	class := strings.TrimSpace(options[classKey])
	if class == "" {
		return reply{}, errorf(http.StatusBadRequest, "the config has no %s: add it", classKey)
	}
	p, err := connectors.Find(class)
	if err != nil {
		return reply{}, errorf(http.StatusBadRequest, "%s: %w", classKey, err)
	}
	// A short name in the URL need only fit this class, even if another has the same.
	if _, err := (spec.Catalog{p}).Find(r.PathValue("plugin")); err != nil {
		return reply{}, errorf(http.StatusBadRequest, "the URL names %s, but %s is %s: make them the same", r.PathValue("plugin"), classKey, class)
	}
	return ok(report(class, s.worker.Validate(r.Context(), options)))
}

func report(class string, v worker.Validation) validation {
	faults := map[string][]string{}
	definitions := fields(v.Definitions)
	for _, f := range v.Faults {
		faults[f.Key] = append(faults[f.Key], f.Key+": "+f.Message)
		// Forms need a field to show a fault at, also for a key that nothing declares.
		definitions = append(definitions, plugin.Definition{Key: f.Key, Type: plugin.TypeString, Group: "Other"})
	}

	result := validation{Name: class, ErrorCount: len(v.Faults)}
	var f form
	for _, d := range fields(definitions) {
		option := validatedOption{Definition: f.add(d)}
		value := &option.Value
		value.Name, value.Value, value.Visible = d.Key, option.Definition.Default, true
		for _, key := range slices.Concat(d.OldKeys, []string{d.Key}) {
			if text, given := v.Config[key]; given {
				value.Value = &text
			}
		}
		value.Recommended, value.Errors = append([]string{}, d.Choices...), append([]string{}, faults[d.Key]...)
		result.Configs = append(result.Configs, option)
	}
	result.Groups = f.groups
	return result
}
