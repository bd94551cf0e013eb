package couchbase

import "github.com/millrace-cdc/millrace/plugin"

// Replay implements plugin.Replayer.
func (s *source) Replay() plugin.Replay {
	if !s.resume {
		return plugin.Replay{Unable: "couchbase.stream.from disregards the stored positions at each start"}
	}
	return plugin.Replay{}
}
