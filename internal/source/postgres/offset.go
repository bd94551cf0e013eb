package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// lsn is a place in the write-ahead log.
type lsn int64

// text returns it as PostgreSQL writes it.
func (l lsn) text() string { return fmt.Sprintf("%X/%X", uint64(l)>>32, uint32(l)) }

func parseLSN(text []byte) (lsn, error) {
	var high, low uint32
	_, err := fmt.Sscanf(string(text), "%X/%X", &high, &low)
	return lsn(high)<<32 | lsn(low), err
}

// The members of an offset.
const (
	lsnKey       = "lsn"
	processedKey = "lsn_proc"
	commitKey    = "lsn_commit"
	eventsKey    = "lsn_events_processed"
	xidKey       = "txId"
	timeKey      = "ts_usec"
	typeKey      = "messageType"
	// ownKey holds, in ownFormat, what Java's members cannot: the last commit, and the part of the open transaction.
	ownKey    = "millrace_position"
	ownFormat = "1:%d:%d:%d:%d:%t"
	entryKey  = "millrace_publication_entry"
)

func offsetKeys() []string {
	return []string{lsnKey, processedKey, commitKey, eventsKey, xidKey, timeKey, typeKey, ownKey, entryKey, "xmin", "last_snapshot_record"}
}

// position is how far the log has been emitted.
//
// Transactions arrive whole and in the order of their commits, so the LSN of a change says nothing of what came
// before it in another transaction. The position is therefore a commit, and a part of the transaction after it.
type position struct {
	// safe is where the stream resumes: every transaction whose commit lies before it has been emitted.
	safe lsn
	// lastCommit is the end of the last commit that the stream had, or 0. It shows in source.sequence.
	lastCommit lsn
	open       part
	// micros is the time of the last transaction.
	micros int64
	// furthest is the greatest LSN of a stored offset.
	furthest lsn
	// entry is the newest of the publication's entries that has been dealt with, or 0 if that is not known.
	entry uint32
}

// part is the start of a transaction. Within one, LSNs never fall, but the rows of a COPY share theirs.
type part struct {
	// xid is 0 for none.
	xid uint32
	// changes is how many at last are included, with all before last.
	last    lsn
	changes int
	// partly says that of the last change's records, only the first may have been delivered.
	partly bool
}

// compare places the n-th change at an LSN: 0 is the part's last change, and below 0 one before it.
func (p part) compare(at lsn, n int) int {
	return cmp.Or(cmp.Compare(at, p.last), cmp.Compare(n, p.changes))
}

// offset writes the position for Java as a commit. Its own way to resume within
// a transaction skips rows that share an LSN, so it gets that one from its start.
func (p position) offset() []data.Value {
	safe := data.Int64(int64(p.safe))
	return []data.Value{
		data.String(lsnKey), safe, data.String(processedKey), safe, data.String(commitKey), safe,
		data.String(typeKey), data.String("COMMIT"), data.String(timeKey), data.Int64(p.micros),
		data.String(ownKey), data.String(fmt.Sprintf(ownFormat, p.lastCommit, p.open.xid, p.open.last, p.open.changes, p.open.partly)),
		data.String(entryKey), data.Int64(int64(p.entry)),
	}
}

func parseOffset(offset data.Value) (p position, err error) {
	if offset.IsNull() {
		return p, nil
	}
	number := func(key string) int64 {
		v, _ := offset.Get(key)
		if !v.IsNull() && (!v.Kind().IsInt() || v.Int() < 0) {
			err = fmt.Errorf("%s is not a whole number", key)
		}
		return v.Int()
	}
	change, processed, commit := lsn(number(lsnKey)), lsn(number(processedKey)), lsn(number(commitKey))
	p = position{safe: cmp.Or(commit, processed, change), lastCommit: cmp.Or(commit, processed), micros: number(timeKey), furthest: max(change, processed, commit)}
	p.entry = uint32(number(entryKey))
	kind, _ := offset.Get(typeKey)
	if own, found := offset.Get(ownKey); found {
		if _, err := fmt.Sscanf(own.Text(), ownFormat, &p.lastCommit, &p.open.xid, &p.open.last, &p.open.changes, &p.open.partly); err != nil {
			p.open = part{} // The transaction is then emitted from its start.
		}
	} else if slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "TRUNCATE"}, kind.Text()) {
		// Java gives a delete, its tombstone and a create the same offset. Before 3.7 it does not count the rows at an LSN.
		p.open = part{xid: uint32(number(xidKey)), last: processed, changes: int(max(number(eventsKey), 1)), partly: true}
	} else if kind.Text() == "BEGIN" {
		p.open.xid = uint32(number(xidKey))
	}
	if err == nil && p.safe == 0 {
		err = errors.New("it has no lsn")
	}
	return p, err
}

// CheckPosition implements plugin.PositionChecker.
func (s *source) CheckPosition(p plugin.Position) error {
	if err := s.Settings.CheckPosition(p); err != nil {
		return err
	}
	_, err := parseOffset(p.Offset)
	return err
}
