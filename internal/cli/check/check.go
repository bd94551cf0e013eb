// Package check finds out, without changing anything, whether a worker and its connectors would run, and from where.
package check

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// atOnce is how many connectors are checked side by side.
const atOnce = 8

// Unfilled is what is wrong with an option that needs a config provider, when no worker's file was named.
const Unfilled = "has a placeholder, which only a worker's providers fill in"

// Job is what to check.
type Job struct {
	// WorkerPath is empty if WorkerConfig only stands in for a worker's.
	WorkerPath   string
	WorkerConfig map[string]string
	// OwnKafka says that the worker has a Kafka and offsets to ask, which that of millrace dev has not.
	OwnKafka bool
	// ReadWorker reads such a config, standalone or distributed.
	ReadWorker func(map[string]string) (*spec.Worker, spec.Reading)
	// Files are the connectors to check. Without any, those of a cluster are.
	Files []File
	// Connect lets connectors reach their databases.
	Connect bool
	Log     *slog.Logger
}

// File is a connector from a file.
type File struct {
	Path string
	config.Connector
}

// checker is a job under way.
type checker struct {
	Job
	report   *Report
	adoption api.Adoption
	spec     *spec.Worker
	reading  spec.Reading
	how      worker.Inspection
}

// Run fills in a report, which may hold scripts already. An error says that the check could not be finished.
func Run(ctx context.Context, job Job, report *Report) error {
	c := &checker{Job: job, report: report, adoption: api.Adopt(job.WorkerConfig), how: worker.Inspection{Trust: config.FromFile, Connect: job.Connect}}
	c.spec, c.reading = job.ReadWorker(c.adoption.Config)
	defer report.conclude()
	if job.WorkerPath == "" {
		c.inspectAll(ctx, c.Files)
		return ctx.Err()
	}
	report.Worker = &Worker{
		File: job.WorkerPath, Faults: remarks(c.reading.Faults), Notices: remarks(c.reading.Notices),
		Differences: workerDifferences(c.reading.Definitions, job.WorkerConfig), Lines: c.adoption.Lines, LinesRequired: c.adoption.Required,
	}
	var err error
	switch {
	case !job.OwnKafka || !c.mayReachKafka():
		c.inspectAll(ctx, c.Files)
	case c.spec.Cluster != nil:
		err = c.cluster(ctx)
	default:
		err = c.standalone(ctx)
	}
	return c.reading.Redactor.Error(errors.Join(err, ctx.Err()))
}

// mayReachKafka holds unless a fault could be about where to connect or how safely.
func (c *checker) mayReachKafka() bool {
	return !c.reading.Unresolved && !slices.ContainsFunc(c.reading.Faults, func(f plugin.Fault) bool {
		return !slices.ContainsFunc(c.reading.Definitions, func(d plugin.Definition) bool {
			return d.Key == f.Key && (d.Group == "Worker" || d.Group == "REST API") && !strings.HasPrefix(d.Key, "ssl.")
		})
	})
}

func (c *checker) standalone(ctx context.Context) error {
	const key = "offset.storage.file.filename"
	w := c.report.Worker
	if err := worker.NewInspector(c.spec, c.Log).Reach(ctx); err != nil {
		return err
	}
	stored, err := store.ReadOffsetFile(c.spec.OffsetFile)
	if _, statErr := os.Stat(c.spec.OffsetFile); errors.Is(statErr, fs.ErrNotExist) {
		w.Notices = append(w.Notices, Remark{key, "names no file that exists, so every source starts from the beginning"})
	} else if err != nil {
		w.Faults = append(w.Faults, Remark{key, c.reading.Redactor.Text(err.Error())})
	}
	if err == nil {
		c.how.Stored = func(_ context.Context, s *spec.Connector) (plugin.Positions, error) { return stored[s.Name], nil }
	}
	c.inspectAll(ctx, c.Files)
	for _, checked := range c.report.Connectors {
		delete(stored, checked.Name)
	}
	if maps.DeleteFunc(stored, func(_ string, p plugin.Positions) bool { return len(p) == 0 }); len(stored) > 0 {
		w.Notices = append(w.Notices, Remark{key, "has offsets of connectors that are checked only if you name their files: " + strings.Join(slices.Sorted(maps.Keys(stored)), ", ")})
	}
	return nil
}

