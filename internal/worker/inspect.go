package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// Inspector looks at connectors as a worker of some config would, without being one.
// It writes nothing, creates no topic and joins no group.
type Inspector struct{ worker *Worker }

// NewInspector returns an inspector for a worker's config.
func NewInspector(s *spec.Worker, log *slog.Logger) Inspector {
	return Inspector{newWorker(Config{Spec: s, Log: log})}
}

// Preview is [Worker.Preview] for a config from a file.
func (i Inspector) Preview(ctx context.Context, raw map[string]string, limits PreviewLimits) (Preview, error) {
	return i.worker.newConnector(raw, config.FromFile, Running).preview(ctx, limits)
}

// StoredPositions loads a source's positions. With an error it may return some.
type StoredPositions func(ctx context.Context, s *spec.Connector) (plugin.Positions, error)

// Inspection says how to inspect a connector.
type Inspection struct {
	Trust config.Trust
	// Connect lets the connector reach what its config names: its database, and a sink its Kafka.
	Connect bool
	// Stored is nil where no positions are kept, and then a sink's group is not asked for either.
	Stored StoredPositions
}

// Findings are what inspecting a connector found. They hold no secret.
type Findings struct {
	Name, Type string
	// Class is the full name of its plugin, or empty if this build has none.
	Class           string
	DeadLetterTopic string
	Definitions     []plugin.Definition
	Faults, Notices plugin.Faults
	// Positions are where it would resume, if PositionsKnown. A sink's are those of Group.
	Positions      []plugin.Position
	PositionsKnown bool
	Group          string
}

// Inspect reads a connector's config, checks its prerequisites, and finds where it would resume.
func (i Inspector) Inspect(ctx context.Context, raw map[string]string, how Inspection) Findings {
	c := i.worker.newConnector(raw, how.Trust, Running)
	f := Findings{Name: c.name, Type: TypeOf(c.spec.Plugin), Definitions: c.reading.Definitions, Faults: c.reading.Faults, Notices: c.reading.Notices}
	if c.spec.Plugin != nil {
		f.Class, f.DeadLetterTopic = c.spec.Plugin.Describe().Class, c.reading.Redactor.Text(c.spec.Errors.Topic)
	}
	connect := how.Connect && len(f.Faults) == 0
	if connect {
		if f.Faults = c.check(ctx); len(f.Faults) == 0 {
			f.Notices = slices.Concat(f.Notices, c.advise(ctx))
		}
	}
	var err error
	switch {
	case how.Stored == nil:
	case c.spec.Sink == nil:
		if !connect {
			c.spec.OffsetTopic = "" // its config may name other brokers, and the cluster's topic has a copy
		}
		err = c.inspectPositions(ctx, how.Stored, &f)
	case connect:
		f.Group = c.reading.Redactor.Text(c.spec.Clients.Consumer.GroupID)
		err = c.withGroup(ctx, func(ctx context.Context, g group) (err error) {
			f.Positions, err = g.positions(ctx)
			return err
		})
		f.PositionsKnown = err == nil
	}
	if err != nil {
		f.Faults.Add("offsets", "%v", c.reading.Redactor.Error(err))
	}
	return f
}

func (c *connector) advise(ctx context.Context) plugin.Faults {
	adviser, advises := c.spec.Source.(interface {
		Advise(context.Context) plugin.Faults
	})
	if !advises {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return c.reading.Redactor.Faults(adviser.Advise(ctx))
}

func (c *connector) inspectPositions(ctx context.Context, load StoredPositions, f *Findings) error {
	stored, err := load(ctx, c.spec)
	// Of a class that this build lacks, only stored positions tell that it is a source.
	f.PositionsKnown = err == nil && (c.spec.Source != nil || len(stored) > 0)
	var refusals []error
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		f.Positions = append(f.Positions, plugin.Position{Partition: c.shownPartition(stored[id].Partition), Offset: stored[id].Offset})
		if len(c.reading.Faults) > 0 {
			continue
		}
		if err := checkPositions(c.spec.Source, []plugin.Position{stored[id]}); err != nil {
			refusals = append(refusals, err)
		}
	}
	switch {
	case len(refusals) == 0:
		return err
	case len(refusals) == len(stored):
		return errors.Join(err, refusals[0])
	}
	// Offsets outlive their connector, so those may be of an earlier one with this name.
	f.Notices.Add("offsets", "%s", c.reading.Redactor.Text(fmt.Sprintf("have %d partitions that the connector cannot use: %v", len(refusals), refusals[0])))
	return err
}
