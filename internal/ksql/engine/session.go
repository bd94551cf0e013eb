package engine

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	resetProperty     = "auto.offset.reset"
	earliest, latest  = "earliest", "latest"
	guaranteeProperty = "processing.guarantee"
	atLeastOnce       = "at_least_once"
	exactlyOnce       = "exactly_once_v2"

	maxSessionEntries = 256
)

// Session is the properties and variables of a request or script. Only properties that change what a statement
// means can be set, so that no request can send the server's clients or logins elsewhere.
type Session struct {
	settings              *Settings
	properties, variables map[string]string
}

// NewSession returns a session with the server's defaults.
func (e *Engine) NewSession() *Session { return e.settings.newSession() }

func (s *Settings) newSession() *Session {
	return &Session{s, map[string]string{}, map[string]string{}}
}

func (s *Session) clone() *Session {
	return &Session{s.settings, maps.Clone(s.properties), maps.Clone(s.variables)}
}

func effectiveProperties() []string {
	names := []string{resetProperty, guaranteeProperty}
	for _, property := range plan.Properties() {
		names = append(names, property.Name)
	}
	return names
}

// isTuning reports whether a property tunes a part of ksqlDB that has no counterpart here. Scripts and tools set these by habit.
func isTuning(name string) bool {
	return strings.HasPrefix(name, "ksql.query.pull.") || strings.HasPrefix(name, "ksql.query.push.v2.") || slices.Contains([]string{
		"cache.max.bytes.buffering", "statestore.cache.max.bytes", "commit.interval.ms", "num.stream.threads", "max.task.idle.ms",
		"num.standby.replicas", "replication.factor", "max.poll.records", "ksql.suppress.enabled",
	}, name)
}

// CheckProperty says why a session may not set a property, if it may not.
func CheckProperty(written string) error {
	name := entity.PropertyName(written)
	if isTuning(name) || slices.Contains(effectiveProperties(), name) {
		return nil
	}
	if nearest := plugin.Nearest(name, effectiveProperties()); nearest != "" {
		return fmt.Errorf("'%s' is not a property that a session can set; did you mean '%s'?", written, nearest)
	}
	return fmt.Errorf("'%.200s' is not a property that a session can set: put it in the worker's config, or use one of %s",
		written, strings.Join(effectiveProperties(), ", "))
}

func checkValue(name, value string) error {
	switch choice := strings.ToLower(value); {
	case name == resetProperty && choice != earliest && choice != latest:
		return fmt.Errorf("%s must be earliest or latest", name)
	case name == guaranteeProperty && choice != atLeastOnce && !isExactlyOnce(choice):
		return fmt.Errorf("%s must be %s or %s", name, atLeastOnce, exactlyOnce)
	default:
		_, err := plan.ReadSettings(map[string]string{name: value})
		return err
	}
}

// Set gives a property a value, under any of its names.
func (s *Session) Set(written, value string) error {
	name, value := entity.PropertyName(written), strings.TrimSpace(value)
	if err := CheckProperty(written); err != nil {
		return err
	}
	if err := checkValue(name, value); err != nil {
		return err
	}
	s.properties[name] = value
	return s.checkSize()
}

func (s *Session) checkSize() error {
	if len(s.properties)+len(s.variables) > maxSessionEntries {
		return fmt.Errorf("a session may have at most %d variables and properties", maxSessionEntries)
	}
	return nil
}

// Define sets a variable, whose name is matched in any case.
func (s *Session) Define(name, value string) error {
	s.undefine(name)
	s.variables[name] = value
	return s.checkSize()
}

func (s *Session) undefine(name string) {
	maps.DeleteFunc(s.variables, func(known, _ string) bool { return strings.EqualFold(known, name) })
}

// take carries out a statement if it is one that only changes the session.
func (s *Session) take(statement syntax.Statement) (taken bool, err error) {
	switch statement := statement.(type) {
	case *syntax.Set:
		err = s.Set(statement.Name, statement.Value)
	case *syntax.Unset:
		delete(s.properties, entity.PropertyName(statement.Name))
		err = CheckProperty(statement.Name)
	case *syntax.Define:
		err = s.Define(statement.Name, statement.Value)
	case *syntax.Undefine:
		s.undefine(statement.Name)
	default:
		return false, nil
	}
	return true, err
}

func (s *Session) values() map[string]string {
	values := maps.Clone(s.settings.defaults)
	maps.Copy(values, s.properties)
	return values
}

func (s *Session) fromBeginning() bool { return strings.EqualFold(s.values()[resetProperty], earliest) }

// overrides returns the properties that the session has set and that have an effect, and a warning for each of the others.
func (s *Session) overrides() (effective map[string]string, warnings []string) {
	effective = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.properties)) {
		if isTuning(name) {
			warnings = append(warnings, tuningWarning(name))
		} else {
			effective[name] = s.properties[name]
		}
	}
	return effective, warnings
}

func tuningWarning(name string) string {
	return fmt.Sprintf("'%.200s' has no effect: it tunes a part of ksqlDB that Millrace does not have", name)
}

// showProperties lists no option that could hold a secret.
func (s *Session) showProperties() *entity.Properties {
	server := s.settings
	values := s.values()
	maps.DeleteFunc(values, func(name, _ string) bool { return isTuning(name) })
	maps.Copy(values, map[string]string{
		ServiceKey: server.service, logPrefix + "topic.name": server.log.topic,
		maxOpenKey: strconv.Itoa(server.maxOpen), maxQueriesKey: strconv.Itoa(server.maxQueries),
		failOnReadKey: strconv.FormatBool(server.failOnRead), failOnWriteKey: strconv.FormatBool(server.failOnWrite),
	})
	list := &entity.Properties{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		p := entity.Property{Name: name, Scope: "KSQL", Value: values[name], Level: "SERVER"}
		if !strings.HasPrefix(name, "ksql.") {
			p.Name = clientPrefix + name
		}
		if _, p.Editable = server.defaults[name]; p.Editable {
			p.Level = "QUERY"
		}
		if _, set := s.properties[name]; set {
			list.Overwritten = append(list.Overwritten, p.Name)
		} else if !server.given[name] {
			list.Defaults = append(list.Defaults, p.Name)
		}
		list.Properties = append(list.Properties, p)
	}
	return list
}

func (s *Session) showVariables() *entity.Variables {
	list := &entity.Variables{}
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		list.Variables = append(list.Variables, entity.Variable{Name: name, Value: s.variables[name]})
	}
	return list
}
