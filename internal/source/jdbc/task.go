package jdbc

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// task polls its relations in turn on one connection. One that waits at a barrier gives way to the others.
type task struct {
	*source
	conn    sqldb.Conn
	host    plugin.SourceHost
	pollers []*poller
	// remembers says that offsets list the rows that were delivered ahead of them, as transactions need.
	remembers bool
	// shown is the reason for waiting that the host has.
	shown string
	// emitErr is the host's error, if it gave one.
	emitErr error
}

// Run implements plugin.Source.
func (s *source) Run(ctx context.Context, config plugin.TaskConfig, host plugin.SourceHost) error {
	tables, err := parseTables(config[tablesKey])
	if err != nil {
		return err
	}
	t := &task{source: s, host: host}
	_, t.remembers = host.(plugin.TransactionHost)
	defer t.show("")
	for _, r := range s.relations(tables) {
		t.pollers = append(t.pollers, &poller{task: t, relation: r, exact: true})
	}
	if len(t.pollers) == 0 {
		t.show("no table matches the config yet")
		if err := t.emit(ctx, &plugin.Batch{}); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}
	if t.conn, err = s.db.Connect(ctx, sqldb.ForReading); err != nil {
		return err
	}
	defer t.conn.Close()
	// Every start is fixed before any table is read, since "now" moves on meanwhile.
	for _, p := range t.pollers {
		if err := p.start(ctx); err != nil {
			return t.failure(ctx, p, err)
		}
	}
	if err := host.Sync(ctx); err != nil {
		return err
	}
	return t.loop(ctx)
}

func (t *task) loop(ctx context.Context) error {
	for {
		p := slices.MinFunc(t.pollers, func(a, b *poller) int { return a.due.Compare(b.due) })
		if err := sleep(ctx, time.Until(p.due)); err != nil {
			return err
		}
		if err := p.step(ctx); err != nil {
			if !t.dropped(ctx, p, err) {
				return t.failure(ctx, p, err)
			}
			p.suspend("it does not exist any more")
		}
		var reasons []string
		for _, p := range t.pollers {
			if p.waiting != "" {
				reasons = append(reasons, label(p.relation)+": "+p.waiting)
			}
			if p.gap != "" && !slices.Contains(reasons, p.gap) {
				reasons = append(reasons, p.gap)
			}
		}
		t.show(strings.Join(reasons, "; "))
	}
}

// dropped reports whether err came of a table's being dropped. That is no failure: the next plan leaves it out.
func (t *task) dropped(ctx context.Context, p *poller, err error) bool {
	if p.relation.Query != "" || isOutage(err) || t.emitErr != nil {
		return false
	}
	_, described := t.conn.Describe(ctx, p.relation.Table)
	return errors.Is(described, sqldb.ErrNoTable)
}

func (t *task) failure(ctx context.Context, p *poller, err error) error {
	switch {
	case t.emitErr != nil:
		return t.emitErr
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return t.explain(p.relation, err)
	}
}

func (t *task) show(reason string) {
	if reason != t.shown {
		t.shown = reason
		t.host.Waiting(reason)
	}
}

// emit adds what is true of the task as a whole: it is as exact, and as up to date, as the least of its relations.
func (t *task) emit(ctx context.Context, batch *plugin.Batch) error {
	batch.Exact = true
	for i, p := range t.pollers {
		batch.Exact = batch.Exact && p.exact && (p.hot.ahead == 0 || t.remembers && !p.hot.looking)
		if i == 0 || p.asOf.Before(batch.AsOf) {
			batch.AsOf = p.asOf
		}
	}
	t.emitErr = t.host.Emit(ctx, batch)
	return t.emitErr
}
