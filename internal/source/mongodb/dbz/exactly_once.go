package dbz

import "github.com/millrace-cdc/millrace/plugin"

// Replay implements plugin.Replayer.
func (s *source) Replay() plugin.Replay { return plugin.Replay{Unable: s.Snapshot.Repeats()} }

// CommitDue passes on what the wrapped host says.
func (s starter) CommitDue() bool { return plugin.CommitDue(s.SourceHost) }
