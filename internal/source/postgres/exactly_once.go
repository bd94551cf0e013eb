package postgres

import "github.com/millrace-cdc/millrace/plugin"

// Replay implements plugin.Replayer.
func (s *source) Replay() plugin.Replay {
	return plugin.Replay{Unable: s.Snapshot.Repeats(), MarksTransactions: true}
}
