package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// scriptRetry is the longest wait between two tries of a script, since a connector may create its topic at any moment.
const scriptRetry = time.Second

// Script is a .sql file from the command line. Each of its statements takes effect once, however often the worker starts:
// the catalog keeps its fingerprint, in the same record as its change.
type Script struct {
	// Connectors are the configs of its CREATE CONNECTOR statements, for the worker to run as it runs connector files.
	Connectors []map[string]string

	path  string
	steps []step
}

// ParseScript reads a script without connecting, and returns all its faults.
func (s *Settings) ParseScript(path, text string, plugins spec.Catalog) (script *Script, faults []error) {
	script = &Script{path: path}
	fail := func(piece syntax.Piece, err error) bool {
		faults = append(faults, script.at(piece, err))
		return true
	}
	all := steps(s.newSession(), text, fail)
	for i, step := range all {
		switch statement := step.statement.(type) {
		case *syntax.Query, *syntax.Print, *syntax.RunScript:
			fail(step.Piece, errors.New("SELECT, PRINT and RUN SCRIPT cannot be in a file that the worker applies: run them in millrace sql"))
		case *syntax.CreateConnector:
			if config, err := connectorConfig(statement, plugins); err != nil {
				fail(step.Piece, err)
			} else {
				script.Connectors = append(script.Connectors, config)
			}
		case *syntax.DropConnector: // a file has the last word on its connector anyway
			if !createsConnector(all[i:], statement.Name) {
				fail(step.Piece, errors.New("DROP CONNECTOR cannot be in a file that the worker applies: remove the connector's statement, or run this in millrace sql"))
			}
		default:
			script.steps = append(script.steps, step)
		}
	}
	return script, faults
}

func createsConnector(steps []step, name string) bool {
	return slices.ContainsFunc(steps, func(s step) bool {
		created, creates := s.statement.(*syntax.CreateConnector)
		return creates && created.Name == name
	})
}

func (s *Script) at(piece syntax.Piece, err error) error {
	if _, placed := errors.AsType[*syntax.Error](err); placed {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	return fmt.Errorf("%s, statement at line %d: %w", s.path, piece.Pos.Line, err)
}

// scriptOrigin is what the change of a script's statement records besides.
type scriptOrigin struct {
	fingerprint, subject string
	// present has the fingerprints of all the statements that the worker was started with.
	present map[string]bool
}

func (o *scriptOrigin) isApplied(all *marks) bool {
	if o == nil {
		return false
	}
	m := all.get(o.fingerprint)
	return m != nil && m.Claim == nil
}

// mark adds the statement's fingerprint to its change. It forgets earlier versions of the statement, so that an edit can be undone.
func (o *scriptOrigin) mark(all *marks, c *change) {
	if o == nil || c.Marks[o.fingerprint] != nil {
		return
	}
	if c.Command != "" && o.subject != "" {
		all.forget(c, o.subject)
	}
	for fingerprint := range c.Marks {
		if o.present[fingerprint] { // a script that drops what it has made must not make it again at each start
			delete(c.Marks, fingerprint)
		}
	}
	c.Marks[o.fingerprint] = &mark{Subject: o.subject}
}

// forgetDropped has the next start make again what a script made and someone has dropped.
func forgetDropped(all *marks, c *change, effect *plan.Effect) {
	for name, source := range c.Sources {
		if source == nil {
			all.forget(c, streamSubject(name))
			all.forget(c, feedSubject(name))
		}
	}
	for name, t := range c.Types {
		if t == nil {
			all.forget(c, typeSubject(name))
		}
	}
	if effect.DeleteTopic {
		all.forget(c, topicSubject(effect.Source.Topic))
	}
}

func streamSubject(name string) string { return "stream/" + name }
func feedSubject(name string) string   { return "into/" + name }
func typeSubject(name string) string   { return "type/" + name }
func topicSubject(name string) string  { return "topic/" + name }

func subjectOf(statement syntax.Statement) string {
	switch s := statement.(type) {
	case *syntax.Create:
		return streamSubject(s.Name)
	case *syntax.Alter:
		return streamSubject(s.Name)
	case *syntax.InsertInto:
		return feedSubject(s.Target)
	case *syntax.CreateType:
		return typeSubject(s.Name)
	default:
		return ""
	}
}

// fingerprints names each statement by its meaning and, since a row may be inserted twice, by how many like it came before.
func fingerprints(scripts []*Script) (ordered []string, all map[string]bool) {
	all = map[string]bool{}
	seen := map[string]int{}
	for _, script := range scripts {
		for _, s := range script.steps {
			text := syntax.Format(s.statement)
			seen[text]++
			fingerprint := fmt.Sprintf("%.16x-%d", sha256.Sum256([]byte(text)), seen[text])
			ordered, all[fingerprint] = append(ordered, fingerprint), true
		}
	}
	return ordered, all
}

func (e *Engine) applyScripts(scripts []*Script, failed func(error)) *health.Loop {
	settle := sync.OnceFunc(func() { close(e.settled) })
	return health.Supervise(e.log, scriptRetry, func(ctx context.Context, _ *health.Monitor) error {
		defer settle()
		r := e.newRequest()
		defer r.close()
		err := health.Guard(func() error { return r.runScripts(ctx, scripts) })
		if err != nil && ctx.Err() == nil && plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
			failed(err)
			return nil
		}
		return err
	})
}

func (r *request) runScripts(ctx context.Context, scripts []*Script) error {
	if err := r.declareLog(ctx); err != nil {
		return err
	}
	ordered, present := fingerprints(scripts)
	if len(ordered) > 0 {
		if _, err := r.current(ctx); err != nil {
			return err
		}
	}
	for _, script := range scripts {
		for _, s := range script.steps {
			r.origin, ordered = &scriptOrigin{ordered[0], subjectOf(s.statement), present}, ordered[1:]
			err := r.runOnce(ctx, script, s)
			if reason.Of(err) == reason.UnknownTopic && len(r.worker.Names()) > 0 {
				err = plugin.Outage(fmt.Errorf("waiting for a connector to create the topic: %w", err))
			}
			if err != nil && !errors.Is(err, errApplied) {
				return script.at(s.Piece, err)
			}
		}
	}
	return nil
}

// errApplied says that another server has applied the same script first.
var errApplied = errors.New("the statement has been applied")

func (r *request) runOnce(ctx context.Context, script *Script, s step) error {
	if r.origin.isApplied(r.marks) {
		return nil
	}
	now := r.state.Load()
	if create, is := s.statement.(*syntax.Create); is && now.catalog.Sources[create.Name] != nil && now.catalog.Sources[create.Name].SQL == syntax.Format(create) {
		return nil // someone has typed it before saving it
	}
	result, err := r.run(ctx, s)
	if result == nil {
		return err
	}
	where := fmt.Sprintf("%s, line %d: ", script.path, s.Pos.Line)
	if command, is := result.(*entity.Command); is {
		r.log.Info(where + command.Status.Message)
	}
	for _, warning := range result.Common().Warnings {
		r.log.Warn(where + warning.Message)
	}
	return nil
}

// declareLog makes the stream over the processing log, if the config asks for it.
func (r *request) declareLog(ctx context.Context) error {
	log := r.settings.log
	if log.stream == "" {
		return nil
	}
	if log.create != nil {
		if err := r.cluster.createTopic(ctx, log.topic, *log.create); err != nil {
			return err
		}
	}
	statement, err := syntax.Parse(log.declaration(), nil)
	if err == nil {
		_, err = r.define(ctx, statement)
	}
	return err
}
