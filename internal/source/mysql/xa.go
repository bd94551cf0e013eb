package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
)

// onTransactionControl handles savepoints and XA. The server writes these statements itself, always in one spelling.
//
// The log holds rows that were rolled back in two cases: a prepared XA transaction, and a rollback to a
// savepoint in a transaction that also wrote a table without transactions. Such rows are held until the outcome.
func (s *stream) onTransactionControl(ctx context.Context, e *binlog.Event, q binlog.Statement) (handled bool, _ error) {
	const longest = 1024
	statement := string(q.SQL[:min(len(q.SQL), longest)])
	if xid, ok := strings.CutPrefix(statement, "XA START "); ok {
		s.begin(e, q.Thread)
		s.tx.xid, s.tx.held = xid, &spool{}
		return true, nil
	}
	if xid, ok := strings.CutPrefix(statement, "XA COMMIT "); ok {
		return true, s.commitPrepared(ctx, e, q.Thread, xid)
	}
	if xid, ok := strings.CutPrefix(statement, "XA ROLLBACK "); ok {
		s.waiting[xid].close()
		s.resolve(xid)
		s.finish(e)
		return true, nil
	}
	if strings.HasPrefix(statement, "SAVEPOINT ") && s.tx.held == nil {
		s.tx.held = &spool{}
	}
	return s.tx.held.onSavepoint(statement) || strings.HasPrefix(statement, "XA END "), nil
}

func (s *stream) resolve(xid string) {
	delete(s.waiting, xid)
	s.at.prepared = slices.DeleteFunc(s.at.prepared, func(p preparedAt) bool { return p.XID == xid })
}

func (s *stream) prepare(ctx context.Context, e *binlog.Event) error {
	xid, onePhase, err := e.Prepared()
	if err != nil {
		return err
	}
	if onePhase {
		s.capture.Begin(s.tx.id, s.tx.id, s.changedAt)
		return s.commit(ctx, e)
	}
	if s.waiting[xid], s.tx.held = s.tx.held, nil; s.waiting[xid] != nil && s.waiting[xid].size > 0 && !s.tx.unwanted {
		s.at.prepared = append(s.at.prepared, preparedAt{xid, position{place: s.at.place, GTIDs: slices.Clone(s.at.GTIDs)}})
	}
	s.finish(e)
	return nil
}

// commitPrepared publishes the rows of an XA transaction under the GTID and the time of its commit.
func (s *stream) commitPrepared(ctx context.Context, e *binlog.Event, thread uint32, xid string) (err error) {
	s.begin(e, thread)
	if s.tx.xid, s.tx.held = xid, s.waiting[xid]; s.tx.held == nil {
		if s.tx.held, err = s.findPrepared(ctx, xid, place{e.File, e.Pos}); err != nil {
			return err
		}
	}
	if s.tx.held == nil {
		err = s.lose("an XA transaction commits whose rows were in a binary log that has been purged", "")
	}
	if err == nil {
		s.capture.Begin(s.tx.id, s.tx.id, s.changedAt)
		err = s.commit(ctx, e)
	}
	if err == nil {
		s.resolve(xid)
	}
	return err
}

// findPrepared reads the rows of a transaction that was prepared before this stream began, or before the snapshot. It is nil if they are gone.
func (s *stream) findPrepared(ctx context.Context, xid string, commit place) (found *spool, _ error) {
	var files []place
	err := s.briefly(ctx, func(c *conn) (err error) {
		files, err = c.logFiles()
		return err
	})
	for i := len(files) - 1; i >= 0 && found == nil && err == nil; i-- {
		file := files[i].File
		if (place{File: file}).compare(commit) > 0 {
			continue
		}
		// An id may be used again, so the last transaction before the commit is the one.
		inside, index := false, 0
		err = s.scan(ctx, binlog.Request{File: file, Pos: binlog.FirstEvent}, func(e *binlog.Event) error {
			switch index++; {
			case e.File != file || (place{e.File, e.Pos}).compare(commit) >= 0:
				return errEnough
			case e.Type == binlog.XAPrepare:
				inside = false
			case e.Type == binlog.Query:
				q, err := e.Statement()
				if string(q.SQL) == "XA START "+xid {
					found.close()
					found, inside, index = &spool{}, true, 0
				} else if inside {
					found.onSavepoint(string(q.SQL))
				}
				return err
			case inside:
				return found.add(e, index, s.catalog)
			}
			return nil
		})
	}
	if err != nil {
		found.close()
		return nil, fmt.Errorf("looking for the rows of an XA transaction: %w", err)
	}
	return found, nil
}
