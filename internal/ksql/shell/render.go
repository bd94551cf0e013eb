package shell

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// list writes a table with a row for each item.
func list[T any](s *Shell, heading string, items []T, row func(T) []string) {
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	s.table(strings.Split(heading, ", "), rows)
}

func (s *Shell) render(result entity.Entity) {
	switch r := result.(type) {
	case *entity.Command:
		s.println(r.Status.Message)
	case *entity.Notice:
		s.println(r.Message)
	case *entity.TerminatedQuery:
		s.println("Query terminated.")
	case *entity.TopicAssertion, *entity.SchemaAssertion:
		s.println("The assertion holds.")
	case *entity.Streams:
		s.sourceList("Stream", r.Streams)
	case *entity.Tables:
		s.sourceList("Table", r.Tables)
	case *entity.Topics:
		list(s, "Topic, Partitions, Replicas", r.Topics, topicRow)
	case *entity.TopicsExtended:
		list(s, "Topic, Partitions, Replicas, Consumers, Groups", r.Topics, func(t entity.TopicUse) []string {
			return append(topicRow(t.TopicInfo), strconv.Itoa(t.Consumers), strconv.Itoa(t.Groups))
		})
	case *entity.Queries:
		s.queryList("Query", r.Queries)
	case *entity.Types:
		list(s, "Type, Definition", slices.Sorted(maps.Keys(r.Types)), func(name string) []string { return []string{name, typeText(r.Types[name])} })
	case *entity.Properties:
		list(s, "Property, Value, Set by", r.Properties, func(p entity.Property) []string { return []string{p.Name, p.Value, originOf(p.Name, r)} })
	case *entity.Variables:
		list(s, "Variable, Value", r.Variables, func(v entity.Variable) []string { return []string{v.Name, v.Value} })
	case *entity.Functions:
		list(s, "Function, Type, Category", r.Functions, func(f entity.FunctionName) []string { return []string{f.Name, f.Type, f.Category} })
	case *entity.Function:
		s.function(r)
	case *entity.Source:
		s.source(r.Description)
	case *entity.Sources:
		for _, d := range r.Descriptions {
			s.source(d)
		}
	case *entity.Explanation:
		s.explanation(r.Description)
	case *entity.Explanations:
		for _, d := range r.Descriptions {
			s.explanation(d)
		}
	case *entity.CreatedConnector:
		s.println("Created connector " + r.Info.Name)
	case *entity.DroppedConnector:
		s.println("Dropped connector " + r.Name)
	case *entity.Connectors:
		list(s, "Connector, Type, Class, State", r.Connectors, func(c entity.ConnectorInfo) []string { return []string{c.Name, c.Type, c.Class, c.State} })
	case *entity.ConnectorPlugins:
		list(s, "Class, Type, Version", r.Plugins, func(p entity.ConnectorPlugin) []string { return []string{p.Class, p.Type, p.Version} })
	case *entity.Connector:
		s.facts("Name", r.Status.Name, "Class", r.Class, "Type", r.Status.Type, "State", r.Status.Connector.State,
			"Reason", r.Status.Connector.Trace, "Topics", strings.Join(r.Topics, ", "))
		list(s, "Task, State, Reason", r.Status.Tasks, func(t entity.TaskState) []string { return []string{strconv.Itoa(t.ID), t.State.State, t.Trace} })
	}
}

// facts writes pairs of a label and a text, but for the empty ones.
func (s *Shell) facts(pairs ...string) {
	const labelWidth = 14
	for pair := range slices.Chunk(pairs, 2) {
		if text := strings.TrimSpace(pair[1]); text != "" {
			s.println(fmt.Sprintf("%-*s%s", labelWidth, pair[0], strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", labelWidth))))
		}
	}
}

func (s *Shell) sourceList(kind string, sources []entity.SourceInfo) {
	list(s, kind+", Topic, Key format, Value format", sources, func(i entity.SourceInfo) []string { return []string{i.Name, i.Topic, i.KeyFormat, i.ValueFormat} })
}

func (s *Shell) queryList(title string, queries []entity.RunningQuery) {
	list(s, title+", Type, State, Sink, Statement", queries, func(q entity.RunningQuery) []string {
		return []string{q.ID, q.Type, q.State, strings.Join(q.Sinks, ", "), strings.Join(strings.Fields(q.Text), " ")}
	})
}

func topicRow(t entity.TopicInfo) []string {
	counts := fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(t.Replicas))))
	return []string{t.Name, strconv.Itoa(len(t.Replicas)), strings.Trim(counts, "[]")}
}

