package relational

import "github.com/millrace-cdc/millrace/internal/debezium"

// CopyOnly makes a run copy the tables at once, on one connection, and end there, whatever snapshot.mode says.
func (s *Settings) CopyOnly() {
	s.Snapshot = debezium.Snapshot{Mode: "initial_only", Initially: true, Include: s.Snapshot.Include, Threads: 1, FetchSize: s.Snapshot.FetchSize}
}
