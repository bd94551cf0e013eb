package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// connectorConfig returns the config that a statement gives. A key that was not quoted has been folded to upper case, which no option is in.
func connectorConfig(s *syntax.CreateConnector, plugins spec.Catalog) (map[string]string, error) {
	config := map[string]string{}
	for _, property := range s.With {
		key := property.Name
		if key == strings.ToUpper(key) {
			key = strings.ToLower(key)
		}
		if property.Value.Kind != syntax.NullLiteral {
			config[key] = property.Value.Text
		}
	}
	config["name"] = s.Name
	if p, err := plugins.Filter(spec.IsConnector).Find(config["connector.class"]); err == nil && spec.Is[plugin.SourceType](p) != s.Source {
		return nil, fmt.Errorf("%s is a %s connector: write CREATE %s CONNECTOR", p.Describe().Class, worker.TypeOf(p), strings.ToUpper(worker.TypeOf(p)))
	}
	return config, nil
}

// createConnector hands the config to the worker as one that arrived over REST. The catalog never sees it.
func (r *request) createConnector(ctx context.Context, s *syntax.CreateConnector) (entity.Entity, error) {
	config, err := connectorConfig(s, r.worker.Spec.Catalog)
	if err != nil {
		return nil, err
	}
	err = r.worker.Create(ctx, config, worker.Running)
	if faults, invalid := errors.AsType[plugin.Faults](err); invalid {
		return nil, fmt.Errorf("the connector's config is invalid:\n%w", faults)
	}
	switch {
	case errors.Is(err, worker.ErrExists) && s.IfNotExists:
		return &entity.Notice{Message: fmt.Sprintf("Connector %s already exists", s.Name)}, nil
	case errors.Is(err, worker.ErrExists):
		return nil, entity.Errorf(entity.Conflict, "Connector %s already exists: drop it first, or add IF NOT EXISTS", s.Name)
	case err != nil:
		return nil, plugin.Fatal(err)
	}
	info, err := r.connector(strings.TrimSpace(s.Name))
	created := &entity.CreatedConnector{}
	created.Info.Name, created.Info.Config, created.Info.Type = info.Name, info.Config, info.Type
	return created, err
}

func (r *request) dropConnector(ctx context.Context, s *syntax.DropConnector) (entity.Entity, error) {
	switch err := r.worker.Delete(ctx, s.Name); {
	case errors.Is(err, worker.ErrNoConnector) && s.IfExists:
		return &entity.Notice{Message: fmt.Sprintf("Connector '%s' does not exist.", s.Name)}, nil
	case errors.Is(err, worker.ErrNoConnector):
		return nil, r.noConnector(s.Name)
	default:
		return &entity.DroppedConnector{Name: s.Name}, plugin.Fatal(err)
	}
}

func (e *Engine) connector(name string) (worker.Info, error) {
	info, err := e.worker.Info(name)
	if err != nil {
		err = e.noConnector(name)
	}
	return info, err
}

func (e *Engine) noConnector(name string) error {
	return entity.Errorf(entity.NotFound, "Connector %s does not exist%s", name, hint(name, e.worker.Names(), "SHOW CONNECTORS"))
}

// hint ends a message about an unknown name with the nearest known one, or with the statement that lists them.
func hint(name string, known []string, listing string) string {
	if nearest := plugin.Nearest(name, known); nearest != "" {
		return "; did you mean " + syntax.Quote(nearest) + "?"
	}
	return "; " + listing + " lists those that do"
}

// showConnectors lists those of a type, or with "" all.
func (e *Engine) showConnectors(only string) *entity.Connectors {
	list := &entity.Connectors{}
	for info := range e.worker.All {
		if only != "" && info.Type != only {
			continue
		}
		running := 0
		for _, task := range info.Tasks {
			if task.Status.State == worker.Running {
				running++
			}
		}
		state := string(info.Status.State)
		if info.Status.State == worker.Running && running == 0 && len(info.Tasks) > 0 {
			state = "WARNING"
		}
		list.Connectors = append(list.Connectors, entity.ConnectorInfo{
			Name: info.Name, Type: info.Type, Class: info.Config["connector.class"],
			State: fmt.Sprintf("%s (%d/%d tasks RUNNING)", state, running, len(info.Tasks)),
		})
	}
	return list
}

func (e *Engine) showConnectorPlugins() *entity.ConnectorPlugins {
	list := &entity.ConnectorPlugins{}
	for _, p := range e.worker.Spec.Catalog.Filter(spec.IsConnector) {
		list.Plugins = append(list.Plugins, entity.ConnectorPlugin{Class: p.Describe().Class, Type: worker.TypeOf(p), Version: e.version})
	}
	return list
}

func (r *request) describeConnector(ctx context.Context, name string) (entity.Entity, error) {
	info, err := r.connector(name)
	if err != nil {
		return nil, err
	}
	stateOf := func(s worker.Status) entity.State {
		return entity.State{State: string(s.State), WorkerID: r.host, Trace: s.Explain()}
	}
	d := &entity.Connector{Class: info.Config["connector.class"]}
	d.Status.Name, d.Status.Type, d.Status.Connector = info.Name, info.Type, stateOf(info.Status)
	for i, task := range info.Tasks {
		d.Status.Tasks = append(d.Status.Tasks, entity.TaskState{ID: i, State: stateOf(task.Status)})
	}
	if r.worker.Spec.TrackTopics {
		d.Topics, _ = r.worker.Topics(name) // one that was dropped meanwhile has none
	}
	all, err := r.describeAll(ctx, false)
	d.Sources = slices.DeleteFunc(all.Descriptions, func(s entity.SourceDescription) bool { return !slices.Contains(d.Topics, s.Topic) })
	return d, err
}
