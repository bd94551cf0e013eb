package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/expr"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// post is what must hold of the catalog and the topics after a case.
type post struct {
	Sources []postSource
	Topics  struct {
		Blacklist string
		Topics    []postTopic
	}
}

type postSource struct {
	Name, Type, Schema, ValueFormat string
	KeyFormat                       *struct{ Format, WindowType string }
	KeyFeatures, ValueFeatures      *[]string
	IsSource                        *bool
}

type postTopic struct {
	Name                   string
	Partitions             int
	KeyFormat, ValueFormat *postFormat
	KeySchema, ValueSchema any
}

type postFormat struct {
	Format     string
	Features   []string
	Properties map[string]any
}

func (w *world) checkPost(ctx context.Context, p post) error {
	for _, want := range p.Sources {
		if err := w.checkSource(want); err != nil {
			return fmt.Errorf("afterwards, source %s: %w", want.Name, err)
		}
	}
	for _, want := range p.Topics.Topics {
		if err := w.checkTopic(ctx, want); err != nil {
			return fmt.Errorf("afterwards, topic %s: %w", want.Name, err)
		}
	}
	forbidden, err := regexp.Compile("^(?:" + p.Topics.Blacklist + ")$")
	if err != nil {
		return err
	}
	for name := range w.topics {
		if forbidden.MatchString(name) {
			return fmt.Errorf("afterwards, the topic %s exists", name)
		}
	}
	return nil
}

// differs says so if got is not want.
func differs(what string, got, want any) error {
	if reflect.DeepEqual(got, want) {
		return nil
	}
	return fmt.Errorf("the %s is %v, want %v", what, got, want)
}

func (w *world) checkSource(want postSource) error {
	s, err := w.catalog.Source(want.Name)
	if err != nil {
		return err
	}
	faults := []error{differs("kind", string(s.Kind), strings.ToUpper(want.Type))}
	if want.Schema != "" {
		faults = append(faults, checkColumns(s.Columns, want.Schema))
	}
	if want.KeyFormat != nil {
		name := string(s.KeyFormat.Name)
		faults = append(faults, differs("key format", name, cmp.Or(want.KeyFormat.Format, name)), differs("window", "", want.KeyFormat.WindowType))
	}
	if want.ValueFormat != "" {
		faults = append(faults, differs("value format", string(s.ValueFormat.Name), want.ValueFormat))
	}
	if want.KeyFeatures != nil {
		faults = append(faults, checkFeatures(s.KeyPart(), *want.KeyFeatures))
	}
	if want.ValueFeatures != nil {
		faults = append(faults, checkFeatures(s.ValuePart(), *want.ValueFeatures))
	}
	if want.IsSource != nil {
		faults = append(faults, differs("SOURCE flag", s.ReadOnly, *want.IsSource))
	}
	return errors.Join(faults...)
}

func checkColumns(columns []plan.Column, schema string) error {
	statement, err := syntax.Parse("CREATE STREAM S ("+schema+")", nil)
	if err != nil {
		return err
	}
	var got, want []string
	for _, column := range columns {
		got = append(got, column.String())
	}
	roles := map[syntax.Constraint]plan.Role{"": plan.Value, syntax.Key: plan.Key, syntax.PrimaryKey: plan.Key, syntax.Headers: plan.Headers, syntax.Header: plan.Header}
	for _, def := range statement.(*syntax.Create).Columns {
		t, err := expr.ResolveType(def.Type, expr.Scope{})
		if err != nil {
			return err
		}
		want = append(want, plan.Column{Name: def.Name, Type: t, Role: roles[def.Constraint], HeaderKey: def.HeaderKey}.String())
	}
	return differs("schema", got, want)
}

// checkFeatures compares the wrapping. The catalog keeps what it is, not whether it was asked for or the default.
func checkFeatures(part format.Part, features []string) error {
	return differs("unwrapping", part.Unwrapped, slices.Contains(features, "UNWRAP_SINGLES"))
}

func (w *world) checkTopic(ctx context.Context, want postTopic) error {
	topic, stream := w.topics[want.Name], w.streams[want.Name]
	if topic.Name == "" || stream == nil {
		return errors.New("it does not exist")
	}
	return errors.Join(
		differs("number of partitions", topic.Partitions, cmp.Or(want.Partitions, topic.Partitions)),
		checkFormat(stream.KeyPart(), want.KeyFormat), w.checkSchema(ctx, stream.KeyPart(), want.KeySchema),
		checkFormat(stream.ValuePart(), want.ValueFormat), w.checkSchema(ctx, stream.ValuePart(), want.ValueSchema))
}

func checkFormat(part format.Part, want *postFormat) error {
	if want == nil {
		return nil
	}
	property := func(name string) string { return fmt.Sprint(cmp.Or(want.Properties[name], any(""))) }
	spec := format.Spec{
		Name: format.Name(want.Format), Unwrapped: part.Unwrapped, SchemaName: property("fullSchemaName"),
		Nullables: strings.ToUpper(property("nullableRepresentation")),
	}
	spec.SchemaID, _ = strconv.Atoi(property("schemaId"))
	spec.Delimiter, _ = format.ParseDelimiter(property("delimiter"))
	return errors.Join(differs("format", part.Spec, spec), checkFeatures(part, want.Features))
}

func (w *world) checkSchema(ctx context.Context, part format.Part, want any) error {
	if want == nil {
		return nil
	}
	latest, err := w.schemas.latest(ctx, part.Topic, part.Key)
	if err != nil {
		return err
	}
	if part.Name == format.Protobuf {
		return differs("schema", strings.Fields(latest.Schema), strings.Fields(fmt.Sprint(want)))
	}
	var got any
	if err := unmarshal([]byte(latest.Schema), &got); err != nil {
		return err
	}
	return differs("schema", got, want)
}
