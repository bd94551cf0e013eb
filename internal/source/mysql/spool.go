package mysql

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/plugin"
)

// spoolMemory is how much of a spool stays in memory. The rest is in a file without a name.
const spoolMemory = 256 << 10

// spool holds the events of captured tables until their transaction's outcome is known. A nil one holds none.
type spool struct {
	logFile string
	// The last len(tail) of size bytes are in tail.
	size int64
	tail []byte
	file *os.File
	// savepoints has the size at each, and unwanted the numbers of tables that are not captured.
	savepoints map[string]int64
	unwanted   map[uint64]bool
}

// spooled stands before an event's body.
type spooled struct {
	Pos                   int64
	Index, Size, ServerID uint32
	Type                  binlog.Type
}

func (s *spool) add(e *binlog.Event, index int, k *catalog) error {
	if e.Type == binlog.TableMapping {
		layout, err := k.tableMap(e)
		if err != nil {
			return err
		}
		if s.unwanted == nil {
			s.unwanted = map[uint64]bool{}
		}
		s.unwanted[e.TableNumber()] = layout.Fields == nil
	}
	if e.Type == binlog.RowsQuery && !k.task.includeQuery || e.Type != binlog.RowsQuery && s.unwanted[e.TableNumber()] {
		return nil
	}
	before := len(s.tail)
	s.tail, _ = binary.Append(s.tail, binary.LittleEndian, spooled{e.Pos, uint32(index), uint32(len(e.Body)), e.ServerID, e.Type}) // its size is fixed
	s.tail = append(s.tail, e.Body...)
	if s.logFile, s.size = e.File, s.size+int64(len(s.tail)-before); len(s.tail) < spoolMemory {
		return nil
	}
	if err := s.spill(); err != nil {
		return plugin.Outage(fmt.Errorf("holding a transaction's rows until its outcome is known needs room in TMPDIR: %w", err))
	}
	return nil
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "millrace-transaction-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // where an open file cannot be removed, close does it
	}
	_, err = s.file.WriteAt(s.tail, s.size-int64(len(s.tail)))
	s.tail = nil
	return err
}

// onSavepoint sets or returns to a savepoint, and reports whether the statement is one of those two.
func (s *spool) onSavepoint(statement string) bool {
	if s == nil {
		return false
	}
	if name, ok := strings.CutPrefix(statement, "SAVEPOINT "); ok {
		if s.savepoints == nil {
			s.savepoints = map[string]int64{}
		}
		s.savepoints[savepointName(name)] = s.size
		return true
	}
	name, ok := strings.CutPrefix(statement, "ROLLBACK TO ")
	if size, known := s.savepoints[savepointName(name)]; ok && known {
		s.tail, s.size = s.tail[:max(int64(len(s.tail))-(s.size-size), 0)], size
	}
	return ok
}

// savepointName drops the quotes, which depend on the session's settings.
func savepointName(written string) string { return strings.ToLower(strings.Trim(written, "`\"")) }

func (s *spool) each(handle func(e *binlog.Event, index int) error) error {
	var events io.Reader = bytes.NewReader(s.tail)
	if spilled := s.size - int64(len(s.tail)); spilled > 0 {
		events = io.MultiReader(bufio.NewReaderSize(io.NewSectionReader(s.file, 0, spilled), spoolMemory), events)
	}
	for left := s.size; left > 0; {
		var head spooled
		err := binary.Read(events, binary.LittleEndian, &head)
		body := make([]byte, head.Size)
		if err == nil {
			_, err = io.ReadFull(events, body)
		}
		if err != nil {
			return plugin.Outage(fmt.Errorf("reading back a transaction's rows: %w", err))
		}
		if err := handle(&binlog.Event{Type: head.Type, ServerID: head.ServerID, File: s.logFile, Pos: head.Pos, Body: body}, int(head.Index)); err != nil {
			return err
		}
		left -= int64(binary.Size(head)) + int64(head.Size)
	}
	return nil
}

func (s *spool) close() {
	if s != nil && s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
		s.file = nil
	}
}
