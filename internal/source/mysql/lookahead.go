package mysql

import (
	"context"
	"errors"

	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
)

// errEnough ends a scan early.
var errEnough = errors.New("enough")

// scan reads the log to its present end, on a connection of its own.
func (t *task) scan(ctx context.Context, request binlog.Request, each func(*binlog.Event) error) error {
	log, err := t.readLog(ctx, t.facts, request)
	if err != nil {
		return err
	}
	defer log.Close()
	for {
		e, err := log.Next(ctx)
		if err == nil {
			err = each(e)
		}
		if errors.Is(err, binlog.ErrEnd) || errors.Is(err, errEnough) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// lookahead is what scans have found beyond the stream, so that each part of the log is scanned once.
type lookahead struct {
	end place
	// redefined has the last place at which a statement names each table.
	redefined map[ddl.TableID]place
}

// redefinedSince returns a matching table that the log defines, redefines or drops after some point, or nil.
func (k *catalog) redefinedSince(ctx context.Context, from binlog.Request, matches func(ddl.TableID) bool) (*ddl.TableID, place, error) {
	a, start := &k.ahead, place{from.File, from.Pos}
	if from.ByGTID || a.redefined == nil || a.end.compare(start) < 0 {
		a.redefined = map[ddl.TableID]place{}
	} else {
		from.File, from.Pos = a.end.File, a.end.Pos
	}
	err := k.task.scan(ctx, from, func(e *binlog.Event) error {
		if e.End != 0 && (e.Type == binlog.Xid || e.Type == binlog.Query || e.Type == binlog.Rotate) {
			a.end = place{e.File, e.End}
		}
		if e.Type != binlog.Query {
			return nil
		}
		q, err := e.Statement()
		if err != nil || string(q.SQL) == "BEGIN" {
			return err
		}
		statement, err := k.statement(ctx, q)
		for _, c := range changesOf(statement) {
			if a.redefined[c.ID] = (place{e.File, e.Pos}); c.Previous != nil {
				a.redefined[*c.Previous] = a.redefined[c.ID]
			}
		}
		return err
	})
	for id, at := range a.redefined {
		if err == nil && (from.ByGTID || at.compare(start) >= 0) && matches(id) {
			return &id, at, nil
		}
	}
	return nil, place{}, err
}
