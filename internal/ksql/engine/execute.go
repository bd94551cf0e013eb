package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	maxStatements = 5000
	// maxGrowth is how many bytes variables may add to a request or script, all of which is parsed before any of it runs.
	maxGrowth = 2 << 20
)

// step is a parsed statement, with the session as the statements before it have left it.
type step struct {
	syntax.Piece
	statement syntax.Statement
	session   *Session
}

// steps parses statements, and carries out those that change only the session. It goes on after a fault if fail returns true.
func steps(session *Session, text string, fail func(syntax.Piece, error) (goOn bool)) (all []step) {
	pieces, rest := syntax.Split(text)
	if rest.Text != "" {
		pieces = append(pieces, rest)
	}
	session = session.clone()
	var snapshot *Session
	growth := 0
	for _, piece := range pieces {
		substituted, _ := piece.Substitute(session.variables) // Parse gives the same error
		if growth += max(0, len(substituted.Text)-len(piece.Text)); growth > maxGrowth {
			fail(piece, fmt.Errorf("variables add more than the limit of %d bytes to the statements: send fewer at once", maxGrowth))
			return nil
		}
		statement, err := piece.Parse(session.variables)
		taken := false
		if err == nil {
			taken, err = session.take(statement)
		}
		switch {
		case err != nil && !fail(piece, err):
			return nil
		case taken:
			snapshot = nil
		case err == nil:
			if snapshot == nil {
				snapshot = session.clone()
			}
			all = append(all, step{piece, statement, snapshot})
		}
	}
	return all
}

// parse is steps for a request, which ends at its first fault.
func parse(session *Session, text string) (all []step, err error) {
	if pieces, _ := syntax.Split(text); len(pieces) > maxStatements {
		return nil, entity.Errorf(entity.TooLarge, "the request has %d statements, and the limit is %d: send fewer at once", len(pieces), maxStatements)
	}
	all = steps(session, text, func(piece syntax.Piece, fault error) bool {
		err = entity.Errorf(entity.BadStatement, "%v", fault).In(withoutSecrets(piece.Text), nil)
		return false
	})
	return all, err
}

// mayHoldSecret matches the statements that are given passwords, even when they cannot be parsed.
var mayHoldSecret = regexp.MustCompile(`(?i)\bCONNECTOR|connector\.class|^(SET|DEFINE|ALTER\s+SYSTEM)\b`)

func withoutSecrets(text string) string {
	if mayHoldSecret.MatchString(text) {
		return ""
	}
	return text
}

// shown is the statement's text for a reply.
func (s step) shown() string {
	switch statement := s.statement.(type) {
	case *syntax.CreateConnector:
		kind := map[bool]string{true: "SOURCE", false: "SINK"}[statement.Source]
		return "CREATE " + kind + " CONNECTOR " + syntax.Quote(statement.Name) + " WITH (...);"
	case *syntax.AlterSystem, *syntax.Explain:
		return withoutSecrets(s.Text)
	default:
		return s.Text
	}
}

// coded gives an error the code of its class. One without a class is a fault of the statement.
func coded(err error) error {
	if _, has := errors.AsType[*entity.Error](err); has || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	code := map[plugin.Class]entity.Code{plugin.ClassOutage: entity.NotReady, plugin.ClassFatal: entity.ServerError, plugin.ClassBadRecord: entity.BadStatement}
	return entity.Errorf(code[plugin.ClassOf(err, plugin.ClassBadRecord)], "%v", err)
}

// failure is the error of a step that came after those that gave done.
func (s step) failure(err error, done entity.List) error {
	if failure, has := errors.AsType[*entity.Error](coded(err)); has {
		return failure.In(s.shown(), done)
	}
	return err
}

// request is the statements of one request or script, and the connections that they share.
type request struct {
	*Engine
	cluster cluster
	output  lazyOutput
	// session is that of the statement in hand, and origin is set if that comes from a script.
	session *Session
	origin  *scriptOrigin
}

func (e *Engine) newRequest() *request {
	return &request{Engine: e, cluster: cluster{engine: e}, output: lazyOutput{engine: e}, session: e.NewSession()}
}

func (r *request) close() {
	r.cluster.close()
	r.output.close()
}

func (r *request) planner(s *state) (*plan.Planner, error) {
	settings, err := plan.ReadSettings(r.session.values())
	return &plan.Planner{Catalog: s.catalog, Topics: &r.cluster, Registry: r.settings.registry, Settings: settings}, err
}

func (r *request) currentPlanner(ctx context.Context) (*plan.Planner, error) {
	s, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	return r.planner(s)
}

// Execute runs statements in order, up to the first that fails. None runs unless all can be parsed.
// An error is an [*entity.Error], unless ctx has ended.
func (e *Engine) Execute(ctx context.Context, session *Session, text string) (entity.List, error) {
	all, err := parse(session, text)
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		if isQuery(s.statement) {
			return nil, s.failure(entity.Errorf(entity.QueryEndpoint, "SELECT and PRINT give rows: send them to /query-stream or /query, not to /ksql"), nil)
		}
	}
	if err := e.admit(ctx); err != nil {
		return nil, err
	}
	r := e.newRequest()
	defer r.close()
	var results entity.List
	for _, s := range all {
		result, err := r.run(ctx, s)
		if err != nil {
			return nil, s.failure(err, results)
		}
		if result != nil {
			results = append(results, result)
		}
	}
	return results, nil
}

func isQuery(statement syntax.Statement) bool {
	switch statement.(type) {
	case *syntax.Query, *syntax.Print:
		return true
	default:
		return false
	}
}

// run returns nil for a statement that has no result.
func (r *request) run(ctx context.Context, s step) (entity.Entity, error) {
	r.session = s.session
	result, err := r.dispatch(ctx, s.statement)
	if err != nil || result == nil {
		return nil, err
	}
	entity.Stamp(result, s.shown())
	return result, nil
}

func (r *request) dispatch(ctx context.Context, statement syntax.Statement) (entity.Entity, error) {
	switch s := statement.(type) {
	case *syntax.Show:
		return r.show(ctx, s)
	case *syntax.Describe:
		return r.describe(ctx, s)
	case *syntax.DescribeAll:
		if s.Kind == syntax.Table {
			return &entity.Sources{}, nil
		}
		return r.describeAll(ctx, s.Extended)
	case *syntax.DescribeFunction:
		return r.describeFunction(s.Name)
	case *syntax.Explain:
		return r.explain(ctx, s)
	case *syntax.Control:
		return r.control(ctx, s)
	case *syntax.CreateConnector:
		return r.createConnector(ctx, s)
	case *syntax.DropConnector:
		return r.dropConnector(ctx, s)
	case *syntax.DescribeConnector:
		return r.describeConnector(ctx, s.Name)
	case *syntax.AssertTopic:
		return r.assertTopic(ctx, s)
	case *syntax.AssertSchema:
		return r.assertSchema(ctx, s)
	case *syntax.InsertValues:
		return nil, r.insertValues(ctx, s)
	case *syntax.RunScript:
		return nil, errors.New("a server reads no file for a request: use RUN SCRIPT in millrace sql, or send the file's statements")
	case *syntax.AlterSystem:
		return nil, errors.New("ALTER SYSTEM is not supported: change the worker's config, or use SET for one session")
	default:
		return r.define(ctx, statement)
	}
}