func originOf(property string, all *entity.Properties) string {
	switch {
	case slices.Contains(all.Overwritten, property):
		return "session"
	case slices.Contains(all.Defaults, property):
		return "default"
	default:
		return "server"
	}
}

func (s *Shell) function(f *entity.Function) {
	s.facts("Name", f.Name, "Type", f.Type, "Description", f.Description)
	list(s, "Call, Returns", f.Signatures, func(signature entity.Signature) []string {
		arguments := make([]string, len(signature.Arguments))
		for i, a := range signature.Arguments {
			if arguments[i] = strings.TrimSpace(a.Name + " " + a.Type); a.Variadic {
				arguments[i] += "..."
			}
		}
		return []string{f.Name + "(" + strings.Join(arguments, ", ") + ")", signature.ReturnType}
	})
}

func (s *Shell) source(d entity.SourceDescription) {
	s.facts("Name", d.Name, "Topic", d.Topic, "Key format", d.KeyFormat, "Value format", d.ValueFormat, "Timestamp", d.Timestamp)
	if d.Extended {
		s.facts("Partitions", strconv.Itoa(d.Partitions), "Replicas", strconv.Itoa(d.Replication), "Statement", d.Statement)
	}
	s.fields(d.Fields)
	s.facts("Records", d.Statistics, "Failures", d.ErrorStats)
	if !d.Extended {
		return
	}
	if len(d.ReadQueries) > 0 {
		s.queryList("Read by", d.ReadQueries)
	}
	if len(d.WriteQueries) > 0 {
		s.queryList("Written by", d.WriteQueries)
	}
	for _, group := range d.Offsets {
		for _, topic := range group.Topics {
			s.facts("Group", group.Group, "Reads topic", topic.Topic)
			list(s, "Partition, Start, End, Position, Lag", topic.Partitions, func(p entity.PartitionOffsets) []string {
				return strings.Fields(fmt.Sprint(p.Partition, p.Start, p.End, p.Position, max(0, p.End-p.Position)))
			})
		}
	}
}

func (s *Shell) explanation(d entity.QueryDescription) {
	s.facts("Query", d.ID, "Type", d.Type, "State", d.State, "Statement", d.StatementText,
		"Reads", strings.Join(d.Sources, ", "), "Writes", strings.Join(d.Sinks, ", "), "Group", d.Group, "Plan", d.ExecutionPlan)
	for _, name := range slices.Sorted(maps.Keys(d.Properties)) {
		s.facts("Property", name+" = "+d.Properties[name])
	}
	for _, failure := range d.Errors {
		s.facts("Error", failure.Message)
	}
	s.fields(d.Fields)
}

func (s *Shell) fields(fields []entity.Field) {
	list(s, "Column, Type", fields, func(f entity.Field) []string {
		if f.Type == "" {
			return []string{f.Name, typeText(f.Schema)}
		}
		return []string{f.Name, typeText(f.Schema) + " (" + strings.TrimSpace(strings.ToLower(f.Type)+" "+f.HeaderKey) + ")"}
	})
}

func typeText(t entity.Schema) string {
	switch {
	case t.Member != nil && t.Key != nil:
		return "MAP<" + typeText(*t.Key) + ", " + typeText(*t.Member) + ">"
	case t.Member != nil:
		return t.Type + "<" + typeText(*t.Member) + ">"
	case t.Fields != nil:
		var members []string
		for _, f := range *t.Fields {
			members = append(members, syntax.Quote(f.Name)+" "+typeText(f.Schema))
		}
		return t.Type + "<" + strings.Join(members, ", ") + ">"
	case t.Type == "DECIMAL":
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Parameters["precision"], t.Parameters["scale"])
	default:
		return t.Type
	}
}