func (c *checker) cluster(ctx context.Context) error {
	survey, err := worker.NewInspector(c.spec, c.Log).Survey(ctx)
	if err != nil {
		return err
	}
	defer survey.Close()
	w := c.report.Worker
	w.Cluster = &Cluster{Group: c.spec.Cluster.Group, New: survey.New, Members: survey.Members, Java: survey.Java}
	w.Faults = append(w.Faults, remarks(survey.Faults)...)
	if c.how.Trust = config.FromREST; len(survey.Faults) == 0 {
		c.how.Stored = survey.Positions
	}
	connectors := c.Files
	if len(connectors) == 0 {
		for _, name := range slices.Sorted(maps.Keys(survey.Connectors)) {
			shared := survey.Connectors[name]
			connectors = append(connectors, File{Connector: config.Connector{Config: shared.Config, InitialState: shared.Target}})
		}
	}
	c.inspectAll(ctx, connectors)
	return nil
}

// allowProviders reports the allow-lists that the connectors need, and returns the worker as it would be with them.
func (c *checker) allowProviders(connectors []File) *spec.Worker {
	var configs []map[string]string
	for _, connector := range connectors {
		configs = append(configs, connector.Config)
	}
	lines := c.spec.Providers.Allowing(c.WorkerConfig, configs...)
	if c.how.Trust == config.FromFile || len(lines) == 0 {
		return c.spec
	}
	maps.Copy(c.report.Worker.Lines, lines)
	c.report.Worker.LinesRequired = true
	allowing := maps.Clone(c.adoption.Config)
	maps.Copy(allowing, lines)
	s, _ := c.ReadWorker(allowing) // its faults are those of the first reading
	return s
}

func (c *checker) inspectAll(ctx context.Context, connectors []File) {
	inspector := worker.NewInspector(c.allowProviders(connectors), c.Log)
	checked := make([]Connector, len(connectors))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, connector := range connectors {
		group.Go(func() error {
			checked[i] = c.inspect(ctx, inspector, connector)
			return nil
		})
	}
	_ = group.Wait() // what goes wrong is a connector's fault
	pathOf := map[string]string{}
	for i, connector := range checked {
		if other, taken := pathOf[connector.Name]; taken && connector.Name != "" {
			checked[i].Faults = append(checked[i].Faults, Remark{"name", "is also the name of the connector in " + other + ": give each its own"})
		}
		pathOf[connector.Name] = connector.File
	}
	c.report.Connectors = append(c.report.Connectors, checked...)
}

func (c *checker) inspect(ctx context.Context, inspector worker.Inspector, file File) Connector {
	how, checked := c.how, Connector{File: file.Path, Class: strings.TrimSpace(file.Config["connector.class"])}
	// Whoever could write to the cluster chose these files and these hosts. Nothing is sent until the operator has allowed the files.
	if how.Trust == config.FromREST && len(c.spec.Providers.Allowing(nil, file.Config)) > 0 {
		how.Connect, checked.NeedsLines = false, true
	}
	var unfilled []string
	if c.WorkerPath == "" {
		unfilled = config.WithPlaceholders(file.Config)
	}
	how.Connect = how.Connect && len(unfilled) == 0 && c.mayReachKafka()
	found := inspector.Inspect(ctx, file.Config, how)
	found.Faults = slices.DeleteFunc(found.Faults, func(f plugin.Fault) bool { return slices.Contains(unfilled, f.Key) })
	for _, key := range unfilled {
		found.Notices.Add(key, "%s, so it is not checked: name the worker's file first", Unfilled)
	}
	target, err := worker.ParseTarget(file.InitialState)
	if err != nil {
		found.Faults.Add("initial_state", "%v", err)
	}
	// A connector inherits some of the worker's options, and with them their faults.
	found.Faults = slices.DeleteFunc(found.Faults, func(f plugin.Fault) bool {
		_, own := file.Config[f.Key]
		return !own && slices.Contains(c.reading.Faults, f)
	})
	checked.Name, checked.Type, checked.State, checked.Connected = found.Name, found.Type, string(target), how.Connect
	checked.Faults, checked.Notices = remarks(found.Faults), remarks(found.Notices)
	checked.Differences = connectorDifferences(found, file.Config)
	if found.PositionsKnown {
		checked.Resume = &Resume{Group: found.Group, Offsets: []Position{}}
		for _, p := range found.Positions {
			checked.Resume.Offsets = append(checked.Resume.Offsets, Position{asJSON(p.Partition), asJSON(p.Offset)})
		}
	}
	return checked
}

func asJSON(flat data.Value) json.RawMessage {
	text, err := jsonconv.AppendValue(nil, nil, flat)
	if err != nil || len(text) == 0 {
		return json.RawMessage("null")
	}
	return text
}
